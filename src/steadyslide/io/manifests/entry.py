"""One slide of a batch, as a manifest row describes it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from steadyslide.io.slides.scenes import SCENE_NAME
from steadyslide.settings.labels import name_key


@dataclass(frozen=True)
class Entry:
    slide: Path
    name: str  # as the user wrote it, with forward slashes
    annotation: Path | None = None
    label: str | None = None
    patient: str | None = None
    domain: str | None = None
    split: str | None = None
    mpp: float | None = None  # in place of the file's own
    columns: dict[str, str] = field(default_factory=dict)  # the whole row, to carry along
    section: str | None = None  # with the patient, it names one piece of glass
    splits: Sequence[str] = ()  # one for each fold, once patients are assigned

    def in_fold(self, fold: int) -> "Entry":
        return replace(self, split=self.splits[fold])

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.slide, self.annotation) if path]

    @property
    def has_labels(self) -> bool:
        return bool(self.annotation or self.label)

    @property
    def patient_name(self) -> str:
        """Without a patient, the section or file stands for one, so that it stays in one split."""
        scene = SCENE_NAME.fullmatch(self.name)
        section = self.section and f"section {self.section}"
        return self.patient or section or (scene[1] if scene else self.name)

    @property
    def patient_key(self) -> str:
        return self.patient_name.casefold()

    @property
    def glass(self) -> object:
        """What the scans of one piece of glass share."""
        return (self.patient_key, name_key(self.section)) if self.section else self.slide


def by_section(entries: Sequence[Entry], references: Sequence[str] = ()) -> list[list[Entry]]:
    """Group the scans of each piece of glass, with its reference first; other rows stand alone.

    The reference is the row in one of these domains, or else the first.
    """
    sections = defaultdict[object, list[Entry]](list)
    for entry in entries:
        sections[entry.glass].append(entry)
    ranks = {name_key(domain): rank for rank, domain in enumerate(references)}
    return [
        sorted(scans, key=lambda scan: ranks.get(name_key(scan.domain or ""), len(ranks)))
        for scans in sections.values()
    ]
