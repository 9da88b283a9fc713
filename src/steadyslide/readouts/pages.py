"""Self-contained HTML: a page for each slide, and an index of a batch."""

import io
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader
from PIL import Image

from steadyslide.core.errors import OutputError
from steadyslide.core.files import write_text
from steadyslide.core.geometry import Pixels
from steadyslide.core.pages import data_uri, page_templates
from steadyslide.io.results.batch import Outcome
from steadyslide.readouts.pictures import View
from steadyslide.readouts.result import Result

PAGE = "index.html"
_THUMBNAIL = "thumbnail.jpg"
_THUMBNAIL_SIZE = 420, 280
_SIGNATURE = b'<meta name="generator" content="Steadyslide">'


def write_page(folder: Path, name: str, result: Result, views: list[View]) -> None:
    small = Image.fromarray(views[0].marked)
    small.thumbnail(_THUMBNAIL_SIZE)
    small.save(folder / _THUMBNAIL, quality=80)
    page = _templates().get_template("templates/slide.html")
    write_text(folder / PAGE, page.render(name=name, result=result, views=views))


def require_own_index(out: Path) -> None:
    index = out / PAGE
    if index.exists() and _SIGNATURE not in index.read_bytes():
        raise OutputError(f"{index} was not written by Steadyslide. Choose another --out.")


def write_index(out: Path, outcomes: list[Outcome]) -> None:
    """List failed slides first, then those with the most warnings."""
    outcomes = sorted(outcomes, key=lambda one: one.slide)
    failed = [one for one in outcomes if one.error]
    done = [
        (one, Result.from_summary(one.summary), _thumbnail(one.folder / _THUMBNAIL))
        for one in outcomes
        if one.summary and one.folder
    ]
    done.sort(key=lambda row: -len(row[1].warnings))
    page = _templates().get_template("templates/index.html")
    write_text(out / PAGE, page.render(failed=failed, done=done))


def _thumbnail(path: Path) -> str | None:
    return data_uri(path.read_bytes()) if path.is_file() else None


@cache
def _templates() -> Environment:
    templates = page_templates("steadyslide.readouts")
    templates.loader = PackageLoader("steadyslide", "readouts")  # each read-out has its own
    templates.filters |= {"jpeg": _jpeg, "number": _number}
    return templates


def _jpeg(image: Pixels) -> str:
    encoded = io.BytesIO()
    Image.fromarray(image).save(encoded, "JPEG", quality=85, subsampling=0)
    return data_uri(encoded.getvalue())


def _number(value: float | None, style: str) -> str:
    return "–" if value is None else format(value, style)
