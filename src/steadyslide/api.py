"""What the commands that need no project do, for programs."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from steadyslide.core.geometry import MicronsPerPx
from steadyslide.data.alignment.record import Alignment
from steadyslide.io import hub
from steadyslide.io.manifests.inputs import gather_annotated, gather_inputs
from steadyslide.io.results.batch import Outcome
from steadyslide.io.slides.slide import require_one_mpp
from steadyslide.models.bundle import MLFLOW_SCHEMES, Bundle, download_published, load_bundle
from steadyslide.models.card import ModelCard

if TYPE_CHECKING:
    from steadyslide.evaluation.verdicts import CheckResult

StrPath = str | PathLike[str]
Inputs = StrPath | Sequence[StrPath]

_SCHEMES = (*MLFLOW_SCHEMES, hub.SCHEME)


def inspect(
    file: StrPath,
    *,
    slide: StrPath | None = None,
    mpp: float | None = None,
    override_mpp: float | None = None,
    draw: StrPath | None = None,
) -> dict[str, Any]:
    """Describe a slide, annotation, manifest or model; `draw` names a picture to write."""
    from steadyslide.pipeline import inspection

    require_one_mpp(mpp, override_mpp)
    if str(file).startswith(_SCHEMES):
        return inspection.describe_model(load_model(file))
    return inspection.inspect(Path(file), _optional(slide), mpp, override_mpp, _optional(draw))


def tissue(
    inputs: Inputs,
    *,
    out: StrPath,
    mpp: float | None = None,
    override_mpp: float | None = None,
    scheduler: str | None = None,
) -> list[Outcome]:
    """Find the tissue of slides, folders or manifests, and flag blur, pen and empty slides."""
    from steadyslide.inference.tissue import find_tissue_of_slides

    require_one_mpp(mpp, override_mpp)
    entries = gather_inputs(_paths(inputs), override_mpp)
    return find_tissue_of_slides(entries, Path(out), scheduler, mpp)


def segment(
    inputs: Inputs,
    *,
    model: StrPath,
    out: StrPath,
    mpp: float | None = None,
    override_mpp: float | None = None,
    roi: StrPath | None = None,
    export: Literal["geojson", "ndpa"] = "geojson",
    scheduler: str | None = None,
) -> list[Outcome]:
    """Run a model on slides, folders or manifests. A slide that fails has an `error`."""
    from steadyslide.inference.results import segment_slides

    require_one_mpp(mpp, override_mpp)
    entries, bundle = gather_inputs(_paths(inputs), override_mpp), load_model(model)
    return segment_slides(entries, bundle, Path(out), _optional(roi), export, scheduler, mpp)


def measure(
    inputs: Inputs,
    *,
    marker: str,
    out: StrPath,
    epithelium: StrPath | None = None,
    mpp: float | None = None,
    override_mpp: float | None = None,
    exclude: StrPath | None = None,
    basal: StrPath | None = None,
    cells: StrPath | None = None,
    settings: StrPath | None = None,
    scheduler: str | None = None,
) -> list[Outcome]:
    """Measure a marker in the epithelium of a model, an annotation or `segment`'s results."""
    from steadyslide.readouts.measure import measure_slides
    from steadyslide.readouts.result import MeasureSettings
    from steadyslide.settings.base import load_settings

    require_one_mpp(mpp, override_mpp)
    is_uri = str(epithelium).startswith(_SCHEMES)
    return measure_slides(
        gather_inputs(_paths(inputs), override_mpp),
        marker=marker,
        epithelium=load_model(str(epithelium)) if is_uri else _optional(epithelium),
        out=Path(out),
        exclude=_optional(exclude),
        basal=_optional(basal),
        cells=load_model(cells) if cells else None,
        settings=load_settings(MeasureSettings, Path(settings)) if settings else None,
        scheduler=scheduler,
        mpp=mpp,
    )


def align(
    fixed: StrPath,
    moving: StrPath,
    *,
    out: StrPath,
    annotation: StrPath | None = None,
    mpp: float | None = None,
) -> Alignment:
    """Align a rescan or a serial section, and carry the annotation of `fixed` to `moving`."""
    from steadyslide.data.alignment.results import align_slides

    return align_slides(Path(fixed), Path(moving), Path(out), _optional(annotation), mpp)


def check(
    inputs: Inputs,
    *,
    model: Inputs,
    out: StrPath,
    reference: str | Sequence[str] | None = None,
    mpp: float | None = None,
    override_mpp: float | None = None,
    settings: StrPath | None = None,
) -> "CheckResult":
    """Say, for each model and domain, whether it holds on these slides."""
    from steadyslide.report.check import check_models
    from steadyslide.settings.base import load_settings
    from steadyslide.settings.checking import CheckingSettings
    from steadyslide.teaching.validation import record_check

    require_one_mpp(mpp, override_mpp)
    own = load_settings(CheckingSettings, Path(settings)) if settings else CheckingSettings()
    bundles = {str(one): load_model(one) for one in _listed(model)}
    references = [str(name) for name in _listed(reference or [])]
    entries = gather_inputs(_paths(inputs), override_mpp)
    result = check_models(entries, bundles, Path(out), references, own, mpp)
    for (given, bundle), found in zip(bundles.items(), result.models, strict=True):
        if not given.startswith(_SCHEMES):
            record_check(bundle, Path(given), found, entries)
    return result


def teach(
    inputs: Inputs,
    *,
    out: StrPath,
    target: str | Sequence[str] | None = None,
    encoder: StrPath | None = None,
    model_mpp: float = 1.0,
    mpp: float | None = None,
    override_mpp: float | None = None,
) -> ModelCard:
    """Learn a model from the shapes that are drawn on slides, and write its bundle."""
    from steadyslide.teaching.teach import teach_model

    require_one_mpp(mpp, override_mpp)
    entries = gather_annotated(_paths(inputs), override_mpp)
    targets = [str(name) for name in _listed(target or [])]
    name = None if encoder is None else str(encoder)
    return teach_model(entries, targets, Path(out), name, model_mpp, mpp)


def import_model(
    file: StrPath,
    *,
    mpp: float,
    classes: Sequence[str],
    out: StrPath,
    mean: Sequence[float] = (0, 0, 0),
    std: Sequence[float] = (1, 1, 1),
    size: int | None = None,
) -> ModelCard:
    """Wrap an ONNX classifier or segmenter as a bundle."""
    from steadyslide.models.importing import Foreign, import_graph

    foreign = Foreign(Path(file), MicronsPerPx(float(mpp)), classes, mean, std, size)
    return import_graph(foreign, Path(out)).card


def load_model(model: StrPath) -> Bundle:
    """Load a bundle from its folder, from hf://OWNER/NAME, or from an MLflow URI."""
    if str(model).startswith(hub.SCHEME):
        return download_published(str(model))
    if not str(model).startswith(_SCHEMES):
        return load_bundle(Path(model))

    from steadyslide.tracking.credentials import login_apart
    from steadyslide.tracking.registry import download_bundle
    from steadyslide.tracking.store import connect

    with login_apart():
        return download_bundle(connect(Path(), must_exist=True), str(model))


def _listed(given: Inputs) -> Sequence[StrPath]:
    return [given] if isinstance(given, str | PathLike) else given


def _paths(inputs: Inputs) -> list[Path]:
    return [Path(one) for one in _listed(inputs)]


def _optional(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)
