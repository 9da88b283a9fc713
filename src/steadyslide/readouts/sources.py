"""Where a slide's epithelium and cells come from: models, annotations, results of `segment`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from shapely.geometry.base import BaseGeometry

from steadyslide.core.errors import AnnotationError, BundleError, name_some
from steadyslide.core.files import file_digest
from steadyslide.core.geometry import Box, Grid, Mask
from steadyslide.core.morphology import peaks
from steadyslide.data.labels.base import LabelSource, Window
from steadyslide.data.labels.regions import region_labels
from steadyslide.data.tissue.mask import Tissue
from steadyslide.inference.segment import segment_slide
from steadyslide.io.annotations.faults import one_slides_file, require_inside
from steadyslide.io.annotations.reading import MASK, annotation_format, read_annotation
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.results.folders import Summary, read_summary
from steadyslide.io.results.summary import SegmentSummary
from steadyslide.io.slides.files import slide_digest
from steadyslide.io.slides.slide import Slide
from steadyslide.models.bundle import CARD, GRAPH, Bundle, load_bundle
from steadyslide.readouts.stains import blur
from steadyslide.settings.labels import LabelSettings
from steadyslide.tasks import task_of

CellFinder = Callable[[Grid, Box], Mask]
_Folders = dict[str, dict[str, Path]]  # by the hash of the slide, then by its path

_CELL_SIGMA_UM, _CELL_SPACING_UM = 1.7, 3
_WAY_OUT = "Give --epithelium a model, an annotation file, or the --out folder of `segment`."
_ROI_WARNING = "`segment` ran with --roi, so epithelium outside that region counts as stroma."


@dataclass(frozen=True)
class Epithelium:
    """One slide's epithelium: a model, or a file that is read with `labels`."""

    source: Bundle | Path
    origin: Summary
    labels: LabelSettings
    out_of_domain: str | None = None  # what `segment` said when it made the file
    warning: str | None = None

    def fingerprint(self) -> object:
        content = (
            self.source.digest if isinstance(self.source, Bundle) else file_digest(self.source)
        )
        return content, self.origin, self.labels.name, self.out_of_domain, self.warning

    def load(self, slide: Slide, tissue: Tissue) -> tuple[Window, Tissue, str | None]:
        """Return where it is, the tissue with all that is outlined, and the model's warning."""
        if isinstance(self.source, Bundle):
            result = segment_slide(slide, tissue, self.source)
            return result.window, tissue, result.out_of_domain
        truth = region_labels(LabelSource(slide, self.labels, self.source))
        if truth.unknown_names:
            raise AnnotationError(
                f"{self.source} has classes of unknown meaning: {name_some(truth.unknown_names)}. "
                "In a --settings file, list each under labels: target, other, unlabelled, "
                "reviewed or ignore."
            )
        require_inside(self.source, slide, truth.outside)
        return truth.window, tissue.keeping(truth.outlined), self.out_of_domain


def basal_lines(slide: Slide, epithelium: Epithelium, given: Path | None) -> list[BaseGeometry]:
    """Return every line of the given file, and the basal ones beside the epithelium's outlines."""
    lines = _lines(given, slide) if given else []
    if given and not lines:
        raise AnnotationError(f"{given} holds no open line. Draw one along the basal side.")
    if isinstance(epithelium.source, Path):
        lines += [line for line in _lines(epithelium.source, slide) if line.marks_base]
    return [line.geometry for line in lines]


def _lines(path: Path, slide: Slide) -> list[Shape]:
    return [] if annotation_format(path) == MASK else read_annotation(path, slide, warn=False).lines


def choose_source(
    given: Bundle | Path | None, entries: Sequence[Entry], labels: LabelSettings
) -> Callable[[Entry], Epithelium]:
    if isinstance(given, Path) and ((given / CARD).exists() or (given / GRAPH).exists()):
        given = load_bundle(given)
    if isinstance(given, Bundle):
        modelled = Epithelium(_require_regions(given), {"model": given.identity}, labels)
        return lambda _: modelled
    if given and given.is_dir():
        return partial(_from_results, given, _result_folders(given), labels)
    if not (given or any(entry.annotation for entry in entries)):
        raise AnnotationError(f"No manifest names these slides' annotations. {_WAY_OUT}")
    path = given and one_slides_file(given, "--epithelium", len(entries), _WAY_OUT)
    return partial(_from_annotation, path, labels)


def _from_annotation(given: Path | None, labels: LabelSettings, entry: Entry) -> Epithelium:
    if (path := given or entry.annotation) is None:
        raise AnnotationError(f"No manifest names an annotation of {entry.name}. {_WAY_OUT}")
    if not path.is_file():
        raise AnnotationError(f"{path} does not exist. Correct the manifest's annotation.")
    return Epithelium(path, {"annotation": path.name}, labels)


def _result_folders(out: Path) -> _Folders:
    folders: _Folders = {}
    for folder in (out, *sorted(out.iterdir())):
        record = (read_summary(folder) or {}).get("provenance", {})
        if record.get("command") == "segment":
            folders.setdefault(record["slide_sha256"], {})[record["slide_path"]] = folder.resolve()
    if not folders:
        raise AnnotationError(f"{out} holds neither a model nor results. {_WAY_OUT}")
    return folders


def _from_results(out: Path, folders: _Folders, labels: LabelSettings, entry: Entry) -> Epithelium:
    found = folders.get(slide_digest(entry.slide), {})
    if str(entry.slide) not in found and len(found) != 1:  # with one, the slide has moved since
        raise AnnotationError(f"{out} has no result for {entry.name}. Run `segment` on it.")
    folder = found.get(str(entry.slide)) or next(iter(found.values()))
    summary = SegmentSummary.model_validate(read_summary(folder))
    if summary.total.count is not None:
        raise AnnotationError(f"{folder} holds objects or points, and no epithelium. {_WAY_OUT}")
    labels = labels.model_copy(update={"name": summary.target or labels.name})
    origin = {"annotation": f"{folder.name}/regions.geojson", "model": summary.model}
    warning = _ROI_WARNING if summary.settings.roi else None
    return Epithelium(folder / "regions.geojson", origin, labels, summary.out_of_domain, warning)


def _require_regions(bundle: Bundle) -> Bundle:
    card = bundle.card
    if task_of(card).finds == "points":
        raise BundleError(f"{card.name} finds points, and no epithelium. {_WAY_OUT}")
    if len(card.classes) > 2:
        raise BundleError(
            f"{card.name} has several classes. Run `segment`, give --epithelium its --out folder, "
            "and say what each class is under labels in a --settings file."
        )
    return bundle


def require_cell_model(cells: Bundle) -> Bundle:
    if task_of(cells.card).input_side(cells.card):
        raise BundleError(f"{cells.card.name} classifies whole tiles. Give --cells a points model.")
    if len(cells.card.classes) > 2:
        raise BundleError(f"{cells.card.name} has several classes. Give --cells a model of one.")
    return cells


def find_cells(
    slide: Slide, tissue: Tissue, model: Bundle | None
) -> tuple[CellFinder | None, str | None]:
    """Take a model's points, or else the peaks of its map; and its warning."""
    if model is None:
        return None, None
    found, card = segment_slide(slide, tissue, model), model.card

    def from_probability(grid: Grid, box: Box) -> Mask:
        probability = found.probability.window(grid, box)
        likely = probability >= 255 * card.threshold
        return peaks(blur(probability, _CELL_SIGMA_UM), likely, _CELL_SPACING_UM)

    def from_points(grid: Grid, box: Box) -> Mask:
        rows = found.records[:, 1].searchsorted(np.array([box.y, box.bottom]) * grid.scale_y)
        x, y = (grid.from_level0(found.records[slice(*rows), :2]).astype(int) - box[:2]).T
        inside = (x >= 0) & (x < box.width) & (y >= 0) & (y < box.height)
        marked = np.zeros((box.height, box.width), bool)
        marked[y[inside], x[inside]] = True
        return marked

    finder = from_points if task_of(card).finds == "points" else from_probability
    warning = " ".join(filter(None, [found.out_of_domain, card.warning]))
    return finder, f"Cell model: {warning}" if warning else None
