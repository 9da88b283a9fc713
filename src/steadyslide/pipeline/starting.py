"""The model that a run adapts, and what that model has already seen."""

from collections.abc import Sequence

from steadyslide.core.errors import TrainingError, name_some
from steadyslide.data.tiles.cohort import TiledSlide, read_listing
from steadyslide.models.bundle import MLFLOW_SCHEMES, Bundle, load_bundle
from steadyslide.models.card import SeenSlides, short_hashes
from steadyslide.pipeline.project import Project
from steadyslide.settings.training import TrainSettings
from steadyslide.tracking.registry import CHAMPION, champion_version, download_bundle
from steadyslide.tracking.store import Store


def start_model(
    project: Project, store: Store, settings: TrainSettings, fold: int
) -> Bundle | None:
    if (source := settings.start_from) is None:
        return None
    params = project.params
    if source == CHAMPION:
        if not (version := champion_version(store, params.name)):
            raise TrainingError(
                f"train.start_from is champion, but {params.name} has none in this registry. "
                "Register a model first, name a bundle's folder there, or set it to null."
            )
        source = f"models:/{params.name}/{version}"
    is_uri = source.startswith(MLFLOW_SCHEMES)
    bundle = download_bundle(store, source) if is_uri else load_bundle(project.locate(source))
    if bundle.card.encoder:
        raise TrainingError(
            f"Cannot start from {source}: it is a head on frozen features, and no network to "
            "train. Put its strokes into the manifest, and set train.start_from to null."
        )
    ours = {
        "task": params.task,
        "classes": params.labels.class_names,
        "mpp": settings.mpp or params.tile.mpp,
    }
    for key, value in ours.items():
        if (theirs := getattr(bundle.card, key)) != value:
            raise TrainingError(
                f"Cannot start from {source}: its {key} is {theirs}, and this project's is "
                f"{value}. Make them the same in params.yaml, or set train.start_from to null."
            )
    refuse_leaks(project, source, bundle, fold)
    return bundle


def seen_slides(
    train: Sequence[TiledSlide], val: Sequence[TiledSlide], start: Bundle | None
) -> SeenSlides:
    before = SeenSlides(trained=[], tuned=[], complete=start is None)
    before = (start and start.card.seen_slides) or before
    trained, tuned = ([one for slide in slides for one in slide.hashes] for slides in (train, val))
    return SeenSlides(
        trained=short_hashes([*trained, *before.trained]),
        tuned=short_hashes([*tuned, *before.tuned]),
        complete=before.complete,
    )


def refuse_leaks(project: Project, source: str, bundle: Bundle, fold: int) -> None:
    if not (seen := bundle.card.seen_slides):
        return
    slides = [slide for slide in read_listing(project.tiles) if slide.facts.kept]  # not glass
    for split, hashes in ("test", set(seen.hashes)), ("val", set(seen.trained)):
        patients = {one.patient for one in slides if hashes.intersection(short_hashes(one.hashes))}
        held_out = {one.patient for one in slides if one.splits[fold] == split}
        if leaked := sorted(patients & held_out):
            advice = "Give them the split train in the manifest"
            if len(slides[0].splits) > 1:
                advice = "Set split.only_fold to the fold that it came from, usually 0"
            raise TrainingError(
                f"Cannot start from {source}: it has seen the patients {name_some(leaked)}, whom "
                f"{split} would score it on. {advice}, or set train.start_from to null."
            )
