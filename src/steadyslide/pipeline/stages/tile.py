"""The stage `tile`."""

from collections import Counter
from collections.abc import Sequence

from steadyslide.core.errors import AnnotationError, SlideError
from steadyslide.data.tiles.cohort import TiledSlide, Tiler, TilingError, read_listing
from steadyslide.data.tiles.cutting import Tiling
from steadyslide.pipeline.project import Project


def tile(project: Project, scheduler: str | None = None) -> str:
    params = project.params
    # A cluster's workers start in other folders.
    shared = Project(project.root.resolve()) if scheduler else project
    tiler = Tiler(
        shared.tiles, Tiling(project.task.cutter, project.task.labels, params.tile, params.labels)
    )
    try:
        new = tiler.tile_cohort(shared.entries(fold=0), scheduler)
    except TilingError as error:
        raise SlideError(_with_checks(project, str(error), error.others)) from error
    slides = read_listing(project.tiles)
    facts = [slide.facts for slide in slides]
    if (
        params.labels.sparse
        and len(params.labels.targets) == 1
        and not any(f.classes["other"] for f in facts)
    ):
        fault = (
            "labels.sparse leaves unmarked tissue out, and no slide has an example of what is not "
            f"{params.labels.class_names[1]}. Mark some, with the class `other` or one under "
            "labels.other, on slides of every split."
        )
        raise AnnotationError(_with_checks(project, fault, slides))
    rejected = sum((Counter(slide.rejected) for slide in facts), Counter[str]())
    reasons = "".join(f", {count:,} {reason}" for reason, count in rejected.most_common())
    return (
        f"Tiled {new} of {len(facts)} slides anew. Of {sum(f.planned for f in facts):,} tiles: "
        f"{sum(f.kept for f in facts):,} kept{reasons}."
    )


def _with_checks(project: Project, fault: str, slides: Sequence[TiledSlide]) -> str:
    """`validate` won't run, so say now what it would find in the next run."""
    from steadyslide.pipeline.stages.validate import faults_of_part

    lines = faults_of_part(project, slides) if slides else []
    return "\n  ".join([f"{fault}\nThe data checks fail too:", *lines]) if lines else fault
