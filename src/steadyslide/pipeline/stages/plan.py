"""The stage `plan`."""

from steadyslide.core.files import write_json
from steadyslide.pipeline.plans import SEARCH, plan_of
from steadyslide.pipeline.project import Project
from steadyslide.pipeline.training_set import checked_slides


def plan(project: Project) -> str:
    listing = checked_slides(project)
    for name in (*project.params.runs, SEARCH):
        write_json(project.plan(name), plan_of(project, listing, name))
    return f"What each run reads: {project.plan(SEARCH).parent}"
