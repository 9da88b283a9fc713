"""The slides, pairs and manifest columns that the training of one fold reads."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from steadyslide.core.errors import CheckError
from steadyslide.core.files import file_digest
from steadyslide.data.tiles.cohort import LISTING, TiledSlide, read_listing
from steadyslide.data.tiles.pairs import Pair, read_pairs
from steadyslide.pipeline.project import Project
from steadyslide.settings.labels import name_key
from steadyslide.settings.training import TrainSettings

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingSet:
    project: Project
    slides: Sequence[TiledSlide]
    fold: int

    def of(self, split: str) -> list[TiledSlide]:
        return [slide for slide in self.slides if slide.splits[self.fold] == split]

    def tiled(self, split: str) -> list[TiledSlide]:
        """Unlabelled rescans train as pairs, and not as tiles too."""
        paired = {name for pair in self._pairs for name in (pair.reference, pair.rescan)}
        return [one for one in self.of(split) if one.has_labels or one.name not in paired]

    def sections(self) -> list[list[str]]:
        """Return the shards of each training section's pairs."""
        names, sections = {slide.name for slide in self.of("train")}, defaultdict(list)
        for pair in self._pairs:
            if pair.reference in names:
                sections[pair.reference].append(pair.shard)
        return list(sections.values())

    def slide_weights(self, settings: TrainSettings) -> list[float]:
        """Return how often each training slide is drawn from, by its row in the manifest."""
        slides = self.tiled("train")
        weights = [1.0] * len(slides)
        for column, by_value in settings.slide_weights.items():
            entries = self.project.entries(self.fold)
            rows = {
                e.name: {name_key(k): name_key(v) for k, v in e.columns.items()} for e in entries
            }
            table = {name_key(value): weight for value, weight in by_value.items()}
            values = [rows[slide.name].get(name_key(column), "") for slide in slides]
            if table.keys().isdisjoint(values):
                logger.warning(
                    "No training slide has %s in the column %s, so slide_weights does nothing.",
                    " or ".join(by_value),
                    column,
                )
            weights = [w * table.get(value, 1) for w, value in zip(weights, values, strict=True)]
        return weights

    @cached_property
    def _pairs(self) -> list[Pair]:
        return read_pairs(self.project.tiles)


def checked_slides(project: Project) -> list[TiledSlide]:
    checks, listing = project.read(project.checks), project.require(project.tiles / LISTING)
    if not checks["passed"] or checks["tiles_sha256"] != file_digest(listing):
        raise CheckError(f"These tiles have not passed {project.checks}. Run `dvc repro`.")
    return read_listing(project.tiles)


def training_set(
    project: Project, listing: Sequence[TiledSlide], fold: int, most: int | None = None
) -> TrainingSet:
    """Take the training and validation slides, or about `most` of them, in the same shares."""
    slides = [slide for slide in listing if slide.splits[fold] != "test"]
    if most is None:
        return TrainingSet(project, slides, fold)
    chosen = []
    for split in ("train", "val"):
        usable = [slide for slide in slides if slide.splits[fold] == split and slide.facts.labelled]
        count = max(round(most * len(usable) / len(slides)), 1)
        chosen += sorted(usable, key=lambda slide: slide.sha256)[:count]
    return TrainingSet(project, chosen, fold)
