"""What must hold for a tiled cohort before anything trains on it."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from steadyslide.core.errors import name_some
from steadyslide.data.checks.duplicates import Overlap
from steadyslide.data.splits.assignment import SPLITS, describe_splits
from steadyslide.data.tiles.cohort import TiledSlide
from steadyslide.settings.data import CheckSettings


class Check(NamedTuple):
    """A column that must lie in a range."""

    table: str
    column: str
    low: float | None = None
    high: float | None = None


def checks(limits: CheckSettings) -> dict[Check, str]:
    """Return what to say of a row that fails each check, to be filled in with its values."""
    return {
        Check("slides", "unmapped_classes", high=0): (
            "{name} has classes that params.yaml doesn't know: {unknown_names}. List each under "
            "labels.target, labels.other, labels.unlabelled, labels.reviewed or labels.ignore."
        ),
        Check("slides", "outlines_outside", high=0): (
            "{name} has outlines outside the slide: {outside}. "
            "Check that the manifest pairs it with its own annotation."
        ),
        Check("slides", "mpp", low=limits.min_mpp, high=limits.max_mpp): (
            "{name} has {mpp:g} µm/px, outside {low:g} to {high:g}. "
            "Correct the manifest's mpp column, or validate.min_mpp and validate.max_mpp."
        ),
        Check("slides", "annotation_on_tissue", low=limits.min_annotation_on_tissue): (
            "{name} has only {annotation_on_tissue:.0%} of its annotated target on tissue. Look at "
            "it with `steadyslide inspect ANNOTATION --slide SLIDE --draw check.png`."
        ),
        Check("slides", "usable_tiles", low=limits.min_tiles_per_slide): (
            "{name} gives {usable_tiles} usable tiles, under {low} (rejected: {rejected}). "
            "Check its labels and µm/px, or take it out of the manifest."
        ),
        Check("patients", "splits", high=1): (
            "Patient {name} is in several splits: {slides}. Give all their rows one split, or take "
            "the odd ones out of the manifest."
        ),
        Check("images", "splits", high=1): (
            "The same image is in several splits: {slides}. Keep one of them in the manifest."
        ),
        Check("near_duplicates", "matches", high=0): (
            "{name} shows the same tissue as {others}. Give them one patient, or keep one of them "
            "in the manifest. If you look and they differ, add {pair} to the list "
            "validate.not_duplicates in params.yaml."
        ),
        Check("splits", "labelled_tiles", low=limits.min_tiles_per_split): (
            "The {name} split has {labelled_tiles} labelled tiles, fewer than {low} ({slides}). "
            "Add slides, or change the split settings."
        ),
        Check("splits", "missing_classes", high=0): (
            "The {name} split lacks a class: {counts} ({slides}). Add slides with it, check labels "
            "in params.yaml, or change split.seed there to assign patients anew."
        ),
        Check("splits", "rarest_class_share", low=limits.min_class_share): (
            "In the {name} split the rarest class is {rarest_class_share:.1%} ({slides}). Add "
            "slides with more of it, or lower validate.min_class_share."
        ),
    }


def tables(slides: Sequence[TiledSlide], duplicates: Sequence[Overlap]) -> dict[str, pd.DataFrame]:
    """Return one row for each slide, patient, distinct image and split."""
    rows, folds = pd.DataFrame(map(_slide_row, slides)), len(slides[0].splits)
    patients, images, splits = [], [], []
    # Blank images are all alike, and leak nothing.
    hashes = [one.where(rows.kept > 0, rows["name"]) for one in (rows.sha256, rows.pixels_sha256)]
    for fold in range(folds):
        own, suffix = rows.assign(split=rows.splits.str[fold]), f" (fold {fold})" * (folds > 1)
        own["placed"] = own["name"] + " (" + own.split + ")"
        patients.append(_spread(own, own.patient, "patient"))
        images += [_spread(own, key, "name") for key in hashes]
        splits += [_split_row(name + suffix, own, own[own.split == name]) for name in SPLITS]
    return {
        "slides": rows.astype({"mpp": float}),  # native pixels have none, and are not held to it
        "near_duplicates": _duplicates_table(slides, duplicates),
        "patients": pd.concat(patients).drop_duplicates(ignore_index=True),
        "images": pd.concat(images).drop_duplicates(ignore_index=True),
        "splits": pd.DataFrame(splits),
    }


def placed(slide: TiledSlide) -> str:
    return f"{slide.name} ({describe_splits(slide.splits)})"


def _slide_row(slide: TiledSlide) -> dict[str, object]:
    facts = slide.facts
    return {
        **slide.model_dump(exclude={"facts"}),
        **facts.model_dump(),
        "usable_tiles": facts.labelled if slide.has_labels else facts.kept,
        "unmapped_classes": len(facts.unknown_names),
        "unknown_names": name_some(facts.unknown_names, 20),
        "outlines_outside": len(facts.outside),
        "outside": name_some(facts.outside),
        "rejected": name_some(f"{n} {why}" for why, n in facts.rejected.items()) or "none",
    }


def _duplicates_table(slides: Sequence[TiledSlide], duplicates: Sequence[Overlap]) -> pd.DataFrame:
    matches: list[list[TiledSlide]] = [[] for _ in slides]
    for first, second, _ in duplicates:
        matches[first].append(slides[second])
    return pd.DataFrame(
        {
            "name": placed(slide),
            "matches": len(others),
            "others": name_some(map(placed, others)),
            "pair": json.dumps([one.name for one in (slide, *others)], ensure_ascii=False),
        }
        for slide, others in zip(slides, matches, strict=True)
    )


def _spread(rows: pd.DataFrame, key: "pd.Series[str]", name: str) -> pd.DataFrame:
    # One slide of each split first, so that a shortened list still shows the clash.
    ordered = rows.assign(key=key, turn=rows.groupby([key, "split"]).cumcount()).sort_values("turn")
    return ordered.groupby("key").agg(
        name=(name, "first"), splits=("split", "nunique"), slides=("placed", name_some)
    )


def _split_row(name: str, cohort: pd.DataFrame, rows: pd.DataFrame) -> dict[str, object]:
    names = list(cohort.classes.iloc[0])
    # Among several targets, nothing need be `other`.
    required = names if len(names) == 2 else names[1:]
    counts = {one: sum(classes[one] for classes in rows.classes) for one in required}
    return {
        "name": name,
        "slides": name_some(rows.name) or "no slides",
        "labelled_tiles": int(rows.labelled.sum()),
        "counts": ", ".join(f"{count} {one}" for one, count in counts.items()),
        "missing_classes": list(counts.values()).count(0),
        "rarest_class_share": min(counts.values()) / max(sum(counts.values()), 1),
    }
