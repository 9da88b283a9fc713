"""A frozen encoder."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock
from typing import Any

import onnx

from steadyslide.core.files import digest
from steadyslide.core.geometry import Floats, Pixels
from steadyslide.models.bundle import new_session, run_in_batches
from steadyslide.models.weights import Weights

SIDE = 224  # of the images that every encoder takes
_OPENING = Lock()  # a session can hold gigabytes, so threads must not each open one


@dataclass(frozen=True, eq=False)
class Encoder:
    """Its graph has one input, `rgb`, and one output, and holds all its preprocessing."""

    name: str
    graph: bytes = field(repr=False)
    weights: Weights | None = None

    @cached_property
    def digest(self) -> str:
        """A key for stored features."""
        return digest(hashlib.sha256(self.graph).hexdigest(), self.weights and self.weights.sha256)

    @cached_property
    def output(self) -> str:
        return str(onnx.load_from_string(self.graph).graph.output[0].name)

    @cached_property
    def _session(self) -> Any:
        return new_session(self.graph, self.weights)

    def features(self, images: Pixels) -> Floats:
        """Map RGB (n, SIDE, SIDE, 3) to (n, rows, columns, channels), evenly over each image."""
        with _OPENING:
            session = self._session
        return run_in_batches(session, images)
