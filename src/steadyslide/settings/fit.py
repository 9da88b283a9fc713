"""Which networks, patches and samplers fit which task."""

from steadyslide.settings.data import Task, TileSettings
from steadyslide.settings.sampling import TILE_POOLS
from steadyslide.settings.training import TrainSettings

ALEXNET_WINDOW = 32
NORM_STRIDE = 16
_MAX_ZOOM = 8


def misfit(task: Task, tile: TileSettings, train: TrainSettings) -> str | None:
    """Return why this network can't be trained on these tiles, if it can't."""
    side = train.patch or tile.size
    if train.network == "alexnet" and side != ALEXNET_WINDOW:
        return f"alexnet needs patch: {ALEXNET_WINDOW}"
    if train.network == "compact" and train.local_norm and side % NORM_STRIDE:
        return f"local_norm needs a patch or tile.size that is a multiple of {NORM_STRIDE}"
    return _tile_misfit(tile, train, side) if task == "tiles" else _dense_misfit(tile, train, side)


def _tile_misfit(tile: TileSettings, train: TrainSettings, side: int) -> str | None:
    if train.network.startswith("inception") and side < 80:
        return f"{train.network} needs a patch or tile.size of at least 80"
    if side > tile.size and train.view != "resize":
        return "a patch larger than tile.size needs view: resize"
    if train.mpp:
        return "task tiles has no mpp of its own; use tile.mpp, or patch with view: resize"
    if any(sampler.pool not in TILE_POOLS for sampler in train.samplers) or train.drop_white:
        return f"task tiles has no drop_white, and only the pools {', '.join(TILE_POOLS)}"
    return None


def _dense_misfit(tile: TileSettings, train: TrainSettings, side: int) -> str | None:
    if train.network not in ("compact", "resnet18", "alexnet") or train.turns == "minority":
        return "pixels and points need network compact, resnet18 or alexnet, and no minority turns"
    if train.mpp and not (tile.mpp and 1 / _MAX_ZOOM <= train.mpp / tile.mpp <= _MAX_ZOOM):
        return f"mpp needs a tile.mpp within a factor of {_MAX_ZOOM}"
    if train.network == "alexnet":
        return None if train.cell in (2, 4) else "alexnet needs a cell of 2 or 4"
    if side % train.coarsest:
        return f"patch or tile.size must be a multiple of coarsest, {train.coarsest}"
    return "cell can be half of coarsest at most" if 2 * train.cell > train.coarsest else None
