"""The tiles of one slide on disk: raw pixels, raw labels and an index."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from steadyslide.geometry import Pixels

PIXELS = "pixels.bin"
LABELS = "labels.bin"
INDEX = "index.parquet"


@dataclass(frozen=True)
class TileStore:
    """The kept tiles of several slides. Pixels stay on disk until asked for."""

    folders: Sequence[Path]
    size: int
    index: pd.DataFrame  # the slides' own indexes, with `shard` pointing into `folders`

    @classmethod
    def open(cls, folders: Sequence[Path], size: int) -> "TileStore":
        columns = ["column", "row", "position", "label", "width", "height"]
        indexes = [
            pd.read_parquet(folder / INDEX, columns=columns).assign(shard=number)
            for number, folder in enumerate(folders)
        ]
        index = pd.concat(indexes, ignore_index=True)
        return cls(folders, size, index[index.position >= 0].reset_index(drop=True))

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
