"""A segmentation as shapes: outlines of regions or objects, or points."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
import shapely

from steadyslide.core.outlines import Geometries, trace_raster
from steadyslide.core.raster import Raster
from steadyslide.inference.pictures import class_colour
from steadyslide.inference.segment import Segmentation, mask_values
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.slides.slide import Slide
from steadyslide.models.card import ModelCard


def area_name(card: ModelCard) -> str:
    return "area_um2" if card.mpp else "area_px"


def shapes_of(result: Segmentation, card: ModelCard, slide: Slide) -> Iterator[Shape]:
    """Yield them as they are found, because a slide can hold millions."""
    colours = ["#" + bytes(class_colour(number)).hex() for number in range(len(card.classes))]
    if card.task == "points":
        points: Any = shapely.points(result.points[:, :2])
        for point, (number, probability) in zip(points, result.points[:, 2:].tolist(), strict=True):
            measured = {"probability": round(probability, 4)}
            yield Shape(point, card.classes[int(number)], colours[int(number)], measured, True)
        return
    are_objects = card.post_processing.objects
    mpp_x, mpp_y = slide.pixel_size(card.mpp)
    trace = _trace_tiles if card.task == "tiles" else trace_raster
    frame = shapely.box(0, 0, slide.width, slide.height)
    for number, value in enumerate(mask_values(card)[1:].tolist(), 1):
        for polygons in trace(result.mask, value) if result.class_cells[number] else ():
            # The map's last cells overhang the slide.
            overhangs = (shapely.bounds(polygons)[:, 2:] > (slide.width, slide.height)).any(1)
            polygons[overhangs] = shapely.intersection(polygons[overhangs], frame)
            parts = shapely.get_parts(polygons)
            for part, area in zip(parts, shapely.area(parts).tolist(), strict=True):
                measured = {area_name(card): round(area * mpp_x * mpp_y, 2)} if are_objects else {}
                if area:
                    yield Shape(part, card.classes[number], colours[number], measured, are_objects)


def _trace_tiles(mask: Raster, value: int) -> Iterator[Geometries]:
    """Follow the cells' edges: a tile with a corner cut off is read back as partly covered."""
    boxes: list[Any] = []
    top = 0
    for row, alike in groupby((band == value).tobytes() for band in mask.bands(1)):
        bottom = top + sum(1 for _ in alike)
        edges: Any = np.flatnonzero(np.diff(np.frombuffer(row, np.int8), prepend=0, append=0))
        boxes.append(shapely.box(edges[::2], top, edges[1::2], bottom))
        top = bottom
    area = shapely.simplify(shapely.union_all(np.concatenate(boxes)), 0)
    scale = mask.grid.scale_x, mask.grid.scale_y
    yield shapely.get_parts(shapely.transform(area, lambda xy: xy * scale))
