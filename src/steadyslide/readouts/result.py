"""The read-out of each marker, the settings of all, and a slide's stored result."""

from pkgutil import resolve_name
from typing import Any, Self

from pydantic import BaseModel, SerializeAsAny, create_model

from steadyslide.io.results.folders import Summary
from steadyslide.readouts import MARKERS, READOUTS
from steadyslide.readouts.readout import Figures, Readout
from steadyslide.settings.readouts import CommonSettings

KINDS: dict[str, type[Readout]] = {
    marker: resolve_name(f"{__package__}.{READOUTS[name]}") for marker, name in MARKERS.items()
}
_SECTIONS: dict[str, Any] = {kind.section: (kind, kind()) for kind in KINDS.values()}
MeasureSettings = create_model(
    "MeasureSettings", __base__=CommonSettings, __module__=__name__, **_SECTIONS
)


class Result(BaseModel):
    """What `measure` puts in summary.json, where the figures stand beside the other keys."""

    marker: str
    figures: SerializeAsAny[Figures]
    warnings: list[str]
    out_of_domain: str | None
    unreadable_regions: list[dict[str, int]]
    slide_mpp: dict[str, float]
    epithelium: dict[str, Any]
    settings: dict[str, Any]

    @classmethod
    def from_summary(cls, summary: Summary) -> Self:
        return cls(**summary, figures=KINDS[summary["marker"]].figures(**summary))

    def summary(self) -> Summary:
        rest = self.model_dump()
        return {"marker": self.marker, **rest.pop("figures"), **rest}

    @property
    def marker_name(self) -> str:
        return MARKERS[self.marker]

    def text(self) -> str:
        warnings = [f"Warning: {warning}" for warning in self.warnings]
        return "\n  ".join(self.figures.lines(self.marker_name) + warnings)
