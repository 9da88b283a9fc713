"""Taking out of a recipe what describes its public data, for a folder that has no manifest."""

from collections.abc import Sequence
from pathlib import Path

from ruamel.yaml import YAML

from steadyslide.core.files import write_yaml
from steadyslide.io.annotations.masks import RasterMask
from steadyslide.io.annotations.reading import MASK, annotation_format

_MASKS_LOOKED_AT = 20
_LISTS = ("target", "other", "unlabelled")


def adapt_recipe(path: Path, annotations: Sequence[Path]) -> list[str]:
    """Change params.yaml, keeping its comments, and return what was changed."""
    params = YAML().load(path)
    evaluate, gate, labels = params["evaluate"], params["gate"], params["labels"]
    changes = []
    if evaluate.get("stress_domains") or gate["floors"].keys() != {"*"}:
        evaluate["stress_domains"], gate["floors"] = None, {"*": min(gate["floors"].values())}
        changes.append("every test domain is gated and simulated from")
    has_values = any(isinstance(name, int) for key in _LISTS for name in labels.get(key, ()))
    if has_values and _are_two_valued(annotations[:_MASKS_LOOKED_AT]):
        labels.update({key: [] for key in _LISTS})
        changes.append(f"the masks have two values, so 0 is other and the rest is {labels['name']}")
    if changes:
        write_yaml(path, params)
    return changes


def _are_two_valued(annotations: Sequence[Path]) -> bool:
    masks = [RasterMask(path) for path in annotations if annotation_format(path) == MASK]
    values = {mask.names(value)[-1] for mask in masks for value in mask.counts}
    return values in ({"0", "1"}, {"0", "255"})
