"""What summary.json says of a segmentation: areas, counts or the voted class."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from steadyslide.inference.regions import area_name
from steadyslide.inference.segment import Segmentation
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.results.folders import Summary
from steadyslide.io.slides.slide import Slide
from steadyslide.models.card import ModelCard


@dataclass
class Census:
    """Notes each shape that passes: of objects and points, the class, centre and measurement."""

    card: ModelCard
    regions: int = 0
    _values: "array[float]" = field(default_factory=lambda: array("d"))

    @property
    def counts(self) -> bool:
        return self.card.task == "points" or self.card.post_processing.objects

    def passing(self, shapes: Iterable[Shape]) -> Iterator[Shape]:
        for shape in shapes:
            self.regions += 1
            if self.counts:
                centre = shape.geometry.centroid
                number = self.card.classes.index(str(shape.name))
                self._values.extend([number, centre.x, centre.y, *shape.measurements.values()])
            yield shape

    def table(self) -> Iterator[Sequence[object]]:
        yield (
            "class",
            "x",
            "y",
            "probability" if self.card.task == "points" else area_name(self.card),
        )
        for number, x, y, value in zip(*[iter(self._values)] * 4, strict=True):
            yield self.card.classes[int(number)], round(x, 2), round(y, 2), value

    def measurements(
        self, numbers: Sequence[int]
    ) -> "np.ndarray[tuple[int], np.dtype[np.float64]]":
        rows = np.array(self._values).reshape(-1, 4)
        return rows[np.isin(rows[:, 0], numbers), 3]


def findings(result: Segmentation, census: Census, slide: Slide) -> Summary:
    card = census.card
    cell_px = result.grid.scale_x * result.grid.scale_y
    cell_mm2 = cell_px * np.prod(slide.require_mpp()) / 1e6 if card.mpp else None
    tissue_mm2 = cell_mm2 and result.tissue_cells * cell_mm2

    def area(name: str, cells: int) -> Summary:
        if cell_mm2 is None:
            return {f"{name}_mm2": None, f"{name}_px": round(cells * cell_px)}
        return {f"{name}_mm2": round(cells * cell_mm2, 6)}

    def amounts(name: str, numbers: Sequence[int]) -> Summary:
        is_points = card.task == "points"
        found = {} if is_points else area(name, int(result.class_cells[numbers].sum()))
        if census.counts:
            values = census.measurements(numbers)
            found["count"] = len(values)
            found["count_per_mm2"] = round(len(values) / tissue_mm2, 2) if tissue_mm2 else None
        if card.post_processing.objects:
            found[f"object_{area_name(card)}"] = {
                statistic.__name__: round(float(statistic(values)), 2) if len(values) else None
                for statistic in (np.mean, np.median)
            }
        return found

    targets = list(range(1, len(card.classes)))
    summary: Summary = {"target": card.classes[1] if len(targets) == 1 else None}
    if card.post_processing.vote:
        summary["vote"] = _vote(result, card)
    summary |= amounts("target_area", targets) | area("tissue_area", result.tissue_cells)
    if len(targets) > 1:
        summary["classes"] = {card.classes[n]: amounts("area", [n]) for n in targets}
    return summary | {"regions": census.regions}


def _vote(result: Segmentation, card: ModelCard) -> Summary | None:
    if (vote := result.vote) is None:
        return None
    return {
        "class": card.classes[vote.winner],
        "close": vote.is_close(card.post_processing),
        "lead": round(vote.lead, 4),
        "tiles": vote.tiles,
        "shares": dict(zip(card.classes, vote.shares.round(4).tolist(), strict=True)),
    }
