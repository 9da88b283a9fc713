"""What a TIFF's samples mean as RGB."""

from contextlib import suppress

import numpy as np
from tifffile import PHOTOMETRIC, TIFF, TiffPage

from steadyslide.core.geometry import Box, Pixels
from steadyslide.io.slides.backends.base import DamagedTileError, tiles_under
from steadyslide.io.slides.backends.tiff_image import TiffImage
from steadyslide.io.slides.colour import full_scale, to_rgb

BIT_DEPTH_PROBES = 8


def require_known_colours(page: TiffPage) -> None:
    photometric = PHOTOMETRIC(page.photometric)
    is_known = photometric <= PHOTOMETRIC.PALETTE or photometric == PHOTOMETRIC.SEPARATED
    if not (is_known or page.compression in TIFF.IMAGE_COMPRESSIONS):
        raise ValueError(f"its colours are stored as {photometric.name}, not as RGB or grey")


def white_value(image: TiffImage) -> float:
    """Return the sample value that means white, from a few tiles if the depth leaves doubt."""
    if image.page.bitspersample <= 8:
        return float(2**image.page.bitspersample - 1)
    peaks, (_, _, width, height) = [0.0], image.box
    diagonal = np.arange(BIT_DEPTH_PROBES)[:, None] * (width, height) // BIT_DEPTH_PROBES
    probes = (Box(x, y, 1, 1) for x, y in diagonal.tolist())
    for tile in {tiles_under(probe, image.tile_size, image.box)[0] for probe in probes}:
        with suppress(DamagedTileError):
            peaks.append(float(image.decode(image.fetch(tile)).max()))
    return full_scale(np.array(peaks, image.page.dtype))


def decode_rgb(image: TiffImage, white: float, tile: Box) -> Pixels:
    page = image.page
    is_inverted = page.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.SEPARATED)
    samples = image.decode(image.fetch(tile), blank=0 if is_inverted else white)
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        return to_rgb(page.colormap.T[samples[..., 0]], full_scale(page.colormap))
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return to_rgb((white - samples[..., :3]) * (1 - samples[..., 3:4] / white), white)
    if is_inverted:
        return to_rgb(white - samples, white)
    if page.extrasamples == (1,):  # alpha that is already multiplied in
        return to_rgb(samples[..., :-1] + (white - samples[..., -1:]), white)
    has_padding = page.photometric == PHOTOMETRIC.RGB and not any(page.extrasamples)
    return to_rgb(samples[..., : 3 if has_padding else 4], white)
