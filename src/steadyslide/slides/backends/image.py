"""PNG, JPEG and BMP: decoded whole, on the first read."""

from pathlib import Path

import numpy as np
from PIL import Image

from steadyslide.slides.backends.base import Layer, Level, Source

Image.MAX_IMAGE_PIXELS = None


def open_image(path: Path) -> Source:
    with Image.open(path) as image:
        pixels = np.asarray(image.convert("RGB"))
    level = Level(image.width, image.height, 1.0)
    layer = Layer(level, 1024, 1024, lambda tile: pixels[tile.y : tile.bottom, tile.x : tile.right])
    return Source(str(image.format).lower(), [level], [layer])
