"""The section `labels`, from the names that a cohort uses."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from steadyslide.data.splits.assignment import SPLITS
from steadyslide.pipeline.drafting.names import role_of
from steadyslide.pipeline.drafting.survey import Sighting
from steadyslide.settings.labels import ANY_OTHER_NAME, MAX_CLASSES, UNCLASSIFIED, name_key

_ONE_TARGET = "target"
_MARKED_IN_BINARY = {"1", "255", "#ffffff"}
_MOST_NUMBERED_CLASSES = 8


@dataclass
class Classes:
    """Each class is a group of names, as they are written in the files."""

    targets: dict[str, list[str]] = field(default_factory=dict)
    roles: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    rare: list[str] = field(default_factory=list)  # on too few patients to be in every split

    @property
    def are_numbered(self) -> bool:
        return [ANY_OTHER_NAME] in self.targets.values()

    def as_labels(self) -> dict[str, Any]:
        listed = {title: [n for n in names if n != title] for title, names in self.targets.items()}
        labels: dict[str, Any] = {"classes": listed}
        if len(listed) == 1:
            ((title, names),) = listed.items()
            labels = {"name": title, "target": names}
        return labels | {role: names for role, names in self.roles.items() if names}


def find_classes(sightings: Sequence[Sighting], are_points: bool) -> Classes:
    spellings, patients = defaultdict[str, Counter[str]](Counter), defaultdict(set)
    for one in sightings:
        for name, count in one.names.items():
            spellings[name_key(name)][name] += count
            patients[name_key(name)].add(one.entry.patient_key)
    names = {key: spellings[key].most_common(1)[0][0] for key in sorted(spellings) if key}
    pointed = {name_key(name) for one in sightings for name in one.names.keys() - one.regions}
    found, targets = Classes(), list[str]()
    for key, name in names.items():
        # Where objects are points, an outline says where they were looked for.
        role = role_of(name) or ("reviewed" if are_points and key not in pointed else None)
        (found.roles[role] if role else targets).append(name)
    if _are_numbered(targets, sightings):
        found.targets = {"object": [ANY_OTHER_NAME]}
    elif set(targets) <= _MARKED_IN_BINARY and all(len(one.names) < 2 for one in sightings):
        found.targets = {_ONE_TARGET: targets}
    else:
        if "#ffffff" in targets:  # the paper that a mask of colours is painted on
            found.roles["other"].append(targets.pop(targets.index("#ffffff")))
        common = [name for name in targets if len(patients[name_key(name)]) >= len(SPLITS)]
        found.rare = [name for name in targets if name not in common] if common else []
        found.roles["unlabelled"] += found.rare
        found.targets = {_title(name): [name] for name in common or targets} or {_ONE_TARGET: []}
    if "" in spellings and len(found.targets) > 1:
        found.roles["ignore"].append(UNCLASSIFIED)
    return found


def _title(name: str) -> str:
    return f"class {name.removeprefix('#')}" if name.isdecimal() or name[0] == "#" else name


def _are_numbered(names: Sequence[str], sightings: Sequence[Sighting]) -> bool:
    """Objects are numbered from 1 in each file; a class that a file lacks leaves a gap."""
    numbers = [name for name in names if name[-1].isdigit() or name[0] == "#"]
    if len(numbers) <= _MOST_NUMBERED_CLASSES or any(one.entry.label for one in sightings):
        return False
    counted = [set(one.names) == {str(n + 1) for n in range(len(one.names))} for one in sightings]
    sizes = {len(one.names) for one in sightings}
    return len(numbers) > MAX_CLASSES or (sum(counted) >= 0.8 * len(counted) and len(sizes) > 1)
