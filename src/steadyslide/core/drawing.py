"""Masks and shapes drawn over a picture."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from steadyslide.core.geometry import Box, Grid, Mask, Pixels

TARGET_COLOUR = (0, 200, 140)  # stands out from haematoxylin, eosin and DAB alike
_FURTHER_COLOURS = [(255, 200, 0), (0, 140, 255), (255, 80, 0), (0, 255, 255), (160, 255, 0)]


def class_colour(number: int) -> tuple[int, int, int]:
    return TARGET_COLOUR if number < 2 else _FURTHER_COLOURS[(number - 2) % len(_FURTHER_COLOURS)]


def draw_shapes(
    picture: Pixels,
    grid: Grid,
    box: Box,
    geometries: Sequence[BaseGeometry],
    colour: tuple[int, int, int] = TARGET_COLOUR,
) -> None:
    """Draw level-0 outlines and points on a picture that shows a box of a grid."""

    def on_picture(geometry: Any) -> Any:
        points = grid.from_level0(shapely.get_coordinates(geometry)) - box[:2]
        return points.clip(-1e6, 1e6).astype(np.int32)

    parts = shapely.get_parts(np.array(geometries, object))
    cv2.polylines(picture, list(map(on_picture, shapely.get_rings(parts))), True, colour, 2)
    for point in on_picture(parts[shapely.get_dimensions(parts) == 0]).tolist():
        cv2.circle(picture, point, 3, colour, cv2.FILLED)


def tinted(
    image: Pixels, mask: Mask, colour: tuple[int, int, int] = TARGET_COLOUR, opacity: float = 0.3
) -> Pixels:
    """Return the image with the mask washed over it and outlined."""
    wash = np.hstack([(1 - opacity) * np.eye(3), opacity * np.array(colour)[:, None]])
    inside = mask.astype(np.uint8)
    picture = np.asarray(cv2.copyTo(cv2.transform(image, wash), inside, image.copy()), np.uint8)
    picture[inside != cv2.erode(inside, np.ones((3, 3), np.uint8))] = colour
    return picture
