"""The loss of Stability Training, for every task: BCE(y, q) + α·KL(q‖q′)."""

from typing import Any

import keras
import numpy as np
from keras import ops

from steadyslide.core.geometry import Floats
from steadyslide.settings.training import RunSettings
from steadyslide.training.distortions import Distorter

Tensor = Any


def per_image_of_batch(targets: Floats) -> Floats:
    """Scale targets so that `cross_entropy` is the mean over all that the batch has labelled.

    Done before the batch is shared among devices, whose parts may hold unequal amounts.
    """
    return targets * np.float32(len(targets) / max(float(targets.sum()), 1e-6))


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the cross-entropy, summed over each image's cells and averaged over images.

    The last axis of `targets` holds each cell's share of `other` and of each target class;
    an unlabelled cell has none.
    """
    return -ops.mean(ops.sum(targets * _log_probabilities(logits), (1, 2, 3)))


def divergence(logits: Tensor, distorted_logits: Tensor) -> Tensor:
    """Return the mean of KL(q‖q′), summed over all classes."""
    log_q = _log_probabilities(logits)
    return ops.mean(ops.sum(ops.exp(log_q) * (log_q - _log_probabilities(distorted_logits)), -1))


def _log_probabilities(logits: Tensor) -> Tensor:
    if logits.shape[-1] == 1:  # the same, in a fraction of the time
        return -ops.softplus(logits * np.array([1, -1], np.float32))
    return ops.log_softmax(ops.concatenate([ops.zeros_like(logits[..., :1]), logits], -1))


class StabilityModel(keras.Model):  # type: ignore[misc]
    """Shows a network each batch and its distorted copy, as one run's settings ask."""

    def __init__(
        self, network: keras.Model, run: RunSettings, distorter: Distorter, l2: float = 0
    ) -> None:
        super().__init__(dtype="float32")
        self.network = network
        self.run = run
        self.l2 = l2
        self.distorter = distorter
        strategy = getattr(self, "distribute_strategy", None)  # TensorFlow's backend only
        self.replicas: int = strategy.num_replicas_in_sync if strategy else 1
        self.built = True

    def call(self, batch: dict[str, Tensor], training: bool = False) -> dict[str, Tensor]:
        copies = {}
        rgb = ops.cast(batch["rgb"], "float32")
        if self.run.alpha > 0 or self.run.supervise != "distorted":
            copies["clean"] = rgb
        if self.run.kind != "plain":
            copies["distorted"] = self.distorter.apply(rgb, batch)
        # One pass, so that batch norm treats both copies as it will at inference.
        logits = self.network(ops.concatenate(list(copies.values())), training=training)
        return dict(zip(copies, ops.split(logits, len(copies)), strict=True))

    def compute_loss(
        self,
        x: dict[str, Tensor],
        y: Tensor,
        y_pred: dict[str, Tensor],
        sample_weight: None = None,
        training: bool = True,
    ) -> Tensor:
        supervised = list(y_pred) if self.run.supervise == "both" else [self.run.supervise]
        loss = sum(cross_entropy(y_pred[copy], y) for copy in supervised) / len(supervised)
        if self.run.alpha > 0:
            loss += ops.mean(x["alpha"]) * divergence(y_pred["clean"], y_pred["distorted"])
        if self.l2:
            loss += (
                self.l2 / 2 * sum(ops.sum(ops.square(w)) for w in self.network.trainable_weights)
            )
        return loss / self.replicas  # their gradients are summed
