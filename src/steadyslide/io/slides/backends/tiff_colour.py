"""What a TIFF's samples mean as RGB."""

import math
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np
from tifffile import PHOTOMETRIC, TIFF, TiffPage

from steadyslide.core.geometry import Box, Pixels
from steadyslide.io.slides.backends.base import DamagedTileError, multichannel
from steadyslide.io.slides.backends.jpeg import is_rgb_jpeg
from steadyslide.io.slides.backends.tiff_image import JPEG_2000, TiffImage
from steadyslide.io.slides.colour import Samples, full_scale, to_rgb

PROBED_TILES, PROBED_PIXELS = 12, 10_000
# From Y, Cb and Cr, as in JPEG.
TO_RGB = np.array([(1, 0, 1.402), (1, -0.344136, -0.714136), (1, 1.772, 0)])


def require_known_colours(path: Path, pages: list[TiffPage]) -> None:
    page, photometric = pages[0], PHOTOMETRIC(pages[0].photometric)
    is_known = photometric <= PHOTOMETRIC.PALETTE or photometric == PHOTOMETRIC.SEPARATED
    if not (
        is_known
        or (photometric == PHOTOMETRIC.YCBCR and page.compression in TIFF.IMAGE_COMPRESSIONS)
    ):
        raise NotImplementedError(f"its colours are stored as {photometric.name}")
    channels = len(pages) * page.samplesperpixel
    is_colour = photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED)
    if not is_colour and channels - any(page.extrasamples) not in (1, 3):
        raise multichannel(path, channels)


class Colours(NamedTuple):
    white: float  # the sample value that means it
    is_ycbcr: bool
    order: list[int] | None  # of red, green and blue, if they are stored in another

    @classmethod
    def of(cls, image: TiffImage, order: list[int] | None) -> Self:
        """Look at some pixels where the tags leave doubt."""
        page = image.page
        is_deep = page.bitspersample > 8
        may_be_ycbcr = page.samplesperpixel >= 3 and not is_rgb_jpeg(page)
        may_be_ycbcr &= page.compression in JPEG_2000 or page.photometric == PHOTOMETRIC.YCBCR
        white = 2.0**page.bitspersample - 1
        if not (is_deep or may_be_ycbcr) or not (probe := _probe(image, white)).size:
            return cls(min(white, 255), False, order)
        white = full_scale(probe) if is_deep else white
        return cls(white, may_be_ycbcr and _is_ycbcr(probe[:, :3] * (255 / white)), order)

    def decode(self, image: TiffImage, tile: Box) -> Pixels:
        page, white, encoded = image.page, self.white, image.fetch(tile)
        if encoded.segments and not any(encoded.segments):
            return np.full((tile.height, tile.width, 3), 255, np.uint8)
        samples = image.decode(encoded)
        if self.order:
            samples = samples[..., self.order]
        if self.is_ycbcr:
            rgb = cv2.cvtColor(to_rgb(samples[..., [0, 2, 1]], white).copy(), cv2.COLOR_YCrCb2RGB)
            return to_rgb(np.dstack([rgb, samples[..., 3:4] * (255 / white)]), 255)
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            return to_rgb(page.colormap.T[samples[..., 0]], full_scale(page.colormap))
        if page.photometric == PHOTOMETRIC.SEPARATED:
            return to_rgb((white - samples[..., :3]) * (1 - samples[..., 3:4] / white), white)
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            return to_rgb(white - samples, white)
        if page.extrasamples == (1,):  # alpha that is already multiplied in
            return to_rgb(samples[..., :-1] + (white - samples[..., -1:]), white)
        has_padding = page.photometric == PHOTOMETRIC.RGB and not any(page.extrasamples)
        return to_rgb(samples[..., : 3 if has_padding else 4], white)


def _probe(image: TiffImage, largest: float) -> Samples:
    """Return pixels as rows, from tiles all over the image, without the fill of unscanned areas."""
    (width, height), found, fills = image.tile_size, [], set()
    across, down = math.ceil(image.box.width / width), math.ceil(image.box.height / height)
    for number in np.random.default_rng(0).permutation(across * down).tolist():
        tile = Box(number % across * width, number // across * height, width, height)
        tile = tile.clipped(image.box)
        with suppress(DamagedTileError):
            if (encoded := image.fetch(tile)) in fills:
                continue
            samples = image.decode(encoded)
            pixels = samples.reshape(-1, samples.shape[2])[:: tile.area // PROBED_PIXELS + 1]
            is_fill = (pixels[:, :3] == 0).all(axis=1) | (pixels[:, :3] == largest).all(axis=1)
            if is_fill.all():
                fills.add(encoded)
            else:
                found.append(pixels[~is_fill])
        if len(found) == PROBED_TILES:
            break
    return np.concatenate(found) if found else np.empty(0)


def _is_ycbcr(pixels: Samples) -> bool:
    """Writers label YCbCr and RGB alike, but RGB taken for YCbCr leaves the gamut.

    And where stain darkens red, it darkens green and blue, whereas chroma doesn't follow luma.
    """
    rgb = (pixels - (0, 128, 128)) @ TO_RGB.T
    is_in_gamut = (np.abs(rgb - 128) > 128 + 16).any(axis=1).mean() < 0.01
    centred = pixels - pixels.mean(axis=0)
    spread = np.linalg.norm(centred, axis=0)
    return bool(is_in_gamut and (centred[:, 0] @ centred <= 0.4 * spread[0] * spread).any())
