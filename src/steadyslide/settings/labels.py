"""What the names, values and colours in annotations mean."""

import unicodedata
from functools import lru_cache
from typing import Literal

from pydantic import Field

from steadyslide.settings.base import Settings

Names = list[str | int]
# A number stands for a target class, counted from 1.
Meaning = int | Literal["other", "unlabelled", "reviewed", "ignore"]
ANY_OTHER_NAME = "*"
UNCLASSIFIED = "unclassified"  # stands for the shapes that have no class
MAX_CLASSES = 32


@lru_cache(maxsize=4096)
def name_key(name: str | int) -> str:
    """Return a name without its differences of case, spacing and accent encoding."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


class LabelSettings(Settings):
    """Entries are class names (any case), mask values, colours such as "#ff0000", or "*"."""

    name: str = Field(default="epithelium", min_length=1)
    target: Names = []
    classes: dict[str, Names] = Field(default={}, max_length=MAX_CLASSES)
    other: Names = []
    unlabelled: Names = []
    reviewed: Names = []
    ignore: Names = []
    sparse: bool = False

    @property
    def targets(self) -> dict[str, Names]:
        return self.classes or {self.name: self.target}

    @property
    def class_names(self) -> list[str]:
        """By class number: 0 is whatever is no target."""
        return ["other", *self.targets]

    def meanings(self) -> dict[str, Meaning]:
        """Return the meaning of each known name, by its `name_key`."""
        targets = enumerate(self.targets.items(), 1)
        listed: dict[Meaning, Names] = {n: [name, *others] for n, (name, others) in targets}
        for meaning in ("other", "unlabelled", "reviewed", "ignore"):
            listed[meaning] = getattr(self, meaning)
        known: dict[str, Meaning] = {}
        for sense, names in listed.items():
            for name in names:
                first = known.setdefault(name_key(name), sense)
                if first != sense:
                    both = " and ".join(map(self._called, (first, sense)))
                    raise ValueError(f"{name!r} means both {both}; keep one.")
        known.setdefault("other", "other")
        return known

    def _called(self, meaning: Meaning) -> str:
        if isinstance(meaning, str):
            return meaning
        return self.class_names[meaning] if self.classes else "target"

    def model_post_init(self, _: object) -> None:
        if self.classes and self.target:
            raise ValueError("target is not used beside classes; list its names under a class")
        if self.classes and "other" in map(name_key, self.classes):
            raise ValueError("the class `other` is always there; list its names under labels.other")
        if "other" in map(name_key, self.unlabelled):
            raise ValueError(
                "`other` can't be unlabelled; to leave out the tissue that is not marked, "
                "set labels.sparse: true"
            )
        self.meanings()
