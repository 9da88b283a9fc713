"""Rescans: each is aligned to its section's reference once, and cut into fields beside it."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel, TypeAdapter

from steadyslide.core.errors import AlignmentError
from steadyslide.core.geometry import Box, Grid
from steadyslide.core.morphology import mirrored
from steadyslide.data.alignment.record import Alignment
from steadyslide.data.alignment.registration import register
from steadyslide.data.alignment.warping import warp
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.slides.slide import Slide, open_slide
from steadyslide.settings.data import TileSettings

PAIRS = "pairs.json"
FIELDS = "fields.npy"  # (fields, 2, side, side, 3): the reference's pixels, then the rescan's
_ALIGNMENT = "alignment.json"
_FIELD_TILES = 2  # along a field's side
_MOST_FIELDS = 64
_LEAST_OVERLAP = 0.5  # of a field's part on the reference


class Pair(BaseModel, frozen=True):
    reference: str  # the names of both slides
    rescan: str
    shard: str


PAIR_LISTING = TypeAdapter(list[Pair])


def read_pairs(tiles: Path) -> list[Pair]:
    return PAIR_LISTING.validate_json((tiles / PAIRS).read_bytes())


def read_alignments(tiles: Path) -> dict[str, Alignment]:
    """By the rescan's name."""
    paths = {pair.rescan: tiles / pair.shard / _ALIGNMENT for pair in read_pairs(tiles)}
    return {name: Alignment.from_json(path.read_bytes()) for name, path in paths.items()}


def align_rescan(reference: Slide, rescan: Slide) -> Alignment:
    try:
        return register(reference, rescan, same_glass=True)
    except AlignmentError as error:
        raise AlignmentError(
            f"{error} Rows of one patient and `section` must show the same glass; if they don't, "
            "empty those cells in the manifest, or rename that column."
        ) from error


def cut_pair(reference: Entry, rescan: Entry, settings: TileSettings, folder: Path) -> None:
    folder.mkdir()
    with (
        open_slide(reference.slide, reference.mpp) as fixed,
        open_slide(rescan.slide, rescan.mpp) as moving,
    ):
        alignment = align_rescan(fixed, moving)
        grid, side = fixed.grid(settings.mpp), _FIELD_TILES * settings.size
        fields = []
        for box in _spread(fixed, grid, side):
            first, (second, inside) = fixed.read(grid, box), warp(alignment, moving, grid, box)
            if inside.mean() >= _LEAST_OVERLAP:
                second[~inside] = first[~inside]
                whole = Box(box.x, box.y, side, side)
                fields.append([mirrored(pixels, box, whole) for pixels in (first, second)])
            if len(fields) == _MOST_FIELDS:
                break
    np.save(folder / FIELDS, np.array(fields, np.uint8).reshape(-1, 2, side, side, 3))
    (folder / _ALIGNMENT).write_text(alignment.to_json(), "utf-8")


def _spread(slide: Slide, grid: Grid, side: int) -> list[Box]:
    """Return the fields that hold tissue, in an order of which any start covers the slide."""
    tissue, last = find_tissue(slide), np.maximum(np.array(grid.box[2:]) - side, 0)
    corners = (np.minimum(box[:2], last).tolist() for box in grid.box.blocks(side))
    boxes = [Box(x, y, side, side).clipped(grid.box) for x, y in corners]
    boxes = [box for box in boxes if tissue.touches(grid, box.expanded(-min(box[2:]) // 4))]
    return [boxes[number] for number in np.random.default_rng(0).permutation(len(boxes))]
