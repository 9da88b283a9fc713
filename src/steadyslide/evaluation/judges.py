"""What counts as right: cell by cell, image by image, point by point or object by object.

A judge is shown each block of a slide, and then adds what is left to the tally.
"""

from dataclasses import dataclass, field

import numpy as np
import shapely
from numpy.typing import NDArray

from steadyslide.core.geometry import Box, Pixels
from steadyslide.core.logits import logit
from steadyslide.core.matching import match_outlines, match_points
from steadyslide.core.metrics import histogram
from steadyslide.core.outlines import Geometries, trace_raster
from steadyslide.core.raster import Raster
from steadyslide.data.labels.base import OTHER, TARGET, UNLABELLED, Labels, is_target
from steadyslide.data.labels.instances import borders
from steadyslide.evaluation.tally import Tally
from steadyslide.inference.predict import Prediction, Predictor
from steadyslide.inference.voting import Vote, cast_ballots

_LEAST_SHARE = 1e-6


@dataclass
class CellJudge:
    predictor: Predictor
    truth: Labels
    tally: Tally

    def see(self, block: Box, result: Prediction, labels: Pixels) -> None:
        labelled = labels != UNLABELLED
        scored = result.tissue & labelled
        if self.predictor.bundle.card.task == "pixels":
            # `segment` would miss target that passes for glass, so it counts as missed.
            scored |= is_target(labels)
        elif block == self.predictor.cells.box and np.count_nonzero(labelled) == 1:
            scored = labelled  # so too for an image that is a single tile
        logits = result.logits[scored]
        logits[~result.tissue[scored]] = -np.inf
        self.tally.add(logits, labels[scored], result.classes[scored])

    def finish(self) -> None:
        pass


@dataclass
class ObjectJudge(CellJudge):
    """Scores cells, and then whole outlines. Objects are of one target class."""

    def __post_init__(self) -> None:
        self._found, self._true, self._labelled = (Raster(self.predictor.cells) for _ in range(3))

    def see(self, block: Box, result: Prediction, labels: Pixels) -> None:
        super().see(block, result, labels)
        labelled = labels != UNLABELLED
        whole = labelled.copy()
        if instances := self.truth.instances:
            whole &= ~borders(instances(self.predictor.cells, block.expanded(1)))[1:-1, 1:-1]
        # Cut to a sparse example's own outline, any blot would match it.
        self._found.paste(block, result.classes * (labelled | self.truth.is_sparse))
        self._true.paste(block, labels * whole)
        if self.truth.is_sparse:
            self._labelled.paste(block, labelled.view(np.uint8))

    def finish(self) -> None:
        found, true = _outlines(self._found), _outlines(self._true)
        if self.truth.is_sparse:
            found = _mostly_within(found, _outlines(self._labelled))
        matched = match_outlines(found, true)
        self.tally.totals.update(found=len(found), true=len(true), matched=matched)


def _outlines(raster: Raster) -> Geometries:
    return np.concatenate([np.empty(0, object), *trace_raster(raster, TARGET)])


def _mostly_within(outlines: Geometries, regions: Geometries) -> Geometries:
    ours, theirs = shapely.STRtree(regions).query(outlines, "intersects")
    shared = shapely.area(shapely.intersection(outlines[ours], regions[theirs]))
    return outlines[2 * np.bincount(ours, shared, len(outlines)) > shapely.area(outlines)]


@dataclass
class VoteJudge(CellJudge):
    """An image without a label is of the class that most of its tiles are."""

    def __post_init__(self) -> None:
        self._ballots = np.zeros((2, len(self.tally.confusion)))
        self._labels = np.zeros(256, np.int64)

    def see(self, block: Box, result: Prediction, labels: Pixels) -> None:
        # Tiles vote by their centre, as under `segment --roi`.
        voters = result.tissue & (self.truth.window(self.predictor.cells, block) != UNLABELLED)
        self._ballots += cast_ballots(self.predictor, block, result, voters)
        self._labels += np.bincount(labels[result.tissue], minlength=256)

    def finish(self) -> None:
        counts = self._labels[:UNLABELLED]
        drawn = int(counts.argmax()) if counts.any() else UNLABELLED
        true = drawn if self.truth.image_class is None else self.truth.image_class
        if true == UNLABELLED:
            return
        vote = Vote.of(self._ballots)
        shares = vote.shares if vote else np.eye(len(self.tally.confusion))[OTHER]
        odds = np.log(shares[1:] + _LEAST_SHARE) - np.log(shares[0] + _LEAST_SHARE)
        winner = np.array([shares.argmax()], np.uint8)
        self.tally.add(odds[None].astype(np.float32), np.array([true], np.uint8), winner)
        is_close = not vote or vote.is_close(self.predictor.bundle.card.post_processing)
        self.tally.totals.update(
            close=int(is_close), close_wrong=int(is_close and winner[0] != true)
        )


@dataclass
class PointJudge(CellJudge):
    """A miss lies in the lowest bin, where no threshold reaches it."""

    radius_um: float
    _found: list[NDArray[np.float64]] = field(default_factory=list)
    _true: list[NDArray[np.float64]] = field(default_factory=list)

    def see(self, block: Box, result: Prediction, labels: Pixels) -> None:
        labelled = labels != UNLABELLED
        inside = self.predictor.points(block, result, 0, labelled)
        # Beside a sparse example's disc, a detection can be a hit, though never a false alarm.
        beside = self.predictor.points(block, result, 0, ~labelled & self.truth.is_sparse)
        self._found += [np.c_[inside, np.ones(len(inside))], np.c_[beside, np.zeros(len(beside))]]
        self._true.append(true_points(self.predictor, self.truth, block, labels))

    def finish(self) -> None:
        card, slide = self.predictor.bundle.card, self.predictor.slide
        microns = slide.pixel_size(card.mpp)
        all_found, all_true = np.concatenate(self._found), np.concatenate(self._true)
        for number in range(1, len(card.classes)):
            found, true = all_found[all_found[:, 2] == number], all_true[all_true[:, 2] == number]
            hits = match_points(
                found[:, :2] * microns, found[:, 3], true[:, :2] * microns, self.radius_um
            )
            scored = hits | (found[:, 4] > 0)
            confidence, hits = found[scored, 3], hits[scored]
            counts = histogram(logit(confidence), hits)
            counts[1, 0] += len(true) - hits.sum()
            self.tally.histograms[0] += counts
            called = hits[confidence >= card.threshold]
            self.tally.confuse(number * called, number)
            self.tally.confusion[number, OTHER] += len(true) - called.sum()


def true_points(
    predictor: Predictor, truth: Labels, block: Box, labels: Pixels
) -> NDArray[np.float64]:
    """Return level-0 x and y, and the class, of the points in a block's labelled cells."""
    cells, slide = predictor.cells, predictor.slide
    # The last cell's centre may lie off the slide, and so be unlabelled.
    last = np.array([slide.width / cells.scale_x, slide.height / cells.scale_y]) - 0.5
    at = truth.points[:, :2] / (cells.scale_x, cells.scale_y)
    x, y = (at.clip(0, np.ceil(last) - 1).astype(int) - block[:2]).T
    own = np.flatnonzero((x >= 0) & (x < block.width) & (y >= 0) & (y < block.height))
    own = own[labels[y[own], x[own]] != UNLABELLED]
    return np.asarray(truth.points[own])
