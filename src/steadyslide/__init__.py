"""Tissue models that keep working when the scanner, focus or stain changes."""

import os

__version__ = "0.1.0"

# These are patients' slides: no library may report on their use. Each reads this at import.
os.environ.update(
    DVC_NO_ANALYTICS="1",
    GX_ANALYTICS_ENABLED="false",
    MLFLOW_DISABLE_TELEMETRY="true",
    ORT_DISABLE_TELEMETRY="1",
)
