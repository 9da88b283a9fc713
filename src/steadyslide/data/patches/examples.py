"""Patches of the stored tiles, at a network's scale and at any angle, with their labels."""

import math
from functools import cached_property, lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from steadyslide.core.geometry import Box, Floats, Pixels
from steadyslide.core.morphology import mirrored
from steadyslide.data.labels.base import GAP, GLASS, OTHER, UNLABELLED
from steadyslide.data.patches.layout import Layout
from steadyslide.data.tiles.shards import TileStore

Example = tuple[Pixels, Pixels]

_CACHE_BYTES = 2**28
_GAP_WEIGHT = 3


class Examples:
    def __init__(self, store: TileStore, layout: Layout) -> None:
        self.store = store
        self.layout = layout
        index = store.index
        self.places = np.c_[store.shards, index.column, index.row, index.position]
        self.labels = index.label
        labelled = self.labels != UNLABELLED
        self.labelled = np.flatnonzero(labelled)
        self.from_unlabelled_slides = np.flatnonzero(~np.isin(store.shards, store.shards[labelled]))
        self._tile = lru_cache(_CACHE_BYTES // (4 * store.size**2))(self._load)
        self._shares = np.eye(256, layout.targets + 1, dtype=np.float32)
        self._shares[[GLASS, GAP], OTHER] = 1, _GAP_WEIGHT

    def part_of(self, number: int, corner: tuple[int, int], degrees: float = 0) -> Example:
        """Task `tiles`: return a patch of one tile, with that tile's class."""
        shard, _, _, position = self.places[number].tolist()
        pixels, side = self._tile(shard, position)[0], self.layout.side
        patch = _rotated(pixels, Box(*corner, side, side), degrees, cv2.INTER_LINEAR)
        return patch, np.full((1, 1), self.labels[number], np.uint8)

    def whole(self, number: int) -> Example:
        """Return as much of a tile as the network takes, from its middle."""
        size, layout = self.store.size, self.layout
        if layout.task == "tiles":
            return self.part_of(number, ((size - layout.side) // 2,) * 2)
        shard, column, row, _ = self.places[number].tolist()
        x, y = column * size + size // 2, row * size + size // 2
        return self.around(shard, x, y, layout.side_covering(size), layout.zoom)

    def around(
        self, shard: int, x: int, y: int, side: int, zoom: float, degrees: float = 0
    ) -> Example:
        """Return `side` pixels, each `zoom` of the tiles' wide, about a place on the tile grid."""
        room = math.ceil(side * (math.sqrt(2) - 1) / 2) if degrees else 0
        wide = side + 2 * room
        source = round(wide * zoom)
        pixels, labels = self.read(shard, Box(x - source // 2, y - source // 2, source, source))
        method = cv2.INTER_AREA if self.layout.zoom > 1 else cv2.INTER_LINEAR
        pixels = np.asarray(cv2.resize(pixels, (wide, wide), interpolation=method))
        labels = np.asarray(cv2.resize(labels, (wide, wide), interpolation=cv2.INTER_NEAREST_EXACT))
        middle = Box(room, room, side, side)
        return (
            _rotated(pixels, middle, degrees, cv2.INTER_LINEAR),
            _rotated(labels, middle, degrees, cv2.INTER_NEAREST),
        )

    def read(self, shard: int, box: Box) -> Example:
        """Return a box across tiles. Beyond the slide, it is an unlabelled mirror image."""
        size = self.store.size
        inside = box.clipped(Box(0, 0, *self.extents[shard].tolist()))
        pixels = np.full((inside.height, inside.width, 3), 255, np.uint8)
        labels = np.full((box.height, box.width), UNLABELLED, np.uint8)
        if inside.is_empty:
            return np.full((*labels.shape, 3), 255, np.uint8), labels
        for cell in inside.coarsened(size).blocks(1):
            position = self._positions.get((shard, cell.x, cell.y))
            if position is not None:
                tile, (its_pixels, its_labels) = cell.refined(size), self._tile(shard, position)
                part = tile.clipped(inside)
                pixels[part.within(inside)] = its_pixels[part.within(tile)]
                labels[part.within(box)] = its_labels[part.within(tile)]
        return mirrored(pixels, inside, box), labels

    def stack(self, examples: list[Example]) -> tuple[Pixels, Floats]:
        """Return images, and for each output cell its share of each class, `other` first."""
        layout = self.layout
        labels = np.stack([labels for _, labels in examples])
        if layout.margin:
            labels = labels[:, layout.margin : -layout.margin, layout.margin : -layout.margin]
        cell = 1 if layout.task == "tiles" else layout.cell
        corners = (labels[:, y::cell, x::cell] for y in range(cell) for x in range(cell))
        shares: Any = sum(self._shares.take(corner, axis=0) for corner in corners)
        return np.stack([pixels for pixels, _ in examples]), shares / np.float32(cell**2)

    @cached_property
    def extents(self) -> NDArray[np.int64]:
        """How far each slide's kept tiles reach, in x and y."""
        index, size = self.store.index, self.store.size
        extents = np.zeros((len(self.store.folders), 2), np.int64)
        ends = np.c_[index.column * size + index.width, index.row * size + index.height]
        np.maximum.at(extents, self.store.shards, ends)
        return extents

    @cached_property
    def _positions(self) -> dict[tuple[int, int, int], int]:
        return {(shard, x, y): position for shard, x, y, position in self.places.tolist()}

    def _load(self, shard: int, position: int) -> Example:
        pixels = self.store.pixels(shard, position)
        return pixels, pixels[:0] if self.layout.task == "tiles" else self.store.labels(
            shard, position
        )


def turned(image: Pixels, turn: int) -> Pixels:
    """Return one of an image's eight orientations."""
    image = np.asarray(cv2.transpose(image)) if turn >= 4 else image
    return np.asarray(cv2.flip(image, turn % 4 - 2)) if turn % 4 else image


def _rotated(image: Pixels, box: Box, degrees: float, method: int) -> Pixels:
    """Return a box of the image, turned about its own centre."""
    if not degrees:
        return image[box.y : box.bottom, box.x : box.right]
    centre = box.x + (box.width - 1) / 2, box.y + (box.height - 1) / 2
    matrix = cv2.getRotationMatrix2D(centre, degrees, 1) - np.array([[0, 0, box.x], [0, 0, box.y]])
    return np.asarray(
        cv2.warpAffine(image, matrix, box[2:], flags=method, borderMode=cv2.BORDER_REFLECT)
    )
