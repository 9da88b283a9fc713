"""The stage `tile`."""

from collections import Counter

from steadyslide.core.errors import AnnotationError
from steadyslide.data.tiles.cohort import Tiler, read_listing
from steadyslide.data.tiles.cutting import Tiling
from steadyslide.pipeline.project import Project


def tile(project: Project, scheduler: str | None = None) -> str:
    params = project.params
    # A cluster's workers start in other folders.
    shared = Project(project.root.resolve()) if scheduler else project
    tiler = Tiler(
        shared.tiles, Tiling(project.task.cutter, project.task.labels, params.tile, params.labels)
    )
    new = tiler.tile_cohort(shared.entries(fold=0), scheduler)
    facts = [slide.facts for slide in read_listing(project.tiles)]
    if (
        params.labels.sparse
        and len(params.labels.targets) == 1
        and not any(f.classes["other"] for f in facts)
    ):
        raise AnnotationError(
            "labels.sparse leaves unmarked tissue out, and no slide has an example of what is not "
            f"{params.labels.class_names[1]}. Mark some, with the class `other` or one under "
            "labels.other, on slides of every split."
        )
    rejected = sum((Counter(slide.rejected) for slide in facts), Counter[str]())
    reasons = "".join(f", {count:,} {reason}" for reason, count in rejected.most_common())
    return (
        f"Tiled {new} of {len(facts)} slides anew. Of {sum(f.planned for f in facts):,} tiles: "
        f"{sum(f.kept for f in facts):,} kept{reasons}."
    )
