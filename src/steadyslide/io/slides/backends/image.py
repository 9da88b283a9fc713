"""PNG, JPEG and BMP: decoded whole, on the first read."""

from contextlib import ExitStack, suppress
from pathlib import Path

import imagecodecs
import numpy as np
from PIL.BmpImagePlugin import BmpImageFile
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from steadyslide.core.errors import SlideError
from steadyslide.core.geometry import Box, Pixels
from steadyslide.io.slides.backends.base import (
    DamagedTileError,
    Level,
    Source,
    require_decodable_piece,
    require_plausible_size,
    unreadable,
)
from steadyslide.io.slides.backends.jpeg import decode_jpeg
from steadyslide.io.slides.backends.storage import Spool
from steadyslide.io.slides.colour import full_scale, to_rgb

MICRONS_PER_INCH = 25_400
PNG_BIT_DEPTH_AT = 24


def _open_header(path: Path) -> ImageFile:
    # Not Image.open, whose limit on size refuses real slides.
    for kind in (JpegImageFile, PngImageFile, BmpImageFile):
        with suppress(SyntaxError):
            return kind(path)
    raise SlideError(
        f"{path} is unreadable: it is damaged, or not a scanner's slide, TIFF, PNG, JPEG or BMP. "
        "Copy it again, or export it as one of those."
    )


def open_image(path: Path, resources: ExitStack) -> Source:
    with _open_header(path) as image:
        name = str(image.format).lower()
    with path.open("rb") as file:
        sample_bytes = 2 if name == "png" and file.read(32)[PNG_BIT_DEPTH_AT] == 16 else 1
    require_plausible_size(path, *image.size)
    require_decodable_piece(path, *image.size, len(image.getbands()) * sample_bytes)

    def decode(box: Box) -> Pixels:
        try:
            if name == "jpeg" and image.mode != "CMYK":
                return decode_jpeg(path.read_bytes(), box.width * box.height)
            if name == "png":
                samples = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
                return to_rgb(samples, full_scale(samples))
            with _open_header(path) as whole:
                return to_rgb(np.asarray(whole.convert("RGBA")), 255)
        except (DamagedTileError, OSError, ValueError, RuntimeError, MemoryError) as error:
            raise unreadable(path, error) from error

    level = Level(*image.size, 1.0)
    dpi_x, dpi_y = map(float, image.info.get("dpi", (0, 0)))
    return Source(
        format=name,
        levels=[level],
        layers=[Spool(level, level.height, decode, resources).layer],
        mpp=(MICRONS_PER_INCH / dpi_x, MICRONS_PER_INCH / dpi_y) if dpi_x and dpi_y else None,
        icc_profile=image.info.get("icc_profile"),
    )
