"""Tissue models that keep working when the scanner, focus or stain changes."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from steadyslide.api import align, check, import_model, inspect, measure, segment, teach, tissue
    from steadyslide.core.errors import SteadyslideError
    from steadyslide.data.alignment.record import Alignment
    from steadyslide.io.results.batch import Outcome

__version__ = "0.1.0"
__all__ = [
    "Alignment",
    "Outcome",
    "SteadyslideError",
    "align",
    "check",
    "import_model",
    "inspect",
    "measure",
    "segment",
    "teach",
    "tissue",
]

# These are patients' slides: no library may report on their use. Each reads this at import.
os.environ.update(
    DVC_NO_ANALYTICS="1",
    GX_ANALYTICS_ENABLED="false",
    HF_HUB_DISABLE_TELEMETRY="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    ORT_DISABLE_TELEMETRY="1",
)


def __getattr__(name: str) -> object:
    """Import the API on first use, so that `steadyslide --help` doesn't wait for it."""
    if name not in __all__:
        raise AttributeError(f"module 'steadyslide' has no attribute {name!r}")
    return getattr(
        import_module(".core.errors" if name == "SteadyslideError" else ".api", __name__), name
    )
