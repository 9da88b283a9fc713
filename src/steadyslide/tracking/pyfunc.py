"""The registered model as MLflow loads it. MLflow runs this file, so nothing is pickled."""

from pathlib import Path
from typing import Any

import numpy as np
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

from steadyslide.core.logits import probabilities
from steadyslide.models.bundle import load_bundle


class TissueModel(PythonModel):  # type: ignore[misc]
    """Maps 8-bit RGB images at the model's µm/px to each target's probability in each cell."""

    _skip_type_hint_validation = True

    def load_context(self, context: Any) -> None:
        self.bundle = load_bundle(Path(context.artifacts["bundle"]))

    def predict(self, context: Any, model_input: np.ndarray, params: Any = None) -> Any:
        window = self.bundle.card.window
        _, height, width, _ = model_input.shape
        rim = [(window.margin, window.margin + -side % window.align) for side in (height, width)]
        logits = self.bundle.logits(np.pad(model_input, [(0, 0), *rim, (0, 0)], "symmetric"))
        logits = logits[:, : -(-height // window.cell), : -(-width // window.cell)]
        each = probabilities(logits).astype(np.float32)
        return each[..., 0] if each.shape[-1] == 1 else each


set_model(TissueModel())
