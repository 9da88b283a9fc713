"""What a slide, annotation, manifest or model holds."""

from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from steadyslide.core.errors import SettingsError, SteadyslideError
from steadyslide.data.labels.description import describe_annotation
from steadyslide.io.annotations.reading import OUTLINE_SUFFIXES
from steadyslide.io.manifests.manifest import MANIFEST_SUFFIXES, find_manifest, read_manifest
from steadyslide.io.slides.scenes import scan_numbers, scene_path, slide_exists, split_scene
from steadyslide.io.slides.slide import Slide, fallback_mpp, list_scenes, open_slide, scans_of
from steadyslide.models.bundle import CARD, GRAPH, Bundle, load_bundle
from steadyslide.pipeline.project import Project
from steadyslide.report.preview import draw_preview
from steadyslide.settings.data import TileSettings

Description = dict[str, Any]


def inspect(
    file: Path, slide: Path | None, mpp: float | None, override_mpp: float | None, draw: Path | None
) -> Description:
    if not slide_exists(file):
        raise SteadyslideError(f"{file} does not exist. Check the path.")
    is_model = file.name in (CARD, GRAPH) or (file / CARD).exists()
    manifest = file if file.suffix.lower() in MANIFEST_SUFFIXES else find_manifest(file)
    is_annotation = slide is not None or file.suffix.lower() in OUTLINE_SUFFIXES
    if draw and (is_model or manifest or (is_annotation and not slide)):
        raise SettingsError("--draw needs a slide. Give one, or an annotation with --slide.")
    if is_model:
        return describe_model(load_bundle(file if file.is_dir() else file.parent))
    if manifest:
        return _describe_manifest(manifest)
    source = slide if is_annotation else scans_of(file)[0]
    mpp = fallback_mpp(source, mpp) if source and override_mpp is None else override_mpp
    with open_slide(source, mpp) if source else nullcontext() as opened:
        if opened and not is_annotation:
            description = _describe_slide(opened)
        else:
            description = {"kind": "annotation"} | describe_annotation(file, opened)
        if opened and draw:
            # Inside a project, show the tiles that its pipeline would cut.
            tile = Project().params.tile if Path("params.yaml").exists() else TileSettings()
            description["drawn"] = draw_preview(draw, opened, file if is_annotation else None, tile)
    return description


def describe_model(bundle: Bundle) -> Description:
    return {"kind": "model"} | bundle.card.model_dump(exclude={"seen_slides"})


def _describe_slide(slide: Slide) -> Description:
    mpp_x, mpp_y = slide.mpp or (None, None)
    return {
        "kind": "slide",
        "format": slide.format,
        "width": slide.width,
        "height": slide.height,
        "mpp": mpp_x,
        "mpp_y": mpp_y,
        "levels": [level._asdict() for level in slide.levels],
        "fluorescence": slide.fluorescence,
    } | _describe_scenes(slide.path)


def _describe_scenes(path: Path) -> Description:
    """List a file's images if it has several, and say which of them the rest describes."""
    if len(scenes := list_scenes(path)) < 2:
        return {}
    (file, chosen), scans = split_scene(path), scan_numbers(scenes)
    listed: Description = {"scene": chosen or scans[0], "scenes": [], "previews": []}
    for number, (name, box, mpp, *_) in enumerate(scenes, 1):
        size = {"width": box.width, "height": box.height, "mpp": mpp and mpp[0]}
        entry = {"slide": scene_path(file, number).as_posix(), "name": name} | size
        listed["scenes" if number in scans else "previews"].append(entry)
    return listed


def _describe_manifest(path: Path) -> Description:
    entries = read_manifest(path)
    files = [file for entry in entries for file in entry.files]
    return {
        "kind": "manifest",
        "slides": len(entries),
        "patients": len({entry.patient_key for entry in entries}),
        "annotated": sum(entry.annotation is not None for entry in entries),
        "labels": Counter(entry.label for entry in entries if entry.label),
        "domains": Counter(entry.domain or "(none)" for entry in entries),
        "splits": Counter(entry.split or "(to be assigned)" for entry in entries),
        "missing": [str(file) for file in files if not slide_exists(file)],
    }
