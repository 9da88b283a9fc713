"""The page that lists all slides of a result folder."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from steadyslide.core.errors import OutputError
from steadyslide.core.files import write_text
from steadyslide.core.pages import page_templates
from steadyslide.io.results.folders import Summary
from steadyslide.io.results.ledger import Outcome, WriteIndex

logger = logging.getLogger(__name__)

INDEX = "index.html"
OVERLAY = "overlay.jpg"
_SIGNATURE = b'<meta name="generator" content="Steadyslide">'


class Card(NamedTuple):
    """What the index shows of one slide."""

    findings: str  # text, or `Markup`
    warnings: Sequence[str]
    page: str = OVERLAY  # the file that it opens, in the slide's folder
    thumbnail: str | None = None  # a data URI, where that file is no picture

    def __str__(self) -> str:
        return "\n  Warning: ".join([self.findings, *self.warnings])


def index_writer(
    out: Path, title: str, card: Callable[[Path, Summary], Card], required: bool = False
) -> WriteIndex | None:
    """Leave an index.html that isn't ours as it is: with a warning, or an error if `required`."""
    path = out / INDEX
    if path.exists() and not (path.is_file() and _SIGNATURE in path.read_bytes()):
        if required:
            raise OutputError(f"{path} was not written by Steadyslide. Choose another --out.")
        logger.warning("%s is not Steadyslide's, so it stays, and no index is written.", path)
        return None
    page = page_templates("steadyslide.io.results").get_template(INDEX)

    def write(outcomes: list[Outcome]) -> None:
        outcomes = sorted(outcomes, key=lambda one: one.slide)
        done = [(one, card(one.folder, one.summary)) for one in outcomes if one.folder and one.summary]
        done.sort(key=lambda row: -len(row[1].warnings))
        failed = [one for one in outcomes if one.error]
        write_text(path, page.render(title=title, failed=failed, done=done))

    return write
