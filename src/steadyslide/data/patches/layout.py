"""How a run's network lies on the tiles."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    targets: int  # classes besides `other`; the network has one logit for each
    mpp: float  # of the network's input; 1 for native pixels
    zoom: float  # tile pixels along one of the network's
    side: int  # of the network's input in training
    cell: int  # input pixels along one output value
    align: int  # an input, less its margins, is a multiple of this
    margin: int = 0  # context on each side, for which the network gives no output
    halo: int = 0  # how far the receptive field reaches beyond that
    block: int = 1536  # how much of a slide to predict at once

    def side_covering(self, tile_pixels: int) -> int:
        """Return the input whose output spans about so many of a tile's pixels."""
        return max(round(tile_pixels / self.zoom / self.align), 1) * self.align + 2 * self.margin
