"""Self-contained HTML: a page for each slide, and its card in the index."""

import io
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment
from PIL import Image

from steadyslide.core.files import write_text
from steadyslide.core.geometry import Pixels
from steadyslide.core.pages import data_uri, page_templates
from steadyslide.io.results.folders import Summary
from steadyslide.io.results.index import INDEX, THUMBNAIL_SIZE, Card
from steadyslide.readouts.pictures import View
from steadyslide.readouts.result import Result

_THUMBNAIL = "thumbnail.jpg"


def write_page(folder: Path, name: str, result: Result, views: list[View]) -> None:
    small = Image.fromarray(views[0].marked)
    small.thumbnail(THUMBNAIL_SIZE)
    small.save(folder / _THUMBNAIL, quality=80)
    page = _templates().get_template("templates/slide.html")
    write_text(folder / INDEX, page.render(name=name, result=result, views=views))


def measure_card(summary: Summary) -> Card:
    result = Result.from_summary(summary)
    macros: Any = _templates().get_template(result.figures.template).module
    return Card(macros.card(result), result.warnings, _THUMBNAIL, INDEX)


@cache
def _templates() -> Environment:
    templates = page_templates("steadyslide", "readouts")  # each read-out has its own
    templates.filters |= {"jpeg": _jpeg, "number": _number}
    return templates


def _jpeg(image: Pixels) -> str:
    encoded = io.BytesIO()
    Image.fromarray(image).save(encoded, "JPEG", quality=85, subsampling=0)
    return data_uri(encoded.getvalue())


def _number(value: float | None, style: str) -> str:
    return "–" if value is None else format(value, style)
