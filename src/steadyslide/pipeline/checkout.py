"""Bringing a project back to the bundle, settings and data of a registered version."""

import logging
from collections.abc import Mapping

from dvc.exceptions import DvcException
from dvc.repo import Repo

from steadyslide.core.errors import OutputError, SteadyslideError
from steadyslide.core.files import drafting
from steadyslide.pipeline.project import STATE_FILES, Project
from steadyslide.tracking import registry
from steadyslide.tracking.store import connect

logger = logging.getLogger(__name__)


def check_out(project: Project, version: str) -> str:
    """Return the version's number. If its data can't be had, the project stays as it was."""
    release = registry.download_release(connect(project.root, True), project.params.name, version)
    present = [name for name in STATE_FILES if (project.root / name).exists()]
    before = {name: (project.root / name).read_bytes() for name in present}
    if project.data.exists() and _data_differ(project):
        raise OutputError(
            f"{project.data} has changes that DVC has not recorded. Keep them with "
            "`dvc commit data.dvc`, or drop them with `dvc checkout --force data.dvc`."
        )
    if project.git("status", "--porcelain", "--", *present):
        message = f"Before checking out version {release.version}"
        if project.git("stash", "push", "--include-untracked", "-m", message, *present) is None:
            raise OutputError(f"Commit {', '.join(present)} first: git can't stash their changes.")
        logger.warning("Your uncommitted %s are kept in `git stash`.", ", ".join(present))
    try:
        _switch(project, {name: release.files[name] for name in STATE_FILES})
    except (DvcException, SteadyslideError) as error:
        _switch(project, before)
        raise SteadyslideError(f"Cannot check out version {release.version}: {error}") from error
    release.bundle.save(project.best)
    return release.version


def _switch(project: Project, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        with drafting(project.root / name) as draft:
            draft.write_bytes(content)
    with Repo(str(project.root)) as repo:
        if repo.config["core"].get("remote"):
            repo.fetch()
        repo.checkout(allow_missing=True)
    if _data_differ(project):
        raise SteadyslideError(
            f"DVC's cache and remote lack its data ({project.data_hash()}). Add the remote that "
            "has them; data that are used in place must be put back by hand."
        )


def _data_differ(project: Project) -> bool:
    with Repo(str(project.root)) as repo:
        return bool(repo.status(targets=[str(project.record)]))
