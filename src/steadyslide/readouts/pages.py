"""Self-contained HTML: a page for each slide, and an index of a batch."""

import io
from functools import cache
from pathlib import Path

from jinja2 import Environment
from PIL import Image

from steadyslide.core.errors import OutputError
from steadyslide.core.files import write_text
from steadyslide.core.geometry import Pixels
from steadyslide.core.pages import data_uri, page_templates
from steadyslide.data.tissue.mask import Tissue
from steadyslide.io.results.batch import Outcome
from steadyslide.io.results.folders import Summary
from steadyslide.io.slides.slide import Slide
from steadyslide.readouts.pictures import draw_views
from steadyslide.readouts.readout import COLOURS, Readout

PAGE = "index.html"
_THUMBNAIL = "thumbnail.jpg"
_THUMBNAIL_SIZE = 420, 280
_SIGNATURE = b'<meta name="generator" content="Steadyslide">'


def write_page(
    folder: Path, name: str, slide: Slide, tissue: Tissue, readout: Readout, summary: Summary
) -> None:
    field_um, opacity = (300, 0.6) if summary["marker"] == "p16" else (160, 0)
    overview, close_ups = draw_views(slide, tissue, readout, field_um, opacity)
    small = Image.fromarray(overview.marked)
    small.thumbnail(_THUMBNAIL_SIZE)
    small.save(folder / _THUMBNAIL, quality=80)
    page = _templates().get_template("slide.html")
    content = page.render(name=name, s=summary, overview=overview, close_ups=close_ups)
    write_text(folder / PAGE, content)


def require_own_index(out: Path) -> None:
    index = out / PAGE
    if index.exists() and _SIGNATURE not in index.read_bytes():
        raise OutputError(f"{index} was not written by Steadyslide. Choose another --out.")


def write_index(out: Path, outcomes: list[Outcome]) -> None:
    """List failed slides first, then those with the most warnings."""

    def doubt(one: Outcome) -> tuple[bool, int, str]:
        return not one.error, -len((one.summary or {}).get("warnings", ())), one.slide

    def thumbnail(one: Outcome) -> str | None:
        path = one.folder and one.folder / _THUMBNAIL
        return data_uri(path.read_bytes()) if path and path.is_file() else None

    slides = [(one, thumbnail(one)) for one in sorted(outcomes, key=doubt)]
    write_text(out / PAGE, _templates().get_template("index.html").render(slides=slides))


@cache
def _templates() -> Environment:
    templates = page_templates("steadyslide.readouts")
    templates.filters |= {"jpeg": _jpeg, "number": _number}
    templates.globals["colours"] = COLOURS
    return templates


def _jpeg(image: Pixels) -> str:
    encoded = io.BytesIO()
    Image.fromarray(image).save(encoded, "JPEG", quality=85, subsampling=0)
    return data_uri(encoded.getvalue())


def _number(value: float | None, style: str) -> str:
    return "–" if value is None else format(value, style)
