"""Masks drawn over a picture."""

import cv2
import numpy as np

from steadyslide.core.geometry import Mask, Pixels

TARGET_COLOUR = (0, 200, 140)  # stands out from haematoxylin, eosin and DAB alike
_FURTHER_COLOURS = [(255, 200, 0), (0, 140, 255), (255, 80, 0), (0, 255, 255), (160, 255, 0)]


def class_colour(number: int) -> tuple[int, int, int]:
    return TARGET_COLOUR if number < 2 else _FURTHER_COLOURS[(number - 2) % len(_FURTHER_COLOURS)]


def tinted(
    image: Pixels, mask: Mask, colour: tuple[int, int, int] = TARGET_COLOUR, opacity: float = 0.3
) -> Pixels:
    """Return the image with the mask washed over it and outlined."""
    wash = np.hstack([(1 - opacity) * np.eye(3), opacity * np.array(colour)[:, None]])
    inside = mask.astype(np.uint8)
    picture = np.asarray(cv2.copyTo(cv2.transform(image, wash), inside, image.copy()), np.uint8)
    picture[inside != cv2.erode(inside, np.ones((3, 3), np.uint8))] = colour
    return picture
