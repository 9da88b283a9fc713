"""How a run's network lies on the tiles."""

from dataclasses import dataclass

from steadyslide.settings.data import Task
from steadyslide.settings.fit import ALEXNET_WINDOW, NORM_STRIDE
from steadyslide.settings.training import TrainSettings


@dataclass(frozen=True)
class Layout:
    task: Task
    targets: int  # classes besides `other`; the network has one logit for each
    mpp: float  # of the network's input; 1 for native pixels
    zoom: float  # tile pixels along one of the network's
    side: int  # of the network's input in training
    cell: int  # input pixels along one output value
    align: int  # an input, less its margins, is a multiple of this
    margin: int  # context on each side, for which the network gives no output

    @classmethod
    def of(
        cls, task: Task, size: int, settings: TrainSettings, mpp: float = 1, targets: int = 1
    ) -> "Layout":
        """`size` and `mpp` are those of the tiles."""
        if task == "tiles":
            # Cropping and resizing happen inside the network, so that the bundle does them too.
            side = settings.patch or size if settings.view == "split" else size
            return cls(task, targets, mpp, 1, side, side, side, 0)
        own, side, cell = settings.mpp or mpp, settings.patch or size, settings.cell
        if settings.network == "alexnet":
            return cls(
                task, targets, own, own / mpp, side, cell, cell, (ALEXNET_WINDOW - cell) // 2
            )
        has_norm = settings.network == "compact" and settings.local_norm
        align = max(settings.coarsest, NORM_STRIDE * has_norm)
        return cls(task, targets, own, own / mpp, side, cell, align, 0)

    def side_covering(self, tile_pixels: int) -> int:
        """Return the input whose output spans about so many of a tile's pixels."""
        return max(round(tile_pixels / self.zoom / self.align), 1) * self.align + 2 * self.margin
