"""The summary.json of `segment`. A key that is not set is not written."""

from typing import Any, Self

from pydantic import BaseModel, Field

_AREAS = ("area_mm2", "area_px")


class Amount(BaseModel, frozen=True):
    """How much there is of a class. With native pixels, what is in mm² is None."""

    area_mm2: float | None = None
    area_px: int | None = None
    count: int | None = None
    count_per_mm2: float | None = None
    object_area_um2: dict[str, float | None] | None = None  # mean and median
    object_area_px: dict[str, float | None] | None = None

    def __or__(self, other: Self) -> Self:
        return self.model_copy(update=other.model_dump(exclude_unset=True))

    @classmethod
    def from_keys(cls, keys: dict[str, Any], owner: str) -> Self:
        return cls(**keys | {area: keys.get(f"{owner}_{area}") for area in _AREAS})

    def as_keys(self, owner: str) -> dict[str, Any]:
        """At the top of a summary, an area says whose it is."""
        keys = self.model_dump(exclude_unset=True).items()
        return {f"{owner}_{key}" if key in _AREAS else key: value for key, value in keys}

    def describe(self, name: str) -> str:
        if self.count is not None:
            return f"{self.count:,} × {name}"
        area = f"{self.area_px:,} px" if self.area_mm2 is None else f"{self.area_mm2:.3f} mm²"
        return f"{area} of {name}"


class Vote(BaseModel, frozen=True):
    winner: str = Field(alias="class")
    close: bool
    lead: float
    tiles: int
    shares: dict[str, float]


class RunSettings(BaseModel, frozen=True):
    roi: str | None
    provider: str
    task: str = ""  # not in the results of 0.1.0


class SegmentSummary(BaseModel, frozen=True, extra="allow"):
    """What programs read of it."""

    target: str | None  # None with several classes
    vote: Vote | None = None
    classes: dict[str, Amount] = {}
    regions: int
    out_of_domain: str | None
    unreadable_regions: list[dict[str, int]]
    model: dict[str, Any]
    settings: RunSettings

    @property
    def tissue(self) -> Amount:
        return Amount.from_keys(self.model_extra or {}, "tissue").model_copy(update={"count": None})

    @property
    def total(self) -> Amount:
        return Amount.from_keys(self.model_extra or {}, "target")

    def amounts(self) -> dict[str, Amount]:
        return self.classes or {str(self.target): self.total}
