"""Weights that lie outside their graph, since an ONNX file can't exceed 2 GiB."""

import hashlib
import mmap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

WEIGHTS = "weights.bin"  # the name that graphs know them by


@dataclass(frozen=True)
class Weights:
    """Mapped into memory, so they cost none of their own, and outlive a temporary folder."""

    sha256: str
    content: NDArray[np.uint8] = field(compare=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        with path.open("rb") as file:
            is_empty = not path.stat().st_size
            content = b"" if is_empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return cls(hashlib.sha256(content).hexdigest(), np.frombuffer(content, np.uint8))
