"""Annotations and read-outs: outlines, points and mask images."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from steadyslide.core.geometry import Box, Grid
from steadyslide.core.rasterize import Rasterizer
from steadyslide.io.annotations.masks import RasterMask
from steadyslide.io.annotations.reading import MASK, annotation_format, read_annotation
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.slides.slide import Slide
from steadyslide.viewer.layers.base import CODES, Key, Layer
from steadyslide.viewer.layers.points import Discs, disc_radius

# For classes that have no colour of their own. None is like a model's first.
_COLOURS = "#ffd400", "#2f7bff", "#ff6a00", "#00e5ff", "#b14dff", "#a0ff00", "#ff3d7f", "#7a4b00"
_POINTS = shapely.Point, shapely.MultiPoint
_MANY = 20_000  # small outlines, beyond which they are dots until one can see their form
_SMALLEST_FORM = 4  # the radius of a point's ring on the screen


def annotation_layer(path: Path, slide: Slide) -> Layer:
    if annotation_format(path) == MASK:
        return _mask_layer(RasterMask(path), slide)
    return shape_layer(path, slide, fill=0.15)


def shape_layer(path: Path, slide: Slide, fill: float) -> Layer:
    annotation = read_annotation(path, slide)
    shapes, radius = annotation.shapes, disc_radius(slide)
    legend, classes = _classified([*shapes, *annotation.lines])
    lines = [line.geometry.buffer(radius / 4) for line in annotation.lines]
    geometries = np.array([*(shape.geometry for shape in shapes), *lines], object)
    del annotation, shapes
    areas, codes = shapely.area(geometries), classes + CODES * np.arange(len(classes))
    is_small = (areas > 0) & (areas < (4 * radius) ** 2)
    is_small &= is_small.sum() > _MANY
    xy, owners = shapely.get_coordinates(geometries[areas == 0], return_index=True)
    points = Discs(np.c_[xy, classes[areas == 0][owners]], radius)
    corners = shapely.bounds(geometries[is_small])
    dots = Discs(np.c_[(corners[:, :2] + corners[:, 2:]) / 2, classes[is_small]], radius / 2)
    large, small = (
        Rasterizer(list(zip(geometries[which], codes[which].tolist(), strict=True)))
        for which in ((areas > 0) & ~is_small, is_small)
    )

    def window(grid: Grid, box: Box) -> NDArray[np.int32]:
        canvas = np.zeros((box.height, box.width), np.int32)
        for painter in large, small if radius > _SMALLEST_FORM * grid.scale_x else dots, points:
            painter.paint(canvas, grid, box)
        return canvas

    return Layer(window, legend, fill)


def _classified(shapes: Sequence[Shape]) -> tuple[list[Key], NDArray[np.int64]]:
    """Return the legend, and each shape's number in it. The rarest of very many share the last."""
    own = [(one.name, one.colour, isinstance(one.geometry, _POINTS)) for one in shapes]
    kinds = Counter(own)
    common = sorted((kind for kind, _ in kinds.most_common(CODES - 2)), key=str)
    numbers, spare = {kind: number for number, kind in enumerate(common, 1)}, cycle(_COLOURS)
    legend = [Key(name or "no class", colour or next(spare), dot) for name, colour, dot in common]
    legend += [Key("other classes", next(spare))] * (len(kinds) > len(common))
    return legend, np.array([numbers.get(kind, len(legend)) for kind in own], int)


def _mask_layer(mask: RasterMask, slide: Slide) -> Layer:
    is_marked = np.array([value != mask.background for value in mask.counts])
    numbers = np.cumsum(is_marked, dtype=np.int32)
    if numbers[-1] > len(_COLOURS):  # each value is an object
        legend, numbers = [Key("objects", _COLOURS[0])], 1 + CODES * numbers
    else:
        names = [mask.names(value) for value in mask.counts if value != mask.background]
        legend = [
            Key(f"value {name[-1]}", name[0] if name[0].startswith("#") else spare)
            for name, spare in zip(names, _COLOURS, strict=False)
        ]
    return Layer(partial(mask.window, mask.grid_on(slide), numbers * is_marked), legend, fill=0.15)
