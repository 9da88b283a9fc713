"""The loss of Stability Training, for every task: BCE(y, q) + α·KL(q‖q′), and real pairs."""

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


def feature_distance(first: Tensor, second: Tensor, rows: Tensor) -> Tensor:
    """Return the squared distance between two scans' features over their variance, in `rows`.

    Fading features gain nothing, so a network can't agree with itself by finding nothing.
    """
    first, second = ops.cast(first, "float32"), ops.cast(second, "float32")
    weights = rows[:, None] / ops.maximum(ops.sum(rows), 1)

    def mean(values: Tensor) -> Tensor:
        return ops.sum(weights * ops.mean(values, (1, 2)), 0)

    variance = mean(first * first + second * second) / 2 - ops.square(mean(first + second) / 2)
    return ops.sum(mean(ops.square(first - second))) / (ops.sum(variance) + 1e-6)


def _log_probabilities(logits: Tensor) -> Tensor:
    if logits.shape[-1] == 1:  # the same, in a fraction of the time
        return -ops.softplus(logits * np.array([1, -1], np.float32))
    return ops.log_softmax(ops.concatenate([ops.zeros_like(logits[..., :1]), logits], -1))


class StabilityModel(keras.Model):  # type: ignore[misc]
    """Shows a network each batch and its distorted copy, as one run's settings ask."""

    def __init__(
        self,
        network: keras.Model,
        run: RunSettings,
        distorter: Distorter,
        l2: float = 0,
        pair_weight: float = 0,
    ) -> None:
        super().__init__(dtype="float32")
        self.network = network
        self.run = run
        self.l2 = l2
        self.pair_weight = pair_weight
        kinds = keras.layers.ReLU, keras.layers.GlobalAveragePooling2D
        features = [layer.output for layer in network.layers if isinstance(layer, kinds)]
        # Every other one, from the last: neighbours say much the same.
        self._with_features = keras.Model(network.input, [network.output, *features[:0:-2]])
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
        if "real" in batch:
            is_real, real = (
                batch["is_real"][:, None, None, None],
                ops.cast(batch["real"], "float32"),
            )
            copies["distorted"] = ops.where(is_real, real, copies["distorted"])
        # One pass, so that batch norm treats both copies as it will at inference.
        images = ops.concatenate(list(copies.values()))
        logits, *features = keras.tree.flatten(self._with_features(images, training=training))
        outputs = dict(zip(copies, ops.split(logits, len(copies)), strict=True))
        if "is_pair" in batch and features:
            halves = (ops.split(one, 2) for one in features)
            distances = [feature_distance(a, b, batch["is_pair"]) for a, b in halves]
            # Each device's part counts by how many of the pairs it has.
            outputs["features"] = ops.mean(batch["is_pair"]) * sum(distances) / len(distances)
        return outputs

    def compute_loss(
        self,
        x: dict[str, Tensor],
        y: Tensor,
        y_pred: dict[str, Tensor],
        sample_weight: None = None,
        training: bool = True,
    ) -> Tensor:
        supervised = (
            ["clean", "distorted"] if self.run.supervise == "both" else [self.run.supervise]
        )
        loss = sum(cross_entropy(y_pred[copy], y) for copy in supervised) / len(supervised)
        if self.run.alpha > 0:
            stability = divergence(y_pred["clean"], y_pred["distorted"])
            stability += self.pair_weight * y_pred.get("features", 0)
            loss += ops.mean(x["alpha"]) * stability
        if self.l2:
            loss += (
                self.l2 / 2 * sum(ops.sum(ops.square(w)) for w in self.network.trainable_weights)
            )
        return loss / self.replicas  # their gradients are summed
