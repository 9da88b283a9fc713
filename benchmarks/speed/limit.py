"""The limit of `segment`: decoding the tissue's JPEG tiles alone, plus the network alone."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache

import numpy as np

from benchmarks.speed.pictures import MPP
from steadyslide.core.geometry import Grid
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.io.slides.backends.base import tiles_under
from steadyslide.io.slides.backends.openslide import open_with_openslide
from steadyslide.io.slides.slide import open_slide
from steadyslide.models.bundle import load_bundle

THREADS = 2
_SHAPES = {
    "tiles": [(4, 128, 128), (32, 128, 128)],
    "pixels": [(1, 512, 512), (1, 1024, 1024)],
}
_PIXELS_TIMED = 2**24


def _seconds(work, items):
    """Give each thread its share at once, so that handing out work costs nothing."""

    def share(thread):
        for item in items[thread::THREADS]:
            work(item)

    with ThreadPoolExecutor(THREADS) as pool:
        started = time.perf_counter()
        list(pool.map(share, range(THREADS)))
        return time.perf_counter() - started


@cache
def tissue_of(path):
    with open_slide(path) as slide:
        return find_tissue(slide)


def segment_limit(path, model, area_mm2):
    """Return the seconds of decoding alone, and of the network alone on that much tissue."""
    mpp = load_bundle(model).card.mpp
    return decoding_seconds(path, mpp), area_mm2 * 1e6 / mpp**2 / _network_rate(model)


def decoding_seconds(path, mpp):
    """Time libjpeg-turbo at the reduction that gives `mpp`, on the tiles that touch tissue."""
    with ExitStack() as resources:
        layers = open_with_openslide(path, resources).layers
        layer = [layer for layer in layers if layer.level.downsample <= mpp / MPP][-1]
        width, height, scale = layer.level
        grid = Grid(width, height, scale, scale)
        stored = tiles_under(grid.box, layer.tile_size, grid.box)
        tiles = [tile for tile in stored if tissue_of(path).touches(grid, tile)]
        return _seconds(layer.decode, tiles)


@cache
def _network_rate(model):
    """Return input pixels a second in ONNX Runtime with no halo, at the faster of two shapes."""
    bundle, rates = load_bundle(model), []
    for shape in _SHAPES[bundle.card.task]:
        images = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
        _seconds(bundle.logits, [images] * THREADS)
        batches = [images] * (_PIXELS_TIMED // np.prod(shape))
        rates.append(_PIXELS_TIMED / _seconds(bundle.logits, batches))
    return max(rates)
