"""Cutting one slide into tiles. Every planned tile is kept, or rejected for a named reason."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from steadyslide.core.files import write_text
from steadyslide.core.geometry import Box, Grid, Mask, Pixels
from steadyslide.core.jobs import in_threads
from steadyslide.data.labels.base import GAP, GLASS, UNLABELLED, Labels, is_target
from steadyslide.data.labels.instances import gaps
from steadyslide.data.labels.tiles import tile_class
from steadyslide.data.tiles import shards
from steadyslide.data.tiles.fingerprints import take_fingerprint
from steadyslide.data.tiles.labels import load_labels
from steadyslide.data.tissue.background import is_background
from steadyslide.data.tissue.mask import Tissue, find_tissue
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.slides.slide import Slide, open_slide
from steadyslide.settings.data import Task, TileSettings
from steadyslide.settings.evaluation import PostProcessing
from steadyslide.settings.labels import MAX_CLASSES, LabelSettings

FACTS = "facts.json"
_BLOCK_SIDE = 1024
# Neighbouring blocks go to one thread, or each thread would decode NDPI's wide strips anew.
_BLOCKS_PER_RUN = 4


class SlideFacts(BaseModel, frozen=True):
    """What tiling learnt about a slide, for the data checks and the report."""

    mpp: float | None  # None where the recipe goes by native pixels
    pixels_sha256: str  # of the overview: the same picture in another file has the same
    planned: int
    kept: int
    labelled: int
    rejected: dict[str, int]
    classes: dict[str, int]  # labelled tiles, or pixels, of each; `other` comes first
    annotation_on_tissue: float
    unknown_names: list[str]
    outside: list[str]


class _Block(NamedTuple):
    tiles: NDArray[Any]  # a row of the index for each
    pixels: memoryview  # of those that are kept
    labels: memoryview
    classes: NDArray[np.int64]  # the kept pixels of each


def cut_slide(
    entry: Entry,
    folder: Path,
    task: Task,
    settings: TileSettings,
    labels: LabelSettings,
    post_processing: PostProcessing,
) -> None:
    folder.mkdir()
    with (
        open_slide(entry.slide, entry.mpp) as slide,
        (folder / shards.PIXELS).open("wb") as pixel_file,
        (folder / shards.LABELS).open("wb") if task != "tiles" else nullcontext() as label_file,
    ):
        grid = slide.grid(settings.mpp)
        tissue = find_tissue(slide)
        truth = load_labels(entry, slide, tissue, task, labels, settings, post_processing)
        cutter = _Cutter(slide, grid, tissue, truth, entry.has_labels, task, settings)
        side = max(_BLOCK_SIDE // settings.size, 1)
        runs = _runs(grid.coarsened(settings.size).box, side)
        indexes, classes = [], np.zeros(256, np.int64)
        for run in in_threads(lambda run: [cutter.cut(block) for block in run.blocks(side)], runs):
            for block in run:
                indexes.append(block.tiles)
                classes += block.classes
                pixel_file.write(block.pixels)
                if label_file:
                    label_file.write(block.labels)
        take_fingerprint(slide, tissue).save(folder)
    index = np.concatenate(indexes).view(np.recarray)
    is_kept = index.reason == b""
    index.position = np.where(is_kept, is_kept.cumsum(), 0) - 1
    np.save(folder / shards.INDEX, index)
    if task == "tiles":
        classes = np.bincount(index.label[is_kept], minlength=256)
    counts = dict(zip(labels.class_names, classes.tolist(), strict=False))
    write_text(folder / FACTS, cutter.facts(index, counts).model_dump_json(indent=2))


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


def _count_codes(labels: Pixels) -> NDArray[np.int64]:
    if not labels.size:
        return np.zeros(256, np.int64)
    return np.asarray(cv2.calcHist([labels], [0], None, [256], [0, 256]), np.int64).ravel()


@dataclass(frozen=True)
class _Cutter:
    slide: Slide
    grid: Grid
    tissue: Tissue
    truth: Labels
    has_labels: bool
    task: Task
    settings: TileSettings

    def cut(self, block: Box) -> _Block:
        size, grid = self.settings.size, self.grid
        region = block.refined(size)
        tissue, labels = self.tissue.window(grid, region), self.truth.window(grid, region)
        reasons = np.full((block.height, block.width), "background", object)
        classes = np.full(reasons.shape, UNLABELLED)
        pixels = None
        if self.settings.background.rule == "thesis" or tissue.any():
            pixels = _as_tiles(self.slide.read(grid, region), size)
            if self.task != "tiles" and self.has_labels:
                inside = region.clipped(grid.box).within(region)
                # Target that lies off the tissue stays target, so that it is scored as missed.
                labels[inside][~tissue[inside] & ~is_target(labels[inside])] = GLASS
            verdicts = self._judge(block, pixels, tissue, labels)
            classes.flat[:], reasons.flat[:] = zip(*verdicts, strict=True)
        damaged = self.slide.unreadable_on(grid.coarsened(size), block)
        classes[damaged], reasons[damaged] = UNLABELLED, "unreadable"
        kept, target = reasons == "", is_target(labels)
        rows, columns = np.mgrid[block.y : block.bottom, block.x : block.right]
        fields = (
            columns,
            rows,
            np.rint(columns * size * grid.scale_x),
            np.rint(rows * size * grid.scale_y),
            np.minimum(grid.width - columns * size, size),
            np.minimum(grid.height - rows * size, size),
            classes,
            _count_per_tile(target, size),
            _count_per_tile(target & tissue, size),
            reasons,
            rows,  # positions are known only at the end
        )
        index = np.rec.fromarrays([field.ravel() for field in fields], dtype=shards.TILE)
        stored = b"" if pixels is None else pixels[kept].ravel().data
        if self.task == "tiles":
            return _Block(index, memoryview(stored), memoryview(b""), np.zeros(256, np.int64))
        if self.settings.gap_um and target.any():
            width = self.settings.gap_um / (self.settings.mpp or 1)
            labels[gaps(self.truth, grid, region, width) & (labels != UNLABELLED)] = GAP
        kept_labels = _as_tiles(labels, size)[kept].ravel()
        return _Block(index, memoryview(stored), kept_labels.data, _count_codes(kept_labels))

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
            if self.task != "tiles":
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
        if self.task != "tiles":
            # Even without labels, a tile is its neighbours' context.
            counts = _count_codes(labels)[: MAX_CLASSES + 1]
            return (int(counts.argmax()) if counts.any() else UNLABELLED), ""
        label = tile_class(labels, self.settings.partly_covered)
        if label == UNLABELLED and self.has_labels:
            return label, "partly covered" if is_target(labels).any() else "unlabelled"
        return label, ""

    def facts(self, index: shards.Index, classes: dict[str, int]) -> SlideFacts:
        is_kept = index.reason == b""
        # A label for the whole image says nothing about where its tissue is.
        drawn = index.target_px.sum(dtype=np.int64) if self.truth.image_class is None else 0
        on_tissue = index.target_on_tissue_px.sum(dtype=np.int64)
        return SlideFacts(
            mpp=max(self.slide.require_mpp()) if self.settings.mpp else None,
            pixels_sha256=hashlib.sha256(self.tissue.overview.tobytes()).hexdigest(),
            planned=self.grid.coarsened(self.settings.size).box.area,
            kept=int(is_kept.sum()),
            labelled=int(np.sum(index.label[is_kept] != UNLABELLED)),
            rejected=Counter(index.reason[~is_kept].astype(str).tolist()),
            classes=classes,
            annotation_on_tissue=on_tissue / drawn if drawn else 1.0,
            unknown_names=self.truth.unknown_names,
            outside=self.truth.outside,
        )
