"""A network gives one logit for each target class, against `other`, on its last axis."""

from typing import Any

import numpy as np

from steadyslide.core.geometry import Floats


def sigmoid(logits: Any) -> Any:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-logits))


def logit(probability: Any) -> Any:
    with np.errstate(divide="ignore"):
        return np.log(probability) - np.log1p(-probability)


def any_target(logits: Floats) -> Floats:
    """Return the logit of there being a target, of whichever class."""
    return logits[..., 0] if logits.shape[-1] == 1 else np.logaddexp.reduce(logits, -1)


def probabilities(logits: Floats) -> Floats:
    """Return each target class's probability; what they lack of 1 is `other`'s."""
    if logits.shape[-1] == 1:
        return np.asarray(sigmoid(logits))
    return np.asarray(np.exp(logits - np.logaddexp(any_target(logits), 0)[..., None]))
