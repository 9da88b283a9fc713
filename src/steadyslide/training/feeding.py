"""What each step is given: patches, their second copies, and the weight of the stability term."""

from typing import Any

import keras
import numpy as np

from steadyslide.data.patches.batches import Batches
from steadyslide.data.patches.real_scans import RealScans
from steadyslide.settings.training import RunSettings, TrainSettings
from steadyslide.training.distortions import Distorter
from steadyslide.training.loss import per_image_of_batch


class Feed(keras.utils.PyDataset):  # type: ignore[misc]
    """Looked up by step, so that it doesn't matter how often Keras peeks at it."""

    num_batches = None

    def __init__(
        self,
        batches: Batches,
        scans: RealScans,
        distorter: Distorter,
        settings: TrainSettings,
        seed: int,
        steps: range,
    ) -> None:
        super().__init__()
        self._batches, self._scans, self._distorter = batches, scans, distorter
        self._seed, self._first = seed, steps.start
        self._warmup = max(settings.alpha_warmup * steps.stop, 1)
        run: RunSettings = distorter.run
        has_pairs = scans.has_pairs and run.alpha > 0
        self._pairs = round(settings.batch_size * settings.pair_share * has_pairs)
        takes_colours = run.distortion == "stain" and run.only in (None, "colour")
        self._recoloured = settings.recoloured_share * (scans.has_colours and takes_colours)

    def __getitem__(self, index: int) -> tuple[dict[str, Any], Any]:
        run, step = self._distorter.run, self._first + index
        rgb, targets = self._batches.at(step)
        inputs, rng = {"rgb": rgb}, np.random.default_rng([self._seed, 2, step])
        if run.kind != "plain":
            inputs = self._distorter.draw(rng, len(rgb) + self._pairs) | self._real(rng, rgb)
            targets = np.pad(targets, [(0, self._pairs), (0, 0), (0, 0), (0, 0)])
        alpha = run.alpha * min((step + 1) / self._warmup, 1)
        inputs["alpha"] = np.full(len(targets), alpha, np.float32)
        return inputs, per_image_of_batch(targets)

    def _real(self, rng: np.random.Generator, rgb: Any) -> dict[str, Any]:
        """Pairs are rows of the batch, so that it can be shared among devices."""
        if not (self._pairs or self._recoloured):
            return {"rgb": rgb}
        chosen = rng.random(len(rgb)) < self._recoloured
        rows = [
            [patch, self._scans.recoloured(rng, patch) if is_chosen else patch]
            for patch, is_chosen in zip(rgb, chosen, strict=True)
        ]
        first, second = np.stack(rows + [self._scans.pair(rng) for _ in range(self._pairs)], 1)
        is_pair = np.arange(len(first)) >= len(rgb)
        inputs = {"rgb": first, "real": second, "is_real": is_pair | np.resize(chosen, len(first))}
        return inputs | ({"is_pair": is_pair.astype(np.float32)} if self._pairs else {})
