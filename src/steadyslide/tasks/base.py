"""The interface of a task. Its defaults are those of a map of classes with a threshold."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, TypeVar

import numpy as np
import shapely

from steadyslide.core.drawing import class_colour, tinted
from steadyslide.core.geometry import Box, Floats, Mask, Pixels
from steadyslide.core.logits import any_target
from steadyslide.core.metrics import Counts, Values
from steadyslide.core.outlines import Geometries, trace_raster
from steadyslide.data.labels.base import Labels, LabelSource
from steadyslide.data.patches.examples import Examples
from steadyslide.data.patches.layout import Layout
from steadyslide.data.tiles.cutting import Cutter
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.results.summary import Amount, SegmentSummary
from steadyslide.models.base import Model
from steadyslide.models.card import Calibration, ModelCard, Window
from steadyslide.models.networks.base import KerasModel, Network
from steadyslide.settings.data import TileSettings
from steadyslide.settings.evaluation import EvaluateSettings
from steadyslide.settings.params import Params
from steadyslide.settings.training import TrainSettings
from steadyslide.tasks.calibration import choose_threshold, fit_calibration
from steadyslide.tasks.cleaning import clean, cleaning_reach
from steadyslide.tasks.prediction import Canvas, Prediction, Predictor, Records
from steadyslide.tasks.scoring import ROC, Accumulator, Curve, Pooled
from steadyslide.tasks.segmentation import Detections, Segmentation

M = TypeVar("M", bound=Model)
# Those that `Task.decode` reads.
CLEANING_SETTINGS = frozenset({"post_processing.min_object_um2", "post_processing.min_hole_um2"})


class Task(ABC):
    key: str  # the value of `task` in params.yaml and model.json
    flag: str | None = None  # the key of `post_processing` that turns that task into this one
    summary: str  # its row in the manual
    settings: frozenset[str]  # the keys that it reads, and not every task does
    finds: Literal["regions", "points", "classes"] = "regions"  # only like models are compared

    @property
    def name(self) -> str:
        return type(self).__module__.rpartition(".")[2]

    # Labelled, and learnt

    drafts_by_folder = False  # without annotations, `init` takes each image's folder for its label
    cutter: type[Cutter]
    examples: type[Examples]

    @abstractmethod
    def labels(self, source: LabelSource) -> Labels: ...

    @abstractmethod
    def settings_error(self, params: Params, train: TrainSettings) -> str | None:
        """Return why this can't be trained, if it can't."""

    def network_settings(self, network: Network) -> frozenset[str]:
        return network.settings

    @abstractmethod
    def layout(self, tile: TileSettings, train: TrainSettings, targets: int) -> Layout: ...

    @abstractmethod
    def build_network(self, layout: Layout, train: TrainSettings) -> KerasModel: ...

    @abstractmethod
    def baseline_window(self, params: Params) -> Window:
        """Return what the darkness baseline averages over."""

    # Decoded

    @abstractmethod
    def run(self, predictor: Predictor, area: Box, logits: Floats, tissue: Mask) -> None:
        """Fill in, for a box of cells, the model's logits and which cells are tissue."""

    def input_side(self, card: ModelCard) -> int | None:
        """Return the side of the images that its graph takes, if that is fixed."""
        return None

    def map_cell(self, card: ModelCard) -> int:
        """Return the model's pixels along one pixel of the result's maps."""
        return card.window.cell

    def reach(self, card: ModelCard) -> int:
        """Return how many cells around a block decide what `decode` does inside it."""
        return cleaning_reach(card.post_processing, card.resolution)

    def decode(self, card: ModelCard, logits: Floats, tissue: Mask) -> tuple[Mask, Floats | None]:
        """Return the target's mask and, if it detects, each candidate's probability."""
        mask = (any_target(logits) >= card.threshold_logit) & tissue
        return clean(mask, card.post_processing, card.resolution), None

    def records(self, predictor: Predictor, prediction: Prediction, within: Mask) -> Records:
        """Return rows that the result keeps of a block, besides its maps."""
        return np.empty((0, 3))

    # Scored

    unit: str  # what is counted, in the plural
    accumulator: type[Accumulator] = Accumulator
    metrics: tuple[str, ...] = ("auc", "f1")  # runs are compared by these, and gated by the first
    selectable: tuple[str, ...] = ("auc", "f1", "accuracy")  # for `evaluate.select_by`
    result_metric = "f1"  # the score of the thresholded, post-processed result
    curve: Curve = ROC

    def scores(self, pooled: Pooled) -> dict[str, Values]:
        """Return each metric, for each weighting of the patients."""
        return pooled.of_targets() | pooled.of_all_classes() | {"area_ratio": pooled.amount_ratio}

    def tuned(self, model: M, validation: Callable[[], Counts], settings: EvaluateSettings) -> M:
        """Choose calibration and threshold on validation's histogram of raw logits."""
        if not (counts := validation())[0].any():  # without `other`, neither is needed
            return model
        # A sum over classes doesn't follow a logit's scaling.
        calibration = fit_calibration(counts) if len(model.card.classes) == 2 else Calibration()
        threshold = choose_threshold(counts, calibration, settings)
        return model.with_card(calibration=calibration, threshold=threshold)

    def scoring_note(self, card: ModelCard, settings: EvaluateSettings) -> str:
        """Return what a reader of its scores needs to know."""
        return ""

    # Drawn

    def draw(self, canvas: Canvas, classes: Pixels, records: Records) -> Pixels:
        image = canvas.image
        for number in range(1, len(canvas.card.classes)):
            image = tinted(image, classes == number, class_colour(number), canvas.opacity)
        return image

    def highlights(
        self, predictor: Predictor, prediction: Prediction, labels: Pixels
    ) -> Iterator[tuple[str, float, Box]]:
        """Yield a title, a priority and a box of input pixels for further example pictures."""
        yield from ()

    # Written

    def detection_column(self, card: ModelCard) -> str | None:
        """Name what is measured of each detection, if it writes objects.csv."""
        return None

    def outlines(self, result: Segmentation, value: int) -> Iterator[Geometries]:
        return trace_raster(result.mask, value)

    def shapes(self, result: Segmentation) -> Iterator[Shape]:
        """Yield them as they are found, because a slide can hold millions."""
        frame = shapely.box(0, 0, *result.size)
        for number, value in enumerate(result.mask_values[1:].tolist(), 1):
            for polygons in self.outlines(result, value) if result.class_cells[number] else ():
                # The map's last cells overhang the slide.
                overhangs = (shapely.bounds(polygons)[:, 2:] > result.size).any(1)
                polygons[overhangs] = shapely.intersection(polygons[overhangs], frame)
                parts = shapely.get_parts(polygons)
                for part in parts[shapely.area(parts) > 0]:
                    yield result.shape(part, number)

    def amount(self, result: Segmentation, found: Detections, classes: Sequence[int]) -> Amount:
        return result.area(int(result.class_cells[classes].sum()))

    def findings(self, result: Segmentation) -> dict[str, Any]:
        """Return further keys of summary.json."""
        return {}

    def describe(self, summary: SegmentSummary) -> list[str]:
        """Return what was found, in a few words, and then any warnings."""
        return [", ".join(amount.describe(name) for name, amount in summary.amounts().items())]
