"""One slide of a batch, as a manifest row describes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from steadyslide.io.slides.scenes import SCENE_NAME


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
        """Without a patient, the file stands for one, so that its scenes share a split."""
        scene = SCENE_NAME.fullmatch(self.name)
        return self.patient or (scene[1] if scene else self.name)

    @property
    def patient_key(self) -> str:
        return self.patient_name.casefold()
