"""The limit of `segment`: decoding the tissue's JPEG tiles alone, plus the network alone."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np

from benchmarks.speed.pictures import MPP
from steadyslide.geometry import Grid
from steadyslide.slides.backends.openslide import open_with_openslide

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


def decoding_seconds(path, tissue, mpp):
    """Time libjpeg-turbo at the reduction that gives `mpp`, on the tiles that touch tissue."""
    with ExitStack() as resources:
        layers = open_with_openslide(path, resources).layers
        layer = [layer for layer in layers if layer.level.downsample <= mpp / MPP][-1]
        width, height, scale = layer.level
        grid = Grid(width, height, scale, scale)
        tiles = [tile for tile in layer.tiles(layer.box) if tissue.touches(grid, tile)]
        return _seconds(layer.decode, tiles)


def network_rate(bundle):
    """Return input pixels a second in ONNX Runtime with no halo, at the faster of two shapes."""
    rates = []
    for shape in _SHAPES[bundle.card.task]:
        images = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
        _seconds(bundle.logits, [images] * THREADS)
        batches = [images] * (_PIXELS_TIMED // np.prod(shape))
        rates.append(_PIXELS_TIMED / _seconds(bundle.logits, batches))
    return max(rates)
