"""What a GeoJSON feature's properties say, as QuPath and the Digital Slide Archive write them."""

import math
import re
from typing import Any, NamedTuple, Self

from steadyslide.io.annotations.shapes import tidy

# QuPath's, the Digital Slide Archive's two, and those of converters.
_CLASS_KEYS = "classification", "label", "group", "class", "class_name", "className", "category"
_CSS_COLOUR = re.compile(r"rgba?\((\d+), *(\d+), *(\d+).*|#([0-9a-fA-F]{6})")


class Properties(NamedTuple):
    kind: str
    name: str | None
    own_name: str | None
    aliases: tuple[str, ...]
    colour: str | None
    is_ellipse: bool  # which the Digital Slide Archive gives as the rectangle around it

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        classes = next(filter(None, (_class_chain(given.get(key)) for key in _CLASS_KEYS)), [])
        parents = [": ".join(classes[:end]) for end in range(len(classes) - 1, 0, -1)]
        kind = str(given.get("objectType") or given.get("object_type")).lower().replace("_", "")
        return cls(
            kind.removeprefix("path").removesuffix("object"),
            ": ".join(classes) or None,
            own_name := _text(given.get("name")),
            tuple(filter(None, [*parents, own_name])),
            _colour(mapping(given.get("classification"))) or _colour(given),
            given.get("type") in ("circle", "ellipse"),
        )


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str | None:
    """Return a name as text that can be printed: JSON can spell half a character."""
    is_name = isinstance(value, str | int | float)
    return tidy(str(value).encode(errors="replace").decode()) if is_name else None


def _class_chain(classification: Any) -> list[str]:
    """Return a class's names from its root down: "Tumor: Positive" has two."""
    if isinstance(classification, list):
        return [name for part in classification for name in _class_chain(part)]
    if isinstance(classification, dict):
        own = next(filter(None, map(classification.get, ("names", "name", "value"))), None)
        return _class_chain(classification.get("parentClass")) + _class_chain(own)
    return [name for name in (_text(classification) or "").split(": ", 16) if name]


def _colour(owner: dict[str, Any]) -> str | None:
    given = owner.get("color", owner.get("colorRGB"))
    if css := _CSS_COLOUR.fullmatch(str(owner.get("lineColor"))):
        given = int(css[4], 16) if css[4] else list(css.groups()[:3])
    numbers = map(_number, given if isinstance(given, list) else [given])
    match [int(number) for number in numbers if math.isfinite(number)]:
        case [packed]:
            return f"#{packed & 0xFFFFFF:06x}"
        case [red, green, blue, *_]:
            return "#" + bytes(value & 0xFF for value in (red, green, blue)).hex()
    return None


def measurements(given: Any) -> dict[str, float]:
    if isinstance(given, list):
        given = {str(entry.get("name")): entry.get("value") for entry in map(mapping, given)}
    return {name: _number(value) for name, value in mapping(given).items()}


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan
