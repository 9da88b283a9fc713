"""Cutting one slide into tiles. Every planned tile is kept, or rejected for a named reason."""

import hashlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from steadyslide.core.files import digest, file_digest, write_text
from steadyslide.core.geometry import Box, Grid, Mask, Pixels
from steadyslide.core.jobs import in_threads
from steadyslide.data.labels.base import UNLABELLED, Labels, LabelSource, is_target
from steadyslide.data.tiles import shards
from steadyslide.data.tiles.fingerprints import take_fingerprint
from steadyslide.data.tissue.mask import Tissue, find_tissue
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.slides.slide import Slide, open_slide
from steadyslide.settings.data import TileSettings
from steadyslide.settings.labels import LabelSettings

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
    labels_sha256: str | None = None  # of the index and the labels; 0.1.0 kept none


class _Block(NamedTuple):
    tiles: NDArray[Any]  # a row of the index for each
    pixels: memoryview  # of those that are kept
    labels: memoryview
    classes: NDArray[np.int64]  # the kept pixels of each


@dataclass(frozen=True)
class Tiling:
    """How a task wants a cohort's slides cut."""

    cutter: type["Cutter"]
    read_labels: Callable[[LabelSource], Labels]
    settings: TileSettings
    labels: LabelSettings

    def cut_slide(self, entry: Entry, folder: Path) -> None:
        folder.mkdir()
        with (
            open_slide(entry.slide, entry.mpp) as slide,
            (folder / shards.PIXELS).open("wb") as pixel_file,
            (folder / shards.LABELS).open("wb") as label_file,
        ):
            grid, tissue = slide.grid(self.settings.mpp), find_tissue(slide)
            source = LabelSource(
                slide, self.labels, entry.annotation, entry.label, tissue, self.settings
            )
            truth = self.read_labels(source)
            kept = tissue.keeping(truth.outlined)
            cutter = self.cutter(slide, grid, kept, truth, entry.has_labels, self.settings)
            indexes, classes = [], np.zeros(256, np.int64)
            for block in cutter.blocks():
                indexes.append(block.tiles)
                classes += block.classes
                pixel_file.write(block.pixels)
                label_file.write(block.labels)
            take_fingerprint(slide, tissue).save(folder)
        stored = file_digest(folder / shards.LABELS)
        if not (folder / shards.LABELS).stat().st_size:
            (folder / shards.LABELS).unlink()  # DVC's time goes by the number of files
        index = np.concatenate(indexes).view(np.recarray)
        is_kept = index.reason == b""
        index.position = np.where(is_kept, is_kept.cumsum(), 0) - 1
        np.save(folder / shards.INDEX, index)
        counts = dict(zip(self.labels.class_names, classes.tolist(), strict=False))
        labels = digest(stored, file_digest(folder / shards.INDEX))
        facts = cutter.facts(index, counts).model_copy(update={"labels_sha256": labels})
        write_text(folder / FACTS, facts.model_dump_json(indent=2))


def _runs(whole: Box, side: int) -> Iterator[Box]:
    length = _BLOCKS_PER_RUN * side
    for y, x in product(range(0, whole.height, side), range(0, whole.width, length)):
        yield Box(x, y, length, side).clipped(whole)


def as_tiles(array: NDArray[Any], size: int) -> NDArray[Any]:
    """Return a view that is indexed by a tile's row and column."""
    height, width, *channels = array.shape
    return array.reshape(height // size, size, width // size, size, *channels).swapaxes(1, 2)


def _count_per_tile(mask: Mask, size: int) -> NDArray[np.int64]:
    rows = mask.view(np.uint8).reshape(-1, size, mask.shape[1])
    columns = rows.sum(1, np.uint16) if mask.any() else rows[:, 0]
    return np.asarray(columns.reshape(len(rows), -1, size).sum(2, np.int64))


def count_codes(labels: Pixels) -> NDArray[np.int64]:
    if not labels.size:
        return np.zeros(256, np.int64)
    return np.asarray(cv2.calcHist([labels], [0], None, [256], [0, 256]), np.int64).ravel()


@dataclass(frozen=True)
class Cutter(ABC):
    slide: Slide
    grid: Grid
    tissue: Tissue
    truth: Labels
    has_labels: bool
    settings: TileSettings

    @abstractmethod
    def rejection(self, pixels: Pixels, tissue: Mask, is_whole: bool) -> str:
        """Return the reason to reject a tile whatever its labels, or nothing."""

    @abstractmethod
    def label(self, labels: Pixels) -> tuple[int, str]:
        """Return a tile's class, and the reason why its labels reject it, or nothing."""

    @abstractmethod
    def stored(
        self, labels: Pixels, region: Box, classes: Pixels, kept: Mask
    ) -> tuple[Pixels, Pixels]:
        """Return the labels to store for the kept tiles, and those that count for each class."""

    def mark(self, labels: Pixels, tissue: Mask) -> None:  # noqa: B027
        """Change the labels of a block that holds tissue, before its tiles are classified."""

    def blocks(self) -> Iterator[_Block]:
        side = max(_BLOCK_SIDE // self.settings.size, 1)
        runs = _runs(self.grid.coarsened(self.settings.size).box, side)
        for run in in_threads(lambda run: [self.cut(block) for block in run.blocks(side)], runs):
            yield from run

    def cut(self, block: Box) -> _Block:
        size, grid = self.settings.size, self.grid
        region = block.refined(size)
        tissue, labels = self.tissue.window(grid, region), self.truth.window(grid, region)
        reasons = np.full((block.height, block.width), "background", object)
        classes = np.full(reasons.shape, UNLABELLED, np.uint8)
        pixels = None
        if self.settings.background.rule == "thesis" or tissue.any():
            pixels = as_tiles(self.slide.read(grid, region), size)
            inside = region.clipped(grid.box).within(region)
            self.mark(labels[inside], tissue[inside])
            verdicts = self._classify(block, pixels, tissue, labels)
            classes.flat[:], reasons.flat[:] = zip(*verdicts, strict=True)
        damaged = self.slide.unreadable_on(grid.coarsened(size), block)
        classes[damaged], reasons[damaged] = UNLABELLED, "unreadable"
        kept, target = reasons == "", is_target(labels)
        rows, columns = np.mgrid[block.y : block.bottom, block.x : block.right]
        fields = (
            columns,
            rows,
            *np.rint(grid.to_level0(np.dstack([columns, rows]) * size)).transpose(2, 0, 1),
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
        codes, counted = self.stored(labels, region, classes, kept)
        return _Block(index, memoryview(stored), codes.data, count_codes(counted))

    def _classify(
        self, block: Box, pixels: Pixels, tissue: Mask, labels: Pixels
    ) -> Iterator[tuple[int, str]]:
        size = self.settings.size
        tissues, truths = as_tiles(tissue, size), as_tiles(labels, size)
        whole = self.grid.whole_tiles(size).clipped(block)
        # Most blocks lie wholly inside or outside the outlines.
        common = self.label(truths[0, 0]) if labels.min() == labels.max() else None
        for at in product(range(block.height), range(block.width)):
            is_whole = at[0] < whole.height and at[1] < whole.width
            reason = self.rejection(pixels[at], tissues[at], is_whole)
            yield (UNLABELLED, reason) if reason else common or self.label(truths[at])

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
