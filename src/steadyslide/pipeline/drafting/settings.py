"""Choosing the nearest recipe for a cohort, and fitting it to the cohort."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from statistics import median, median_high
from typing import Any

from steadyslide.core.errors import CheckError, list_faults, name_some
from steadyslide.data.splits.assignment import SPLITS, assign
from steadyslide.io.manifests.entry import Entry
from steadyslide.pipeline.drafting.checking import Cover, cohort_faults, measure_cover, read_each
from steadyslide.pipeline.drafting.classes import Classes, find_classes
from steadyslide.pipeline.drafting.names import is_common_tissue
from steadyslide.pipeline.drafting.survey import Form, Sighting, survey, typical_form
from steadyslide.settings.data import CheckSettings, SplitSettings
from steadyslide.settings.labels import MAX_CLASSES, UNCLASSIFIED, LabelSettings, name_key
from steadyslide.settings.params import Params
from steadyslide.tasks import find_task

Sections = dict[str, Any]

_TASKS = {
    "cervix": "a mask of regions",
    "tubules": "a mask of separate objects, since they are numbered",
    "nuclei": "a mask of separate objects, since they are as small as cells",
    "lymphocytes": "points",
    "mitoses": "points, since the objects are small and far apart",
    "lymphoma": "a class for each image, by a vote of its tiles",
    "idc": "a class for each image, which is one tile",
}
_USUAL_MPP = 0.5  # only to tell cells from regions, in images that state none
_DOT_UM, _CELL_UM = 4, 16  # the largest diameters; touching cells lie within the latter too
_APART_UM = 32
_SMALLEST_TILE, _LARGEST_PATCH = 32, 128
_FEW_EXAMPLES, _MOST_TISSUE, _ALL_TISSUE = 0.15, 0.5, 0.9  # shares of the tissue that are marked
_MISPLACED = 0.3  # of a target on tissue
_SEEDS, _SHARES = 200, (0.2, 0.25, 1 / 3)


@dataclass(frozen=True)
class Drafted:
    sections: Sections
    reasons: list[str]
    classes: list[set[object]]  # those on each slide, of the ones that every split needs

    def with_split(self, entries: Sequence[Entry]) -> "Drafted":
        """`entries` are the same rows as they stand in the project, since names decide splits."""
        needed = set().union(*self.classes)
        named = [replace(entry, patient=entry.patient_name) for entry in entries]

        def holds_all(split: Sections) -> bool:
            held: dict[str, set[object]] = {name: set() for name in SPLITS}
            assigned = assign(named, SplitSettings(**split), {})
            for entry, classes in zip(assigned, self.classes, strict=True):
                held[entry.splits[0]] |= classes
            return all(classes == needed for classes in held.values())

        is_given = any(entry.split == "test" for entry in entries)
        options = [
            {"seed": seed, "val": round(share, 3), "test": None if is_given else round(share, 3)}
            for share, seed in product(_SHARES, range(_SEEDS if len(entries) < 1000 else 5))
        ]
        split = next(filter(holds_all, options), None)
        reason = f"seed {split['seed']} gives every split every class" if split else (
            "none was found that gives train, val and test every class, so the data checks will "
            "fail. Add slides with the rarer classes"
        )  # fmt: skip
        sections = self.sections | {"split": split or options[0]}
        return Drafted(sections, [*self.reasons, f"Split: {reason}."], self.classes)


def draft_settings(
    name: str, entries: Sequence[Entry], read_recipe: Callable[[str], Sections]
) -> Drafted:
    """Return params.yaml's sections, or raise one error with all that is wrong with the data."""
    faults: list[str] = []
    seen = read_each("Reading", survey, entries, faults)
    faults += cohort_faults(entries, [one.entry for one in seen])
    sizes = [one.mpp for one in seen if one.mpp]
    if sizes and (lacking := [one.entry.name for one in seen if not one.mpp]):
        faults.append(
            f"These state no µm/px, as the others do: {name_some(lacking)}. Give it with --mpp, "
            "or in the manifest's mpp column."
        )
        seen = [replace(one, entry=replace(one.entry, mpp=one.mpp or sizes[0])) for one in seen]
    if not any(one.names for one in seen):
        raise _refusal([*faults, "No slide that can be read has a label, an outline or a point."])

    form = typical_form((one for one in seen if not one.entry.label), _USUAL_MPP)
    classes = find_classes(seen, are_points=bool(form and form.diameter < _DOT_UM))
    if len(classes.targets) > MAX_CLASSES:
        fault = f"There are over {MAX_CLASSES} classes: {name_some(classes.targets)}. Merge some."
        raise _refusal([*faults, fault])
    faults += [
        f"No shape in {one.entry.annotation} has a class, and there are several. Classify them."
        for one in seen
        if classes.roles["ignore"] and one.names.keys() == {""}
    ]
    side = median_high(one.side for one in seen)
    recipe = _nearest_recipe(seen, form, classes, side)
    sections = _from_recipe(read_recipe(recipe), name, classes)
    reasons = [f"Task: {_TASKS[recipe]}. It trains as the recipe {recipe} does."]
    reasons += _describe_classes(classes, seen)
    reasons.append(_fit_pixel_size(sections, sizes, side))

    params = Params.model_validate(sections)
    task = find_task(params.task, params.evaluate.post_processing)
    assert task
    annotated = [one.entry for one in seen if one.entry.annotation]
    covers = read_each("Checking", partial(measure_cover, params, task), annotated, faults)
    usual = median(cover.on_tissue for cover in covers) if covers else 1
    faults += [
        f"{cover.entry.annotation} has only {cover.on_tissue:.0%} of its target on the tissue of "
        f"{cover.entry.slide.name}. Check that it was drawn on this slide."
        for cover in covers
        if cover.on_tissue < _MISPLACED * usual
    ]
    if faults:
        raise _refusal(faults)

    if form and params.task != "tiles":
        is_sparse, reason = _sparseness(classes, covers, form, params.task == "points")
        sections["labels"]["sparse"] = is_sparse
        reasons.append(reason)
    sections["validate"], limits = _limits(seen, covers, sizes, sections["labels"].get("sparse"))
    return Drafted(sections, [*reasons, limits], _classes_by_slide(seen, sections))


def _refusal(faults: Sequence[str]) -> CheckError:
    return CheckError(f"No project was made. Mend these, and run again:\n  {list_faults(faults)}")


def _nearest_recipe(
    seen: Sequence[Sighting], form: Form | None, classes: Classes, side: int
) -> str:
    if form is None or any(one.entry.label and one.entry.annotation for one in seen):
        return "idc" if side <= _LARGEST_PATCH else "lymphoma"
    is_one_kind = len(classes.targets) == 1 and not classes.roles["other"]
    if form.diameter < _CELL_UM and is_one_kind and form.spacing >= _APART_UM:
        return "mitoses"
    if form.diameter < _DOT_UM:
        return "lymphocytes"
    if form.diameter < _CELL_UM and (is_one_kind or form.spacing < _CELL_UM):
        return "nuclei" if len(classes.targets) == 1 else "lymphocytes"
    return "tubules" if classes.are_numbered else "cervix"


def _from_recipe(recipe: Sections, name: str, classes: Classes) -> Sections:
    """Leave out what describes the recipe's public data, and the runs that repeat its paper."""
    name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    slug = re.sub("[^a-z0-9_]+", "-", name.lower()).lstrip("0123456789_-")[:60].rstrip("-")
    recipe["evaluate"]["stress_domains"] = None
    recipe["gate"]["floors"] = {"*": min(recipe["gate"]["floors"].values())}
    return recipe | {
        "name": slug or "model",
        "folds": 1,
        "labels": classes.as_labels(),
        "split": {},
        "runs": {name: run for name, run in recipe["runs"].items() if "train" not in run},
    }


def _fit_pixel_size(sections: Sections, sizes: Sequence[float], side: int) -> str:
    tile, train = sections["tile"], sections["train"]
    own = float(f"{median(sizes):.4g}") if sizes else None
    if coarser := train.pop("mpp", None):
        tile.update(mpp=coarser, size=round(tile["size"] * tile["mpp"] / coarser))
    wanted = tile["mpp"] or 1.0
    if sections["task"] == "tiles" and side <= _LARGEST_PATCH:
        wanted, tile["size"] = 0, max(side, _SMALLEST_TILE)
        train["patch"] = tile["size"] // train["coarsest"] * train["coarsest"]
    elif own:  # an image must hold some tiles
        wanted = min(wanted, float(f"{side * own / 2 / tile['size']:.2g}"))
    if own:
        tile["mpp"] = max(wanted, own)
        span = " to ".join(dict.fromkeys(f"{size:.4g}" for size in (min(sizes), max(sizes))))
        return f"Pixel size: the model works at {tile['mpp']:g} µm/px. The slides have {span}."
    # In native pixels, one stands for a micrometre.
    for section in tile, sections["evaluate"], sections["evaluate"].get("post_processing", {}):
        for key in section:
            if unit := re.search("_um(2?)$", key):
                section[key] = round(section[key] / _USUAL_MPP ** int(unit[1] or 1), 2)
    tile["mpp"] = None
    return (
        "Pixel size: no image states one, so the model works in their own pixels. It suits only "
        "this magnification, and gives no mm². If you know it, make the project again with --mpp."
    )


def _describe_classes(classes: Classes, seen: Sequence[Sighting]) -> list[str]:
    slides = Counter(key for one in seen for key in set(map(name_key, one.names)))
    counted = [
        f"{title} (on {count:,} slides)" if (count := sum(slides[name_key(n)] for n in names))
        else title
        for title, names in classes.targets.items()
    ]  # fmt: skip
    lines = [f"Classes: {', '.join(counted)}."]
    if slides[""]:
        fate = "are ignored" if classes.roles["ignore"] else "count as that"
        lines.append(f"Shapes that have no class, on {slides['']:,} slides, {fate}.")
    meanings = {
        "Not a target": classes.roles["other"],
        "The region that was gone through": classes.roles["reviewed"],
        "Left out": [name for name in classes.roles["unlabelled"] if name not in classes.rare],
        "Left out, since train, val and test need a patient each that has it": classes.rare,
    }
    return lines + [f"{what}: {', '.join(names)}." for what, names in meanings.items() if names]


def _sparseness(
    classes: Classes, covers: Sequence[Cover], form: Form, are_points: bool
) -> tuple[bool, str]:
    """Unmarked tissue is the only negative example that one class alone can have."""
    names = [*classes.targets, *classes.roles["other"]]
    marked = median(cover.marked for cover in covers)
    if are_points or max(form) < _CELL_UM:
        is_sparse = len(names) > 1 and form.spacing >= _APART_UM
        found = "they lie far apart" if is_sparse else "every object seems to be marked"
    else:
        leaves_examples = not _FEW_EXAMPLES <= marked < _MOST_TISSUE
        is_sparse = leaves_examples or any(map(is_common_tissue, names))
        is_sparse &= len(names) > 1 and marked < _ALL_TISSUE
        found = f"they cover {marked:.0%} of a typical slide's tissue"
    if is_sparse:
        return True, (
            f"Labels: sparse; {found}. Unmarked tissue is left out. If it is of none of these "
            "classes, set labels.sparse to false."
        )
    way_out = "set labels.sparse to true" if len(names) > 1 else (
        "mark some of the class `other` too, and set labels.sparse to true"
    )  # fmt: skip
    return False, (
        f"Labels: complete; {found}. Unmarked tissue is learnt as `other`. If you marked only "
        f"examples, {way_out}."
    )


def _limits(
    seen: Sequence[Sighting], covers: Sequence[Cover], sizes: Sequence[float], is_sparse: bool
) -> tuple[Sections, str]:
    usual, labelled = CheckSettings(), [one for one in seen if one.entry.has_labels]
    # Each slide gives a tile, and a fifth of them validate.
    tiles = min(usual.min_tiles_per_split, max(len(labelled) // 10, 1))
    palest = min(covers, key=lambda cover: cover.on_tissue, default=None)
    on_tissue = max(math.floor(10 * palest.on_tissue - 1) / 10, 0) if palest else 1
    may_give_none = any(one.entry.label for one in seen) or (
        is_sparse and not all(c.marked for c in covers)
    )
    limits = {
        "min_tiles_per_split": tiles,
        "min_tiles_per_slide": int(not may_give_none),
        "min_class_share": 0,
        "min_annotation_on_tissue": min(usual.min_annotation_on_tissue, on_tissue),
        "min_mpp": min([usual.min_mpp, *(round(0.9 * size, 3) for size in sizes)]),
        "max_mpp": max([usual.max_mpp, *(round(1.1 * size, 3) for size in sizes)]),
    }
    reason = (
        f"Checks, for {len(labelled):,} labelled slides: each split needs every class, and "
        f"{tiles} or more tiles."
    )
    if palest and palest.on_tissue < usual.min_annotation_on_tissue:
        reason += (
            f" Only {palest.on_tissue:.0%} of the target in {palest.entry.slide.name} lies on "
            "tissue, which they allow: look at it with `steadyslide inspect --draw`."
        )
    return limits, reason


def _classes_by_slide(seen: Sequence[Sighting], sections: Sections) -> list[set[object]]:
    labels = LabelSettings(**sections["labels"])
    meanings, needed = labels.meanings(), set[object](range(1, len(labels.targets) + 1))
    if len(needed) == 1 and (labels.sparse or sections["task"] == "tiles"):
        needed.add("other")
    # A name that is not listed is a number or none, and so the one target.
    return [
        needed & {meanings.get(name_key(name or UNCLASSIFIED), 1) for name in one.names}
        for one in seen
    ]
