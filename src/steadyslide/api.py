"""What `inspect`, `segment` and `measure` do, for programs."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from steadyslide.io.manifests.inputs import gather_inputs
from steadyslide.io.results.batch import Outcome
from steadyslide.io.slides.slide import require_one_mpp
from steadyslide.models.bundle import Bundle, load_bundle

StrPath = str | PathLike[str]
Inputs = StrPath | Sequence[StrPath]

_MLFLOW_SCHEMES = ("models:/", "runs:/")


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
    if str(file).startswith(_MLFLOW_SCHEMES):
        return inspection.describe_model(load_model(file))
    return inspection.inspect(Path(file), _optional(slide), mpp, override_mpp, _optional(draw))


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
    is_uri = str(epithelium).startswith(_MLFLOW_SCHEMES)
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


def load_model(model: StrPath) -> Bundle:
    """Load a bundle from its folder, or from an MLflow URI such as models:/name@champion."""
    if not str(model).startswith(_MLFLOW_SCHEMES):
        return load_bundle(Path(model))

    from steadyslide.tracking.credentials import login_apart
    from steadyslide.tracking.registry import download_bundle
    from steadyslide.tracking.store import connect

    with login_apart():
        return download_bundle(connect(Path(), must_exist=True), str(model))


def _paths(inputs: Inputs) -> list[Path]:
    return [Path(inputs)] if isinstance(inputs, str | PathLike) else [Path(one) for one in inputs]


def _optional(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)
