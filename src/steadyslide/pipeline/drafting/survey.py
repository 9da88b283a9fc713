"""What each slide and its annotation hold, read with no settings to go by."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from scipy.spatial import KDTree

from steadyslide.core.geometry import Points
from steadyslide.data.labels.marks import to_marks
from steadyslide.io.annotations.masks import RasterMask
from steadyslide.io.annotations.reading import MASK, annotation_format, read_annotation
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.slides.slide import Slide, open_slide
from steadyslide.pipeline.drafting.names import role_of
from steadyslide.settings.labels import UNCLASSIFIED, name_key

_MASK_SIDE = 4096  # a larger mask is looked at in reduced size


class Form(NamedTuple):
    """Of a file's shapes, in level-0 pixels."""

    diameter: float  # half of the marked area lies in smaller ones; 0 for points
    spacing: float  # the median distance to the nearest other


@dataclass(frozen=True)
class Sighting:
    entry: Entry
    mpp: float | None
    side: int  # the shorter one, in level-0 pixels
    names: Counter[str] = field(default_factory=Counter)  # shapes by class; "" has none
    regions: frozenset[str] = frozenset()  # the classes that have only drawn outlines
    form: Form | None = None  # None where nothing is marked


def survey(entry: Entry) -> Sighting:
    with open_slide(entry.slide, entry.mpp) as slide:
        seen = Sighting(entry, slide.mpp and max(slide.mpp), min(slide.width, slide.height))
        if entry.annotation and annotation_format(entry.annotation) == MASK:
            seen = _with_mask(seen, RasterMask(entry.annotation), slide)
        elif entry.annotation:
            shapes = read_annotation(entry.annotation, slide).shapes
            marks = to_marks(entry.annotation, shapes, {}, slide)
            seen = _with_shapes(seen, [mark.shape for mark in marks if not mark.is_reviewed])
    return replace(seen, names=Counter([entry.label])) if entry.label else seen


def _with_shapes(seen: Sighting, shapes: list[Shape]) -> Sighting:
    # Cells that were detected inside classified regions are not what was drawn.
    if any(one.is_outline and one.name and not role_of(one.name) for one in shapes):
        shapes = [one for one in shapes if not one.is_detected_outline]
    names = Counter[str]()
    for shape in shapes:
        names[_name(shape)] += int(shapely.get_num_geometries(shape.geometry))
    work = [one for one in shapes if role_of(_name(one)) in (None, "other")]
    parts = shapely.get_parts([one.nucleus or one.geometry for one in work])
    areas = shapely.area(parts)
    is_counted = areas == 0 if 2 * np.count_nonzero(areas) < len(areas) else areas > 0
    return replace(
        seen,
        names=names,
        regions=frozenset(names) - {_name(one) for one in shapes if not one.is_outline},
        form=_form(areas[is_counted], shapely.get_coordinates(shapely.centroid(parts[is_counted]))),
    )


def _name(shape: Shape) -> str:
    """An object's own name stands for a class, unless it is like `Annotation 7`."""
    name = shape.name or next((one for one in shape.aliases if not one[-1].isdigit()), "")
    return "" if name_key(name) == UNCLASSIFIED else name


def _with_mask(seen: Sighting, mask: RasterMask, slide: Slide) -> Sighting:
    own = mask.grid_on(slide)
    grid = own.coarsened(math.ceil(max(own.width, own.height) / _MASK_SIDE))
    is_marked = np.array([value != mask.background for value in mask.counts], np.uint8)
    _, _, statistics, centres = cv2.connectedComponentsWithStats(
        mask.window(own, is_marked, grid, grid.box), connectivity=4
    )
    areas = statistics[1:, cv2.CC_STAT_AREA] * grid.scale_x * grid.scale_y
    names = Counter(mask.names(value)[-1] for value in mask.counts if value != mask.background)
    return replace(seen, names=names, form=_form(areas, grid.to_level0(centres[1:].astype(float))))


def _form(areas: Points, centres: Points) -> Form | None:
    if not len(areas):
        return None
    ordered = np.sort(areas)
    typical = ordered[ordered.cumsum().searchsorted(ordered.sum() / 2)]
    distances, _ = KDTree(centres).query(centres, [2])  # infinite for a lone one
    return Form(2 * math.sqrt(typical / math.pi), float(np.median(distances)))


def typical_form(sightings: Iterable[Sighting], unknown_mpp: float) -> Form | None:
    """Return the cohort's median, in µm."""
    forms = [np.multiply(one.form, one.mpp or unknown_mpp) for one in sightings if one.form]
    return Form(*np.median(forms, 0).tolist()) if forms else None
