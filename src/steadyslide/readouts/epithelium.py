"""Where a slide's epithelium comes from: a model, an annotation, or a result of `segment`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from steadyslide.core.errors import AnnotationError, BundleError, name_some
from steadyslide.core.files import file_digest
from steadyslide.data.labels.base import LabelSource, Window
from steadyslide.data.labels.regions import region_labels
from steadyslide.data.tissue.mask import Tissue
from steadyslide.inference.segment import segment_slide
from steadyslide.io.annotations.faults import one_slides_file, require_inside
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.results.folders import Summary, read_summary
from steadyslide.io.slides.files import slide_digest
from steadyslide.io.slides.slide import Slide
from steadyslide.models.bundle import CARD, GRAPH, Bundle, load_bundle
from steadyslide.settings.labels import LabelSettings

_WAY_OUT = "Give --epithelium a model, an annotation file, or the --out folder of `segment`."


@dataclass(frozen=True)
class Epithelium:
    window: Window
    origin: Summary
    out_of_domain: str | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FromModel:
    bundle: Bundle

    def fingerprint(self, _: Entry) -> str:
        return self.bundle.digest

    def load(self, _: Entry, slide: Slide, tissue: Tissue) -> Epithelium:
        result = segment_slide(slide, tissue, self.bundle)
        return Epithelium(result.window, {"model": self.bundle.identity}, result.out_of_domain)


@dataclass(frozen=True)
class FromAnnotation:
    path: Path | None  # each slide's own, from the manifest, if None
    labels: LabelSettings

    def fingerprint(self, entry: Entry) -> str:
        return file_digest(self._file(entry))

    def load(self, entry: Entry, slide: Slide, _: Tissue) -> Epithelium:
        path = self._file(entry)
        return Epithelium(_read(path, slide, self.labels), {"annotation": path.name})

    def _file(self, entry: Entry) -> Path:
        path = self.path or entry.annotation
        if path is None:
            raise AnnotationError(f"No manifest names an annotation of {entry.name}. {_WAY_OUT}")
        if not path.is_file():
            raise AnnotationError(f"{path} does not exist. Correct the manifest's annotation.")
        return path


@dataclass(frozen=True)
class FromResults:
    out: Path
    folders: dict[str, dict[str, Path]]  # by the hash of the slide, then by its path
    labels: LabelSettings

    def fingerprint(self, entry: Entry) -> object:
        folder = self._folder(entry)
        return file_digest(folder / "regions.geojson"), read_summary(folder)

    def load(self, entry: Entry, slide: Slide, _: Tissue) -> Epithelium:
        folder = self._folder(entry)
        summary = read_summary(folder) or {}
        if "count" in summary:
            raise AnnotationError(
                f"{folder} holds objects or points, and no epithelium. {_WAY_OUT}"
            )
        labels = self.labels.model_copy(update={"name": summary["target"] or self.labels.name})
        origin = {"annotation": f"{folder.name}/regions.geojson", "model": summary["model"]}
        warning = "`segment` ran with --roi, so epithelium outside that region counts as stroma."
        warnings = [warning] if summary["settings"]["roi"] else []
        window = _read(folder / "regions.geojson", slide, labels)
        return Epithelium(window, origin, summary["out_of_domain"], warnings)

    def _folder(self, entry: Entry) -> Path:
        found = self.folders.get(slide_digest(entry.slide), {})
        if folder := found.get(str(entry.slide)):
            return folder
        if len(found) == 1:  # the slide has moved since
            return next(iter(found.values()))
        raise AnnotationError(f"{self.out} has no result for {entry.name}. Run `segment` on it.")


Source = FromModel | FromAnnotation | FromResults


def choose_source(
    given: Bundle | Path | None, entries: Sequence[Entry], labels: LabelSettings
) -> Source:
    if isinstance(given, Bundle):
        return _from_model(given)
    if given:
        return _source_at(given, entries, labels)
    if not any(entry.annotation for entry in entries):
        raise AnnotationError(f"No manifest names these slides' annotations. {_WAY_OUT}")
    return FromAnnotation(None, labels)


def _from_model(bundle: Bundle) -> FromModel:
    card = bundle.card
    if card.task == "points":
        raise BundleError(f"{card.name} finds points, and no epithelium. {_WAY_OUT}")
    if len(card.classes) > 2:
        raise BundleError(
            f"{card.name} has several classes. Run `segment`, give --epithelium its --out folder, "
            "and say what each class is under labels in a --settings file."
        )
    return FromModel(bundle)


def _source_at(path: Path, entries: Sequence[Entry], labels: LabelSettings) -> Source:
    if not path.is_dir():
        return FromAnnotation(one_slides_file(path, "--epithelium", len(entries), _WAY_OUT), labels)
    if (path / CARD).exists() or (path / GRAPH).exists():
        return _from_model(load_bundle(path))
    folders: dict[str, dict[str, Path]] = {}
    for folder in (path, *sorted(path.iterdir())):
        record = (read_summary(folder) or {}).get("provenance", {})
        if record.get("command") == "segment":
            folders.setdefault(record["slide_sha256"], {})[record["slide_path"]] = folder.resolve()
    if not folders:
        raise AnnotationError(f"{path} holds neither a model nor results. {_WAY_OUT}")
    return FromResults(path, folders, labels)


def _read(path: Path, slide: Slide, labels: LabelSettings) -> Window:
    truth = region_labels(LabelSource(slide, labels, path))
    if truth.unknown_names:
        raise AnnotationError(
            f"{path} has classes of unknown meaning: {name_some(truth.unknown_names)}. In a "
            "--settings file, "
            "list each under labels: target, other, unlabelled, reviewed or ignore."
        )
    require_inside(path, slide, truth.outside)
    return truth.window
