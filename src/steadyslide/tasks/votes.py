"""One class for a whole image, by a vote of its tiles."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from steadyslide.core.geometry import Mask, Pixels
from steadyslide.core.logits import probabilities
from steadyslide.core.metrics import Counts, Values, ratio
from steadyslide.data.labels.base import OTHER, UNLABELLED, Labels, LabelSource
from steadyslide.data.labels.regions import image_labels
from steadyslide.io.results.summary import SegmentSummary
from steadyslide.settings.evaluation import EvaluateSettings
from steadyslide.tasks.base import M
from steadyslide.tasks.prediction import Prediction, Predictor, Records
from steadyslide.tasks.scoring import Pooled, Tally
from steadyslide.tasks.segmentation import Segmentation
from steadyslide.tasks.tiles import TileAccumulator, TileTask

_LEAST_SHARE = 1e-6


def _ballots(records: Records) -> Values | None:
    """Sum by class. Tiles on the edge are part glass, so they vote only if there are no others."""
    sums = (records[records[:, 0] == on_edge, 1:].sum(0) for on_edge in (0, 1))
    return next((one for one in sums if one.any()), None)


def _lead(shares: Values) -> float:
    second, first = np.sort(shares)[-2:]
    return float(first - second)


class VoteAccumulator(TileAccumulator):
    """An image without a label is of the class that most of its tiles are."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._records: list[Records] = []
        self._labels = np.zeros(256, np.int64)

    def add(self, prediction: Prediction, labels: Pixels) -> None:
        # Tiles vote by their centre, as under `segment --roi`.
        within = self.truth.window(self.predictor.cells, prediction.block) != UNLABELLED
        self._records.append(self.predictor.task.records(self.predictor, prediction, within))
        self._labels += np.bincount(labels[prediction.tissue], minlength=256)

    def finish(self) -> Tally:
        card, counts = self.predictor.card, self._labels[:UNLABELLED]
        drawn = int(counts.argmax()) if counts.any() else UNLABELLED
        true = drawn if self.truth.image_class is None else self.truth.image_class
        self.tally.totals.update(close=0, close_wrong=0)
        if true == UNLABELLED:
            return self.tally
        ballots = _ballots(np.concatenate(self._records))
        shares = np.eye(len(card.classes))[OTHER] if ballots is None else ballots / ballots.sum()
        odds = np.log(shares[1:] + _LEAST_SHARE) - np.log(shares[0] + _LEAST_SHARE)
        winner = np.array([shares.argmax()], np.uint8)
        self.tally.add(odds[None].astype(np.float32), np.array([true], np.uint8), winner)
        if ballots is None or _lead(shares) < card.post_processing.close_vote:
            self.tally.totals.update(close=1, close_wrong=int(winner[0] != true))
        return self.tally


class VoteTask(TileTask):
    flag, unit, finds = "vote", "images", "classes"
    summary = "One class for each image, by a vote of its tiles"
    settings = TileTask.settings | {"post_processing.vote", "post_processing.close_vote"}
    accumulator = VoteAccumulator
    metrics, result_metric = ("auc", "accuracy"), "accuracy"

    def labels(self, source: LabelSource) -> Labels:
        return image_labels(replace(source, tissue=None))

    def records(self, predictor: Predictor, prediction: Prediction, within: Mask) -> Records:
        """Return two rows: whether the tiles lie on the image's edge, then their sum by class."""
        card, block, voters = predictor.card, prediction.block, prediction.tissue & within
        is_whole = np.zeros(voters.shape, bool)
        is_whole[predictor.grid.whole_tiles(card.window.size).clipped(block).within(block)] = True
        ballots: Any = np.eye(len(card.classes))[prediction.classes]
        if card.post_processing.vote == "mean":
            ballots[..., 1:] = probabilities(prediction.logits)
            ballots[..., 0] = (1 - ballots[..., 1:].sum(-1)).clip(0)
        sums = [ballots[voters & part].sum(0) for part in (is_whole, ~is_whole)]
        return np.column_stack([[0, 1], sums])

    def scores(self, pooled: Pooled) -> dict[str, Values]:
        true, hits = pooled.confusion.sum(2), np.trace(pooled.confusion, 0, 1, 2)
        return {
            **pooled.of_targets(),
            **pooled.of_all_classes(),
            "accuracy_all_target": ratio(true.max(1), true.sum(1)),
            "close_votes": ratio(pooled.total("close"), true.sum(1)),
            "errors_flagged": ratio(pooled.total("close_wrong"), true.sum(1) - hits),
        }

    def tuned(self, model: M, validation: Callable[[], Counts], settings: EvaluateSettings) -> M:
        return model  # a vote needs no threshold

    def findings(self, result: Segmentation) -> dict[str, Any]:
        if (ballots := _ballots(result.records)) is None:
            return {"vote": None}
        card, shares = result.card, ballots / ballots.sum()
        vote = {
            "class": card.classes[shares.argmax()],
            "close": _lead(shares) < card.post_processing.close_vote,
            "lead": round(_lead(shares), 4),
            "tiles": round(ballots.sum()),
            "shares": dict(zip(card.classes, shares.round(4).tolist(), strict=True)),
        }
        return {"vote": vote}

    def describe(self, summary: SegmentSummary) -> list[str]:
        if (vote := summary.vote) is None:
            return [*super().describe(summary), "no tile holds enough tissue to vote."]
        found = f"{vote.winner}, by {vote.shares[vote.winner]:.0%} of the vote"
        warning = f"the vote is close, with a lead of {vote.lead:.0%}. Review it."
        return [found, warning] if vote.close else [found]
