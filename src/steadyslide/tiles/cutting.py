"""Cutting one slide into tiles. Every planned tile is kept, or rejected for a named reason."""

import hashlib
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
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
        truth = load_labels(entry, slide, labels)
        cutter = _Cutter(slide, grid, find_tissue(slide), truth, entry.has_labels, task, settings)
        blocks = grid.coarsened(settings.size).box.blocks(max(_BLOCK_SIDE // settings.size, 1))
        tiles: list[_Tile] = []
        for block_tiles, contents in in_threads(cutter.cut, blocks):
            tiles += block_tiles
            for pixels, pixel_labels in contents:
                pixel_file.write(pixels.data)
                if label_file:
                    label_file.write(pixel_labels.data)
    index = pd.DataFrame(tiles)
    is_kept = index.reason == ""
    index.assign(position=is_kept.cumsum().where(is_kept, 0) - 1).to_parquet(folder / shards.INDEX)
    write_text(folder / FACTS, cutter.facts(index).model_dump_json(indent=2))


@dataclass(frozen=True)
class _Cutter:
    slide: Slide
    grid: Grid
    tissue: Tissue
    truth: Labels
    has_labels: bool
    task: Task
    settings: TileSettings

    def cut(self, block: Box) -> tuple[list[_Tile], list[tuple[Pixels, Pixels]]]:
        """Return all the tiles of a block, and the pixels and labels of those that are kept."""
        size, grid = self.settings.size, self.grid
        region = block.refined(size)
        tissue, labels = self.tissue.window(grid, region), self.truth.window(grid, region)
        is_glass = self.settings.background.rule == "tissue" and not tissue.any()
        pixels = None if is_glass else self.slide.read(grid, region)
        damaged = self._damage_in(region)
        if self.task == "pixels" and self.has_labels and not is_glass:
            inside = region.clipped(grid.box).within(region)
            labels[inside] = mark_glass(labels[inside], tissue[inside])
        tiles, contents = [], []
        for box in region.blocks(size):
            at = box.within(region)
            label, reason = UNLABELLED, "background"
            if any(not box.clipped(damage).is_empty for damage in damaged):
                reason = "unreadable"
            elif pixels is not None:
                label, reason = self._judge(box, pixels[at], tissue[at], labels[at])
                if not reason:
                    contents.append((pixels[at].copy(), labels[at].copy()))
            target = labels[at] == TARGET
            target_px = np.count_nonzero(target)
            tiles.append(
                _Tile(
                    box.x // size,
                    box.y // size,
                    round(box.x * grid.scale_x),
                    round(box.y * grid.scale_y),
                    *box.clipped(grid.box)[2:],
                    label=label,
                    target_px=int(target_px),
                    target_on_tissue_px=int(target_px and np.count_nonzero(target & tissue[at])),
                    other_px=0 if reason else int(np.count_nonzero(labels[at] == OTHER)),
                    reason=reason,
                )
            )
        return tiles, contents

    def _judge(self, box: Box, pixels: Pixels, tissue: Mask, labels: Pixels) -> tuple[int, str]:
        """Return a tile's label, and the reason to reject it, if there is one."""
        if self.task == "pixels":
            if not tissue.any():
                return UNLABELLED, "background"
            # Even without labels, a tile is its neighbours' context.
            counts = [np.count_nonzero(labels == code) for code in (OTHER, TARGET)]
            return (int(np.argmax(counts)) if any(counts) else UNLABELLED), ""
        if is_background(pixels, tissue, self.settings.background):
            return UNLABELLED, "background"
        if box.clipped(self.grid.box) != box:
            return UNLABELLED, "overhangs the slide"
        label = tile_label(labels, self.settings.partly_covered)
        if label == UNLABELLED and self.has_labels:
            return label, "partly covered" if np.any(labels == TARGET) else "unlabelled"
        return label, ""

    def _damage_in(self, region: Box) -> list[Box]:
        boxes = [self.grid.covering(damage) for damage in self.slide.unreadable]
        return [box for box in boxes if not box.clipped(region).is_empty]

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
