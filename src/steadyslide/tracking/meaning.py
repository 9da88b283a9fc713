"""Do two models' classes mean the same, whatever they are called?"""

from collections.abc import Iterator

from steadyslide.data.labels.base import UNLABELLED, code_of
from steadyslide.settings.labels import ANY_OTHER_NAME, LabelSettings, name_key


def moved_names(before: LabelSettings, now: LabelSettings) -> list[str]:
    """Return the names, values and colours that have gone over to another class."""
    order = class_order(before, now)
    return [name for name, old, new in _shared(before, now) if order[old] != new]


def class_order(before: LabelSettings, now: LabelSettings) -> list[int]:
    """Return today's number for each earlier class: by a name they share, or else by place."""
    pairs = {0: 0}
    for _, old, new in _shared(before, now):
        if old not in pairs and new not in pairs.values():
            pairs[old] = new
    numbers = range(len(before.class_names))
    free = iter([number for number in numbers if number not in pairs.values()])
    return [pairs[number] if number in pairs else next(free) for number in numbers]


def _shared(before: LabelSettings, now: LabelSettings) -> Iterator[tuple[str, int, int]]:
    """Yield each name that has a class in both, with its two class numbers."""
    old, new = before.meanings(), now.meanings()
    # "*" covers neither a mask's background, nor a class that has only been renamed.
    own = {"0", *map(name_key, [*before.targets, *now.targets])}
    for name in old | new:
        either = name if name in own else ANY_OTHER_NAME
        first, second = (code_of(known.get(name, known.get(either))) for known in (old, new))
        if UNLABELLED not in (first, second):
            yield name, first, second
