"""What the names, values and colours in annotations mean."""

import unicodedata
from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from steadyslide.settings.base import Settings

Names = list[str | int]
Meaning = Literal["target", "other", "unlabelled", "reviewed", "ignore"]
ANY_OTHER_NAME = "*"


def name_key(name: str | int) -> str:
    """Return a name without its differences of case, spacing and accent encoding."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


class LabelSettings(Settings):
    """Entries are class names (any case), mask values, colours such as "#ff0000", or "*"."""

    name: str = Field(
        default="epithelium", min_length=1, description="The target's name in results."
    )
    target: Names = Field(default=[], description="What else means the target, besides its name.")
    other: Names = Field(default=[], description="What is known not to be the target.")
    unlabelled: Names = Field(default=[], description="What loss and metrics leave out.")
    reviewed: Names = Field(
        default=[],
        description="Outlines of the reviewed region; the rest of that slide is unlabelled.",
    )
    ignore: Names = Field(default=[], description="Shapes to read as if they weren't there.")

    def meanings(self) -> dict[str, Meaning]:
        """Return the meaning of each known name, by its `name_key`."""
        known: dict[str, Meaning] = {name_key(self.name): "target"}
        for meaning in get_args(Meaning):
            for name in getattr(self, meaning):
                first = known.setdefault(name_key(name), meaning)
                if first != meaning:
                    raise ValueError(f"{name!r} means both {first} and {meaning}; keep one.")
        known.setdefault("other", "other")
        return known

    @model_validator(mode="after")
    def _require_one_meaning_each(self) -> Self:
        self.meanings()
        return self
