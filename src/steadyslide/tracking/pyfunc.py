"""The registered model as MLflow loads it. MLflow runs this file, so nothing is pickled."""

from pathlib import Path
from typing import Any

import numpy as np
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

from steadyslide.inference.bundle import load_bundle, sigmoid


class TissueModel(PythonModel):  # type: ignore[misc]
    """Maps 8-bit RGB images at the model's µm/px to the target's probability in each cell."""

    _skip_type_hint_validation = True

    def load_context(self, context: Any) -> None:
        self.bundle = load_bundle(Path(context.artifacts["bundle"]))

    def predict(self, context: Any, model_input: Any, params: Any = None) -> Any:
        window = self.bundle.card.window
        _, height, width, _ = model_input.shape
        overhang = (0, 0), (0, -height % window.align), (0, -width % window.align), (0, 0)
        logits = self.bundle.logits(np.pad(model_input, overhang, "edge"))
        logits = logits[:, : -(-height // window.cell), : -(-width // window.cell)]
        return sigmoid(logits).astype(np.float32)


set_model(TissueModel())
