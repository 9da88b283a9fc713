"""The page that lists all slides of a result folder."""

import io
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from steadyslide.core.errors import OutputError
from steadyslide.core.files import write_text
from steadyslide.core.pages import data_uri, page_templates
from steadyslide.io.results.folders import Summary
from steadyslide.io.results.ledger import Outcome, WriteIndex

logger = logging.getLogger(__name__)

INDEX = "index.html"
OVERLAY = "overlay.jpg"
THUMBNAIL_SIZE = 420, 280
_SIGNATURE = b'<meta name="generator" content="Steadyslide">'


class Card(NamedTuple):
    """What the index shows of one slide."""

    findings: str  # text, or `Markup`
    warnings: Sequence[str]
    # Files in the slide's folder.
    picture: str = OVERLAY
    link: str = OVERLAY

    def __str__(self) -> str:
        return "\n  Warning: ".join([self.findings, *self.warnings])


def index_writer(
    out: Path, title: str, card: Callable[[Summary], Card], required: bool = False
) -> WriteIndex | None:
    """Leave an index.html that isn't ours as it is: with a warning, or an error if `required`."""
    path = out / INDEX
    if path.exists() and not (path.is_file() and _SIGNATURE in path.read_bytes()):
        if required:
            raise OutputError(f"{path} was not written by Steadyslide. Choose another --out.")
        logger.warning("%s is not Steadyslide's, so it stays, and no index is written.", path)
        return None
    page = page_templates("steadyslide.io.results").get_template(INDEX)
    # The index is written anew after each slide; a result's key changes with its picture.
    thumbnails: dict[tuple[Path, str], str | None] = {}

    def write(outcomes: list[Outcome]) -> None:
        done = []
        for one in outcomes:
            if one.folder and one.summary:
                shown, key = card(one.summary), one.summary["provenance"]["key"]
                if (one.folder, key) not in thumbnails:
                    thumbnails[one.folder, key] = _thumbnail(one.folder / shown.picture)
                done.append((one, shown, thumbnails[one.folder, key]))
        done.sort(key=lambda row: (-len(row[1].warnings), row[0].slide))
        failed = sorted((one for one in outcomes if one.error), key=lambda one: one.slide)
        write_text(path, page.render(title=title, failed=failed, done=done))

    return write


def _thumbnail(path: Path) -> str | None:
    encoded = io.BytesIO()
    try:
        with Image.open(path) as picture:
            picture.thumbnail(THUMBNAIL_SIZE)
            picture.save(encoded, "JPEG", quality=80)
    except OSError:  # deleted or damaged since
        return None
    return data_uri(encoded.getvalue())
