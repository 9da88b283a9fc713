"""A first manifest for a folder of slides and their annotations, or of classes."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, product
from pathlib import Path

from steadyslide.core.errors import (
    AnnotationError,
    ManifestError,
    OutputError,
    PixelSizeError,
    SlideError,
    name_some,
)
from steadyslide.core.files import write_csv
from steadyslide.io.annotations.drawing import DRAWING_NAME
from steadyslide.io.annotations.reading import MASK, OUTLINE_SUFFIXES, annotation_format
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.manifests.manifest import MANIFEST_NAME, SPLIT_NAMES
from steadyslide.io.manifests.paths import fold
from steadyslide.io.slides.files import group_slides, list_files
from steadyslide.io.slides.slide import fallback_mpp, scans_of

log = logging.getLogger(__name__)

_MASK_FOLDERS = ("masks", "mask", "labels", "annotations", "dots")
_MASK_ENDING = re.compile(r"[-_. ](mask|labels?|anno|annotations?|dots)$")
_IMAGE_ENDING = re.compile(r"[-_. ](original|image)$")
_FORMULA_STARTS = "=+-@ \t"
_BLANKS = dict.fromkeys(["patient", "domain", "split", "mpp"], "")

Row = dict[str, str]


@dataclass(frozen=True)
class Draft:
    """Paths are relative to the folder."""

    rows: list[Row]
    unannotated: list[Path]
    orphans: list[Path]  # annotations with no slide, with two, or whose slide has another
    sizes: dict[str, float | None] = field(default_factory=dict)  # each slide's mpp cell

    def write(self, folder: Path) -> None:
        manifest = folder / MANIFEST_NAME
        if manifest.exists():
            raise OutputError(f"{manifest} exists already. Edit it, or remove it for a new draft.")
        rows = [row | _BLANKS | {"mpp": self.sizes[row["slide"]]} | row for row in self.rows]
        write_manifest(manifest, rows)

    def entries(self, folder: Path) -> list[Entry]:
        return [
            Entry(
                folder / row["slide"],
                row["slide"],
                folder / row["annotation"] if "annotation" in row else None,
                row.get("label"),
                row.get("patient") or None,
                split=row.get("split") or None,
                mpp=self.sizes[row["slide"]],
            )
            for row in self.rows
        ]


def draft_manifest(
    folder: Path,
    by_class: bool = False,
    mpp: float | None = None,
    override_mpp: float | None = None,
    follow_links: bool = False,
) -> Draft:
    """Return a row for each slide that has an annotation of its name.

    If none has, `by_class` takes each image's folder for its label. `mpp` is for the slides
    that state none, and `override_mpp` for all.
    """
    files = list_files(folder, follow_links)
    images = [path.relative_to(folder) for path in group_slides(files)]
    outlines = [path.relative_to(folder) for path in _outline_files(files)]
    scans = (scans_of(folder / path) for path in images if not is_mask_name(path))
    slides = [scan.relative_to(folder) for scan in chain.from_iterable(scans)]
    draft = _pair(slides, [*outlines, *filter(is_mask_name, images)])
    if by_class and not draft.rows:
        draft = _by_folder(slides, draft.orphans)
    if not draft.rows:
        found = name_some(map(str, [*draft.unannotated, *draft.orphans])) or "no slides"
        raise ManifestError(
            f"No slide in {folder} has an annotation of the same name, as x.ndpi has x.ndpi.ndpa"
            f"{', and there is no folder for each class' * by_class} (found {found}). "
            f"Rename them, or write {folder / MANIFEST_NAME} yourself."
        )
    lacking = _lacking_mpp([folder / row["slide"] for row in draft.rows], mpp)
    names = (row["slide"] for row in draft.rows)
    return replace(draft, sizes={n: mpp if folder / n in lacking else override_mpp for n in names})


def write_manifest(manifest: Path, rows: Sequence[Mapping[str, object]]) -> None:
    write_csv(manifest, [rows[0], *([row.get(name) for name in rows[0]] for row in rows)])


def _lacking_mpp(slides: list[Path], mpp: float | None) -> set[Path]:
    """Return the slides that `mpp` is for. The manifest's column would override the others' own."""
    lacking, conflicts = set(), {}
    for slide in slides:
        try:
            if fallback_mpp(slide, mpp):
                lacking.add(slide)
        except PixelSizeError as error:
            conflicts[slide.name] = error
        except SlideError as error:
            log.warning("%s Its mpp is left empty.", error)
    if conflicts and not lacking:  # then it can only have been meant to override
        raise next(iter(conflicts.values()))
    if conflicts:
        log.warning(
            "These state another pixel size than --mpp, and keep it: %s. "
            "Where a file is wrong, fill in its row's mpp.",
            name_some(conflicts),
        )
    return lacking


def _by_folder(slides: list[Path], orphans: list[Path]) -> Draft:
    """Read CLASS/x.png, also below a folder for the split, and below one for the patient."""
    in_folders = [slide for slide in slides if slide.parent.name]
    if len({fold(slide.parent.name) for slide in in_folders}) < 2:
        return Draft([], slides, orphans)
    above = {slide.parent.parent for slide in in_folders if not _split_of(slide.parent.parent.name)}
    rows = []
    for slide in in_folders:
        outer = slide.parent.parent
        label = slide.parent.name.lstrip(_FORMULA_STARTS)
        patient = outer.name.lstrip(_FORMULA_STARTS) if outer in above and len(above) > 1 else ""
        split = next(filter(None, map(_split_of, outer.parts)), "")
        rows.append({"slide": as_cell(slide), "label": label, "patient": patient, "split": split})
    if all(row["split"] != "val" for row in rows):  # then it is drawn from those that would train
        rows = [row | {"split": ""} if row["split"] == "train" else row for row in rows]
    return Draft(rows, [slide for slide in slides if not slide.parent.name], orphans)


def _split_of(folder: str) -> str | None:
    return SPLIT_NAMES.get(fold(folder))


def is_mask_name(path: Path) -> bool:
    return path.suffix.lower() in MASK.suffixes and bool(
        _MASK_ENDING.search(fold(path.stem)) or fold(path.parent.name) in _MASK_FOLDERS
    )


def _outline_files(files: list[Path]) -> list[Path]:
    found = (p for p in files if p.suffix.lower() in OUTLINE_SUFFIXES and not _is_metadata(p))
    return sorted(found, key=lambda path: (OUTLINE_SUFFIXES.index(path.suffix.lower()), path))


def pair_annotations(slides: list[Path], files: list[Path]) -> dict[Path, Path]:
    """Return the annotation among `files` that a draft would give each slide."""
    rows = _pair(slides, [*_outline_files(files), *filter(is_mask_name, files)]).rows
    return {Path(row["slide"]): Path(row["annotation"]) for row in rows}


def _is_metadata(path: Path) -> bool:
    """Whether this is some other XML: scanners leave their own beside slides."""
    try:
        annotation_format(path)
    except AnnotationError:
        return path.suffix.lower() == ".xml"
    return False


def _pair(slides: list[Path], annotations: Iterable[Path]) -> Draft:
    """Pair within folders first; what is left, with the one slide of its name that is nearest."""
    named: dict[tuple[Path | None, str], list[Path]] = defaultdict(list)
    for slide in slides:
        names = {fold(slide.name), fold(slide.stem), _IMAGE_ENDING.sub("", fold(slide.stem))}
        for place in product([slide.parent, None], names):
            named[place].append(slide)
    claims = []
    for annotation in annotations:
        strokes = DRAWING_NAME.fullmatch(annotation.name)
        stem = fold(strokes[1] if strokes else annotation.stem)
        places = product([annotation.parent, None], [stem, _MASK_ENDING.sub("", stem)])
        candidates = next(filter(None, map(named.get, places)), [])
        claims.append((annotation, _nearest(annotation, candidates)))
    claims.sort(key=lambda claim: all(slide.parent != claim[0].parent for slide in claim[1]))
    # The viewer's strokes mark only examples, so any other annotation says more.
    claims.sort(key=lambda claim: bool(DRAWING_NAME.fullmatch(claim[0].name)))
    paired, orphans = dict[Path, Path](), []
    for annotation, nearest in claims:
        if len(nearest) == 1 and nearest[0] not in paired:
            paired[nearest[0]] = annotation
        else:
            orphans.append(annotation)
    unannotated = [slide for slide in slides if slide not in paired]
    rows = [{"slide": as_cell(a), "annotation": as_cell(b)} for a, b in sorted(paired.items())]
    return Draft(rows, unannotated, sorted(orphans))


def _nearest(annotation: Path, slides: list[Path]) -> list[Path]:
    """Return the slides that have the fewest folders not in common with the annotation."""
    folders = set(annotation.parts[:-1])
    distances = [len(folders.symmetric_difference(slide.parts[:-1])) for slide in slides]
    least = min(distances, default=0)
    return [slide for slide, distance in zip(slides, distances, strict=True) if distance == least]


def as_cell(path: Path) -> str:
    """Return a path that a spreadsheet won't take for a formula."""
    text = path.as_posix()
    return f"./{text}" if text.startswith(tuple(_FORMULA_STARTS)) else text
