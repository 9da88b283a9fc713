"""The tiles of one slide on disk: raw pixels, raw labels and an index."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from steadyslide.core.geometry import Pixels

PIXELS = "pixels.bin"
LABELS = "labels.bin"
INDEX = "index.npy"

# One row for each planned tile.
TILE = np.dtype(
    [
        ("column", "i4"),
        ("row", "i4"),
        ("x", "i4"),  # in level-0 pixels
        ("y", "i4"),
        ("width", "i4"),  # of the part that lies on the slide
        ("height", "i4"),
        ("label", "u1"),
        ("target_px", "i4"),
        ("target_on_tissue_px", "i4"),
        ("reason", "S20"),  # why it was rejected; empty if it is kept
        ("position", "i4"),  # among the kept ones, or -1
    ]
)
Index = np.recarray[Any, Any]


@dataclass(frozen=True)
class TileStore:
    """The kept tiles of several slides. Pixels stay on disk until asked for."""

    folders: Sequence[Path]
    size: int
    index: Index
    shards: Any  # for each tile, its place in `folders`

    @classmethod
    def open(cls, folders: Sequence[Path], size: int) -> "TileStore":
        indexes = (np.load(folder / INDEX) for folder in folders)
        kept = [index[index["position"] >= 0] for index in indexes]
        shards = np.repeat(np.arange(len(kept)), [len(index) for index in kept])
        return cls(folders, size, np.concatenate(kept).view(np.recarray), shards)

    def pixels(self, shard: int, position: int) -> Pixels:
        return self._read(self.folders[shard] / PIXELS, position, (self.size, self.size, 3))

    def labels(self, shard: int, position: int) -> Pixels:
        return self._read(self.folders[shard] / LABELS, position, (self.size, self.size))

    @staticmethod
    def _read(path: Path, position: int, shape: tuple[int, ...]) -> Pixels:
        # Not memory-mapped: mapped pages would count against the process.
        tile = np.empty(shape, np.uint8)
        with path.open("rb", buffering=0) as file:
            file.seek(int(position) * tile.size)
            if file.readinto(tile.data) != tile.size:
                raise OSError(f"{path} is cut short. Run `dvc checkout --force` to restore it.")
        return tile
