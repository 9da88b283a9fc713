"""What a benchmark slide shows: ovals of repeated real tissue, on glass."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image

from benchmarks.speed.processes import ROOT
from steadyslide.core.geometry import Box

DATA = ROOT.parent / "shared/data/epithelium"
MPP = 0.5
PERIOD = 4096
CELL = 256  # tissue starts and ends on multiples of this, so that few pieces are distinct

# Centre and radii as shares of the slide's sides.
OVALS = {
    "dense": [(0.5, 0.5, 0.47, 0.44)],
    "sparse": [(0.24, 0.3, 0.1, 0.2), (0.68, 0.22, 0.2, 0.07), (0.66, 0.72, 0.13, 0.11)],
}


@cache
def _repeats(first_image, factor):
    """Return one period of tissue, and of glass with a camera's noise."""
    if factor > 1:
        return [np.asarray(Image.fromarray(x).reduce(factor)) for x in _repeats(first_image, 1)]
    images = sorted(DATA.glob("images/vgh*"))[first_image:]
    tissue = Image.new("RGB", (PERIOD, PERIOD))
    for (row, column), path in zip(np.ndindex(6, 4), images[:24], strict=True):
        tissue.paste(Image.open(path), (column * 1024, row * 683))
    glass = np.random.default_rng(0).normal(243, 1.5, (CELL, CELL, 3)).astype(np.uint8)
    return np.asarray(tissue), np.tile(glass, (PERIOD // CELL, PERIOD // CELL, 1))


@dataclass(frozen=True)
class Picture:
    width: int
    height: int
    layout: str
    first_image: int = 0

    def components(self, factor, width, height, encode):
        """Yield each row of a level's encoded pieces. A piece that repeats is encoded once."""
        cell, period, encoded = CELL // factor, PERIOD // factor, {}
        cover = self._cover()
        for y in range(0, self.height // factor, height):
            row = []
            for x in range(0, self.width // factor, width):
                cells = cover[y // cell :, x // cell :][: height // cell, : width // cell]
                box = Box(x % period, y % period, width, height)
                key = box, cells.tobytes()
                if key not in encoded:
                    at = box.within(Box(0, 0, period, period))
                    tissue, glass = _repeats(self.first_image, factor)
                    inside = cells.repeat(cell, 0).repeat(cell, 1)[..., None]
                    encoded[key] = encode(np.where(inside, tissue[at], glass[at]))
                row.append(encoded[key])
            yield row

    def _cover(self):
        """Return which cells are tissue, with a margin for pieces that overhang the slide."""
        y, x = (np.mgrid[: self.height + PERIOD : CELL, : self.width + PERIOD : CELL]) + CELL / 2
        x, y = x / self.width, y / self.height
        ovals = [np.hypot((x - u) / a, (y - v) / b) < 1 for u, v, a, b in OVALS[self.layout]]
        return np.any(ovals, axis=0)
