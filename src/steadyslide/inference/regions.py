"""A segmentation as shapes: outlines of regions or objects, or points."""

from collections.abc import Iterator
from typing import Any

import shapely

from steadyslide.annotations.shapes import Shape
from steadyslide.inference.card import ModelCard
from steadyslide.inference.outlines import trace_raster
from steadyslide.inference.pictures import class_colour
from steadyslide.inference.segment import Segmentation, mask_values
from steadyslide.slides.slide import Slide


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
    frame = shapely.box(0, 0, slide.width, slide.height)
    for number, value in enumerate(mask_values(card)[1:].tolist(), 1):
        for polygons in trace_raster(result.mask, value) if result.class_cells[number] else ():
            # The map's last cells overhang the slide.
            overhangs = (shapely.bounds(polygons)[:, 2:] > (slide.width, slide.height)).any(1)
            polygons[overhangs] = shapely.intersection(polygons[overhangs], frame)
            parts = shapely.get_parts(polygons)
            for part, area in zip(parts, shapely.area(parts).tolist(), strict=True):
                measured = {area_name(card): round(area * mpp_x * mpp_y, 2)} if are_objects else {}
                if area:
                    yield Shape(part, card.classes[number], colours[number], measured, are_objects)
