"""PNG, JPEG and BMP: decoded whole, on the first read."""

from contextlib import ExitStack
from pathlib import Path

import imagecodecs
import numpy as np
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from steadyslide.core.errors import PARSER_ERRORS
from steadyslide.core.geometry import Box, Pixels
from steadyslide.io.slides.backends.base import (
    Layer,
    Level,
    SlideFormat,
    Source,
    require_decodable_size,
    require_plausible_size,
    starts_with,
    unreadable,
)
from steadyslide.io.slides.backends.jpeg import START, decode_jpeg
from steadyslide.io.slides.backends.spool import spooled
from steadyslide.io.slides.colour import full_scale, to_rgb

PNG, BMP, GIF = b"\x89PNG", b"BM", b"GIF8"
READERS: dict[bytes, type[ImageFile]] = {
    PNG: PngImageFile,
    BMP: BmpImageFile,
    GIF: GifImageFile,
    START: JpegImageFile,
}
MICRONS_PER_INCH = 25_400
PNG_BIT_DEPTH_AT = 24


def open_header(path: Path) -> ImageFile:
    """Not Image.open, whose limit on size refuses real slides, and is set for the whole process."""
    return next(read for start, read in READERS.items() if starts_with(path, start))(path)


def _open(path: Path, resources: ExitStack) -> Source:
    with open_header(path) as image, path.open("rb") as file:
        name = str(image.format).lower()
        sample_bytes = 2 if name == "png" and file.read(32)[PNG_BIT_DEPTH_AT] == 16 else 1
    require_plausible_size(path, *image.size)
    require_decodable_size(path, *image.size, len(image.getbands()) * sample_bytes)

    def decode(box: Box) -> Pixels:
        try:
            if name == "jpeg" and image.mode != "CMYK":
                return decode_jpeg(path.read_bytes(), box.area)
            if name == "png":
                samples = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
                return to_rgb(samples, full_scale(samples))
            with open_header(path) as whole:
                return to_rgb(np.asarray(whole.convert("RGBA")), 255)
        except PARSER_ERRORS as error:
            raise unreadable(path, error) from error

    level = Level(*image.size, 1.0)
    dpi_x, dpi_y = map(float, image.info.get("dpi", (0, 0)))
    mpp = (MICRONS_PER_INCH / dpi_x, MICRONS_PER_INCH / dpi_y) if dpi_x and dpi_y else None
    layer = spooled(Layer(level, image.size, decode), resources)
    return Source(name, [level], [layer], mpp, image.info.get("icc_profile"))


FORMAT = SlideFormat(
    "PNG, JPEG, BMP",
    (".png", ".jpg", ".jpeg", ".bmp"),
    lambda path: starts_with(path, PNG, START, BMP),
    _open,
)
