"""What `check` can be told, and the bounds of its verdicts, which the gate shares."""

from typing import Self

from pydantic import NonNegativeFloat, model_validator

from steadyslide.settings.base import Settings, Share
from steadyslide.settings.labels import LabelSettings


class Bounds(Settings):
    holds_dice: Share = 0.95
    holds_change: NonNegativeFloat = 0.05
    fails_dice: Share = 0.8
    fails_change: NonNegativeFloat = 0.25
    holds_score: Share = 0.95  # of the expected score
    fails_score: Share = 0.8
    score: Share | None = None  # in place of the model's validation score
    warned_share: Share = 0.25

    @model_validator(mode="after")
    def _holding_is_harder(self) -> Self:
        lower = self.fails_dice, self.holds_change, self.fails_score
        upper = self.holds_dice, self.fails_change, self.holds_score
        if any(low > high for low, high in zip(lower, upper, strict=True)):
            raise ValueError("a bound for `holds` is laxer than that for `fails`; set both")
        return self


class CheckingSettings(Settings):
    bounds: Bounds = Bounds()
    labels: LabelSettings | None = None  # in place of those that the model was trained with
