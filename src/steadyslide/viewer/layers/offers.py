"""The layers that a slide can show."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from steadyslide.core.geometry import Box, Grid, Pixels
from steadyslide.io.results.summary import SegmentSummary
from steadyslide.viewer.layers.base import Key, Layer, Probability, Window, class_keys
from steadyslide.viewer.layers.live import LiveMaps, coarsest_level
from steadyslide.viewer.layers.maps import resampled
from steadyslide.viewer.layers.points import Discs, disc_radius
from steadyslide.viewer.layers.shapes import annotation_layer, shape_layer
from steadyslide.viewer.layers.stored import StoredMap, stored_points
from steadyslide.viewer.library import Case
from steadyslide.viewer.results import Result

if TYPE_CHECKING:
    from steadyslide.models.base import Model

_TISSUE, _PEN = Key("Tissue", "#3d5a80"), Key("Pen", "#ffc800")
_OBJECT_FILL = 0.15
_BOLD_RADIUS = 15  # of a point's ring on the screen; further out, objects get a thin outline


@dataclass(frozen=True)
class Offer:
    """A layer that is loaded when it is first shown."""

    kind: str  # the user switches layers on and off by their kind
    title: str
    load: Callable[[], Layer]
    coarsest: int | None = None  # the last level that it is drawn at


def own_offers(case: Case, annotation: Path | None) -> Iterator[Offer]:
    """Yield those that need no model."""
    stored = next((one for one in case.results[::-1] if one.command == "tissue"), None)
    yield Offer("tissue", "Tissue", partial(_tissue, case, stored))
    if annotation:
        yield Offer("annotations", "Annotations", partial(annotation_layer, annotation, case.slide))
    for marker, result in readouts(case).items():
        yield Offer(f"readout-{marker}", f"Read-out: {marker}", partial(_readout, case, result))


def readouts(case: Case) -> dict[str, Result]:
    from steadyslide.readouts import MARKERS

    measured = (result for result in case.results if result.command == "measure")
    return {MARKERS[result.summary["marker"]]: result for result in measured}


def stored_offers(case: Case, result: Result) -> Iterator[Offer]:
    summary = SegmentSummary.model_validate(result.summary)
    names, total = list(summary.amounts()), summary.total
    legend = class_keys(names)

    def mask() -> Window:
        return StoredMap(result, "mask.tif", "classes").window

    def objects() -> Layer:
        if total.object_area_um2 or total.object_area_px:
            return _objects(case, mask(), legend)
        rows = stored_points(result.folder / "objects.csv", names)
        return Layer(Discs(rows, disc_radius(case.slide)).window, legend, _OBJECT_FILL)

    def probability() -> Layer:
        return Probability(StoredMap(result, "probability.tif", "values").window, [])

    yield Offer("probability", "Probability", probability)
    if total.count is None:
        yield Offer("mask", "Mask", lambda: Layer(mask(), legend))
    else:
        yield Offer("objects", "Objects", objects)


def live_offers(case: Case, id: str, model: "Model", legend: Sequence[Key]) -> Iterator[Offer]:
    from steadyslide.tasks import task_of

    task, coarsest = task_of(model.card), coarsest_level(case.slide, model.card)

    def maps() -> LiveMaps:
        return LiveMaps(case.predictor(model), (case.id, id))

    def objects() -> Layer:
        if task.finds == "points":
            return Layer(maps().points, legend, _OBJECT_FILL)
        return _objects(case, maps().classes, legend)

    yield Offer("probability", "Probability", lambda: Probability(maps().probability, []), coarsest)
    if task.detection_column(model.card):
        yield Offer("objects", "Objects", objects, coarsest)
    else:
        yield Offer("mask", "Mask", lambda: Layer(maps().classes, legend), coarsest)


def _objects(case: Case, mask: Window, legend: Sequence[Key]) -> Layer:
    """They are the mask's connected parts, so no outline has to be read or kept."""
    return Layer(mask, legend, _OBJECT_FILL, disc_radius(case.slide) / _BOLD_RADIUS)


def _readout(case: Case, result: Result) -> Layer:
    from steadyslide.readouts.result import KINDS

    # Half of what its overview has: here, the stain is to be judged through it.
    fill = KINDS[result.summary["marker"]].opacity / 2
    return shape_layer(result.folder / "measurements.geojson", case.slide, fill)


def _tissue(case: Case, stored: Result | None) -> Layer:
    if stored:
        return Layer(StoredMap(stored, "mask.tif", "classes").window, [_TISSUE], 0.12)
    tissue = case.tissue
    classes = np.where(tissue.ink, np.uint8(2), tissue.mask.view(np.uint8))

    def window(grid: Grid, box: Box) -> Pixels:
        whole = tissue.grid
        return resampled(lambda span: classes[span.within(whole.box)], whole, "classes", grid, box)

    return Layer(window, [_TISSUE, _PEN] if tissue.ink.any() else [_TISSUE], 0.12)
