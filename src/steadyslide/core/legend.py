"""A key to the colours of a picture."""

from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from steadyslide.core.geometry import Pixels

Colour = tuple[int, int, int]

_MIN_TEXT_HEIGHT = 12
_MAX_NAME_LENGTH = 40


def with_legend(image: Pixels, colours: Mapping[str, Colour]) -> Pixels:
    """Add the key below the picture, so that it hides nothing and moves no pixel."""
    height, width = image.shape[:2]
    size = max(max(width, height) // 40, _MIN_TEXT_HEIGHT)
    font, gap = ImageFont.load_default(size), size // 2
    x, y, entries = gap, height + gap, []
    for name, colour in colours.items():
        text = name[:_MAX_NAME_LENGTH]
        length = size + 2 * gap + round(font.getlength(text))
        if x > gap and x + length > width:
            x, y = gap, y + size + gap
        entries.append((x, y, text, colour))
        width, x = max(width, x + length), x + length + gap
    picture = Image.new("RGB", (width, y + size + gap), "white")
    picture.paste(Image.fromarray(image))
    draw = ImageDraw.Draw(picture)
    for x, y, text, colour in entries:
        draw.rectangle((x, y, x + size, y + size), colour)
        draw.text((x + size + gap, y + size // 2), text, "black", font, "lm")
    return np.asarray(picture)
