"""How the publishers of pathology's encoders say to load them, beyond their config.json."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any


@dataclass(frozen=True)
class Loading:
    arguments: dict[str, Any] = field(default_factory=dict)  # of timm; layers go by name
    normalisation: dict[str, tuple[float, float, float]] = field(
        default_factory=dict
    )  # mean and std
    # Where features are taken, as shares of its blocks or stages. The last ones of a model of
    # photographs describe objects, and told tissues apart less well.
    depths: tuple[float, ...] = (0.5, 0.75)


_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_OPTIMUS = {"mean": (0.707223, 0.578729, 0.703617), "std": (0.211883, 0.230117, 0.177517)}
_SWIGLU = {"mlp_layer": "SwiGLUPacked", "act_layer": "SiLU"}
_LAYER_SCALE = {"init_values": 1e-5}
_UNI2 = {
    "patch_size": 14,
    "depth": 24,
    "num_heads": 24,
    "embed_dim": 1536,
    "mlp_ratio": 2.66667 * 2,
    "no_embed_class": True,
    "reg_tokens": 8,
}

_published = partial(Loading, depths=(0.5, 1))
PUBLISHED = {
    "MahmoodLab/UNI": _published(_LAYER_SCALE, _IMAGENET),
    "MahmoodLab/UNI2-h": _published(_UNI2 | _LAYER_SCALE | _SWIGLU, _IMAGENET),
    "paige-ai/Virchow": _published(_SWIGLU, _IMAGENET),
    "paige-ai/Virchow2": _published(_SWIGLU, _IMAGENET),
    "bioptimus/H-optimus-0": _published(_LAYER_SCALE, _OPTIMUS),
    "bioptimus/H-optimus-1": _published(_LAYER_SCALE, _OPTIMUS),
    "bioptimus/H0-mini": _published(_SWIGLU, _OPTIMUS),
    "prov-gigapath/prov-gigapath": _published({}, _IMAGENET),
}


def loading_of(name: str) -> Loading:
    """Go by the last part of the name, which a downloaded folder and a lab's own copy keep."""
    known = {key.partition("/")[2].casefold(): loading for key, loading in PUBLISHED.items()}
    return known.get(name.rpartition("/")[2].casefold(), Loading())
