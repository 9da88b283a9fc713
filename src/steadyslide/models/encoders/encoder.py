"""A frozen encoder."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from steadyslide.core.geometry import Floats, Pixels
from steadyslide.models.bundle import new_session, run_in_batches


@dataclass(frozen=True, eq=False)
class Encoder:
    name: str
    graph: bytes

    @cached_property
    def _session(self) -> Any:
        return new_session(self.graph)

    def features(self, images: Pixels) -> Floats:
        """Map RGB (n, size, size, 3) to (n, rows, columns, channels), evenly over each image."""
        return run_in_batches(self._session, images)
