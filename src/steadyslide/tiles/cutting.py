"""Cutting one slide into tiles. Every planned tile is kept, or rejected for a named reason."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from steadyslide.annotations.truth import OTHER, TARGET, UNLABELLED, Truth
from steadyslide.batch.entry import Entry
from steadyslide.batch.jobs import in_threads
from steadyslide.files import write_text
from steadyslide.geometry import Box, Grid, Mask, Pixels
from steadyslide.settings.data import Task, TileSettings
from steadyslide.settings.labels import LabelSettings
from steadyslide.slides.slide import Slide, open_slide
from steadyslide.slides.tissue import Tissue, find_tissue
from steadyslide.tiles import shards
from steadyslide.tiles.labels import Labels, is_background, load_labels, mark_glass, tile_label

FACTS = "facts.json"
_BLOCK_SIDE = 1024
# Neighbouring blocks go to one thread, or each thread would decode NDPI's wide strips anew.
_BLOCKS_PER_RUN = 4


class SlideFacts(BaseModel, frozen=True):
    """What tiling learnt about a slide, for the data checks and the report."""

    mpp: float
    pixels_sha256: str  # of the overview: the same picture in another file has the same
    planned: int
    kept: int
    labelled: int
    rejected: dict[str, int]
    target: int  # labelled tiles, or pixels, of each class
    other: int
    annotation_on_tissue: float
    unknown_names: list[str]
    outside: list[str]


class _Tile(NamedTuple):
    column: int
    row: int
    x: int  # in level-0 pixels
    y: int
    width: int  # of the part that lies on the slide
    height: int
    label: int
    target_px: int
    target_on_tissue_px: int
    other_px: int
    reason: str  # why it was rejected; empty if it is kept


def cut_slide(
    entry: Entry, folder: Path, task: Task, settings: TileSettings, labels: LabelSettings
) -> None:
    folder.mkdir()
    with (
        open_slide(entry.slide, entry.mpp) as slide,
        (folder / shards.PIXELS).open("wb") as pixel_file,
        (folder / shards.LABELS).open("wb") if task == "pixels" else nullcontext() as label_file,
    ):
        grid = slide.grid(settings.mpp)
        tissue = find_tissue(slide)
        truth = load_labels(entry, slide, tissue, task, labels)
        cutter = _Cutter(slide, grid, tissue, truth, entry.has_labels, task, settings)
        side = max(_BLOCK_SIDE // settings.size, 1)
        runs = _runs(grid.coarsened(settings.size).box, side)
        tiles: list[_Tile] = []
        for run in in_threads(lambda run: [cutter.cut(block) for block in run.blocks(side)], runs):
            for block_tiles, pixels, pixel_labels in run:
                tiles += block_tiles
                pixel_file.write(pixels)
                if label_file:
                    label_file.write(pixel_labels)
    index = pd.DataFrame(tiles)
    is_kept = index.reason == ""
    index.assign(position=is_kept.cumsum().where(is_kept, 0) - 1).to_parquet(folder / shards.INDEX)
    write_text(folder / FACTS, cutter.facts(index).model_dump_json(indent=2))


def _runs(whole: Box, side: int) -> Iterator[Box]:
    length = _BLOCKS_PER_RUN * side
    for y, x in product(range(0, whole.height, side), range(0, whole.width, length)):
        yield Box(x, y, length, side).clipped(whole)


def _as_tiles(array: NDArray[Any], size: int) -> NDArray[Any]:
    """Return a view that is indexed by a tile's row and column."""
    height, width, *channels = array.shape
    return array.reshape(height // size, size, width // size, size, *channels).swapaxes(1, 2)


def _count_per_tile(mask: Mask, size: int) -> NDArray[np.int64]:
    rows = mask.view(np.uint8).reshape(-1, size, mask.shape[1])
    columns = rows.sum(1, np.uint16) if mask.any() else rows[:, 0]
    return np.asarray(columns.reshape(len(rows), -1, size).sum(2, np.int64))


@dataclass(frozen=True)
class _Cutter:
    slide: Slide
    grid: Grid
    tissue: Tissue
    truth: Labels
    has_labels: bool
    task: Task
    settings: TileSettings

    def cut(self, block: Box) -> tuple[list[_Tile], memoryview, memoryview]:
        """Return all the tiles of a block, and the pixels and labels of those that are kept."""
        size, grid = self.settings.size, self.grid
        region = block.refined(size)
        tissue, labels = self.tissue.window(grid, region), self.truth.window(grid, region)
        reasons = np.full((block.height, block.width), "background", object)
        classes = np.full(reasons.shape, UNLABELLED)
        pixels = None
        if self.settings.background.rule == "thesis" or tissue.any():
            pixels = _as_tiles(self.slide.read(grid, region), size)
            if self.task == "pixels" and self.has_labels:
                inside = region.clipped(grid.box).within(region)
                labels[inside] = mark_glass(labels[inside], tissue[inside])
            verdicts = self._judge(block, pixels, tissue, labels)
            classes.flat[:], reasons.flat[:] = zip(*verdicts, strict=True)
        damaged = self.slide.unreadable_on(grid.coarsened(size), block)
        classes[damaged], reasons[damaged] = UNLABELLED, "unreadable"
        kept, target = reasons == "", labels == TARGET
        rows, columns = np.mgrid[block.y : block.bottom, block.x : block.right]
        fields = (
            columns,
            rows,
            np.rint(columns * size * grid.scale_x).astype(int),
            np.rint(rows * size * grid.scale_y).astype(int),
            np.minimum(grid.width - columns * size, size),
            np.minimum(grid.height - rows * size, size),
            classes,
            _count_per_tile(target, size),
            _count_per_tile(target & tissue, size),
            _count_per_tile(labels == OTHER, size) * kept,
            reasons,
        )
        tiles = list(map(_Tile, *(field.ravel().tolist() for field in fields)))
        if pixels is None:
            return tiles, memoryview(b""), memoryview(b"")
        return tiles, pixels[kept].ravel().data, _as_tiles(labels, size)[kept].ravel().data

    def _judge(
        self, block: Box, pixels: Pixels, tissue: Mask, labels: Pixels
    ) -> Iterator[tuple[int, str]]:
        """Yield each tile's label, and the reason to reject it, if there is one."""
        size = self.settings.size
        tissues, truths = _as_tiles(tissue, size), _as_tiles(labels, size)
        whole = Box(0, 0, self.grid.width // size, self.grid.height // size).clipped(block)
        # Most blocks lie wholly inside or outside the outlines.
        common = self._label(truths[0, 0]) if labels.min() == labels.max() else None
        for at in product(range(block.height), range(block.width)):
            if self.task == "pixels":
                is_glass = not tissues[at].any()
            else:
                is_glass = is_background(pixels[at], tissues[at], self.settings.background)
            if is_glass:
                yield UNLABELLED, "background"
            elif self.task == "tiles" and not (at[0] < whole.height and at[1] < whole.width):
                yield UNLABELLED, "overhangs the slide"
            else:
                yield common or self._label(truths[at])

    def _label(self, labels: Pixels) -> tuple[int, str]:
        if self.task == "pixels":
            # Even without labels, a tile is its neighbours' context.
            counts = [np.count_nonzero(labels == code) for code in (OTHER, TARGET)]
            return (int(np.argmax(counts)) if any(counts) else UNLABELLED), ""
        label = tile_label(labels, self.settings.partly_covered)
        if label == UNLABELLED and self.has_labels:
            return label, "partly covered" if np.any(labels == TARGET) else "unlabelled"
        return label, ""

    def facts(self, index: pd.DataFrame) -> SlideFacts:
        kept = index[index.reason == ""]
        if self.task == "pixels":
            target, other = kept.target_px.sum(), kept.other_px.sum()
        else:
            target, other = (kept.label == TARGET).sum(), (kept.label == OTHER).sum()
        # A label for the whole image says nothing about where its tissue is.
        drawn = index.target_px.sum() if isinstance(self.truth, Truth) else 0
        return SlideFacts(
            mpp=max(self.slide.require_mpp()),
            pixels_sha256=hashlib.sha256(self.tissue.overview.tobytes()).hexdigest(),
            planned=self.grid.coarsened(self.settings.size).box.area,
            kept=len(kept),
            labelled=int((kept.label != UNLABELLED).sum()),
            rejected=Counter(index.reason[index.reason != ""]),
            target=int(target),
            other=int(other),
            annotation_on_tissue=index.target_on_tissue_px.sum() / drawn if drawn else 1.0,
            unknown_names=self.truth.unknown_names,
            outside=self.truth.outside,
        )
