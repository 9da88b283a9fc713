"""Making a new project: git, DVC, a recipe's params.yaml and the data."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path

import jinja2
from rich.filesize import decimal
from ruamel.yaml import YAML

from steadyslide import __version__
from steadyslide.core.errors import OutputError, SettingsError, SteadyslideError, name_some
from steadyslide.core.files import write_text, write_yaml
from steadyslide.data.demo.cohort import write_demo
from steadyslide.io.manifests.draft import Draft, draft_manifest
from steadyslide.io.manifests.joining import join_manifests
from steadyslide.io.manifests.manifest import find_manifest, read_manifest, require_files
from steadyslide.io.manifests.versioned import point_at_copy, read_versioned
from steadyslide.io.slides.files import is_loop
from steadyslide.io.slides.slide import require_one_mpp
from steadyslide.pipeline.adapting import adapt_recipe
from steadyslide.pipeline.drafting.settings import Drafted, draft_settings
from steadyslide.pipeline.project import VERSION_PIN, Project

_RECIPES = Path(__file__).with_name("recipes")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("template")),
    # DVC and GitHub Actions use braces for their own purposes.
    variable_start_string="<<",
    variable_end_string=">>",
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
_FILES = {
    "dvc.yaml": "dvc.yaml.jinja",
    ".dvcignore": "dvcignore.jinja",
    ".gitattributes": "gitattributes.jinja",
    ".gitignore": "gitignore.jinja",
    ".github/workflows/model.yml": "model.yml.jinja",
}


def recipes() -> list[str]:
    return sorted(path.stem for path in _RECIPES.glob("*.yaml"))


def project_files(
    recipe: str | None, in_checkout: bool = False, data: str = "data"
) -> dict[str, str]:
    """Return a project's text files. In Steadyslide's own checkout, stages depend on its code."""
    values = {"in_checkout": in_checkout, "recipe": recipe, "pin": VERSION_PIN, "source": _source()}
    values["data"] = data if data == "data" else json.dumps(data, ensure_ascii=False)
    files = {name: _TEMPLATES.get_template(file).render(values) for name, file in _FILES.items()}
    if recipe:
        files["params.yaml"] = (_RECIPES / f"{recipe}.yaml").read_text(encoding="utf-8")
    files["mlruns/.gitkeep"] = ""
    return files if in_checkout else files | {VERSION_PIN: f"{__version__}\n"}


def write_checkout_files() -> None:
    for name, text in project_files("demo", in_checkout=True).items():
        write_text(Path(name), text)


def init(
    folder: Path,
    recipe: str | None,
    data: Sequence[Path],
    in_place: bool,
    say: Callable[[str], None],
    mpp: float | None = None,
    override_mpp: float | None = None,
) -> None:
    require_one_mpp(mpp, override_mpp)
    _check_request(folder, recipe, data, in_place)
    project = Project(folder)
    with _new_folder(folder):
        home = data[0].resolve().as_posix() if in_place and data else "data"
        for name, text in project_files(recipe, data=home).items():
            write_text(folder / name, text)
        if in_place:
            write_yaml(project.record, {"outs": [{"path": home, "hash": "md5", "cache": False}]})
        if not data:
            say("Writing the synthetic demo cohort.")
            write_demo(project.data)
        # All that can be refused is, before anything is copied.
        by_class = recipe is None or project.task.drafts_by_folder
        drafts = {
            source: draft_manifest(source, by_class, mpp, override_mpp, not in_place)
            for source in data
            if not find_manifest(source)
        }
        if (mpp or override_mpp) and not drafts:
            raise SettingsError(
                "The data have a manifest. Fill in its mpp column, and leave that option out."
            )
        for source, draft in drafts.items():
            _describe(source, draft, say)
        drafted = None if recipe else _draft_settings(folder, data, drafts)
        _take_in(project, data, drafts, in_place, say)
        require_files(entries := read_versioned(project.manifest), project.manifest)
        if drafted:
            _write_settings(folder / "params.yaml", drafted.with_split(entries), say)
        elif drafts:
            annotations = [entry.annotation for entry in entries if entry.annotation]
            for change in adapt_recipe(folder / "params.yaml", annotations):
                say(f"In params.yaml, {change}.")
            if project.params.tile.mpp and not (mpp or override_mpp):
                say("For images that state no µm per pixel, fill in the manifest's mpp column.")
        if drafts and not all(entry.patient for entry in entries):
            say(f"Fill in `patient` in {project.manifest}, so that none ends up in two splits.")
        _start_versioning(project, in_place)


def _draft_settings(folder: Path, data: Sequence[Path], drafts: dict[Path, Draft]) -> Drafted:
    entries = []
    for source in data:
        manifest = find_manifest(source)
        own = read_manifest(manifest) if manifest else drafts[source].entries(source)
        entries += [replace(entry, name=str(entry.slide)) for entry in own]
    safe = YAML(typ="safe")
    return draft_settings(
        folder.resolve().name, entries, lambda name: safe.load(_RECIPES / f"{name}.yaml")
    )


def _write_settings(path: Path, drafted: Drafted, say: Callable[[str], None]) -> None:
    write_yaml(path, drafted.sections)
    say("\n  ".join([f"Drafted {path} from the data:", *drafted.reasons]))


def _take_in(
    project: Project,
    data: Sequence[Path],
    drafts: dict[Path, Draft],
    in_place: bool,
    say: Callable[[str], None],
) -> None:
    places = _places(project, data)
    for source, place in zip(data, places, strict=True):
        if in_place:
            with suppress(OSError):  # only a short cut, which Windows may not allow
                (project.root / "data").symlink_to(place, target_is_directory=True)
        else:
            _copy(source, place, say)
            if rewritten := point_at_copy(source, place):
                say(f"In its manifest, {rewritten:,} paths now lead to the copies.")
        if source in drafts:
            drafts[source].write(place)
    if len(places) > 1:
        join_manifests(places, project.data)
        say(f"Joined the folders' manifests into {project.manifest}.")


def _places(project: Project, data: Sequence[Path]) -> list[Path]:
    """Several folders go side by side, each under its own name."""
    names = [source.resolve().name for source in data]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{number}-{name}" for number, name in enumerate(names, 1)]
    return [project.data / name for name in names] if len(data) > 1 else [project.data] * len(data)


def _check_request(folder: Path, recipe: str | None, data: Sequence[Path], in_place: bool) -> None:
    if not data and recipe != "demo":
        raise SettingsError("A project needs slides. Give --data FOLDER, or try --recipe demo.")
    if in_place and len(data) > 1:
        raise SettingsError("--in-place takes one folder. Give the one that holds them all.")
    for source in data:
        if not source.is_dir():
            raise SettingsError(
                f"{source} is not a folder. Give --data the folder with the slides."
            )
        if folder.resolve().is_relative_to(source.resolve()):
            raise OutputError(f"{folder} lies inside {source}. Put the project beside the data.")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise OutputError(f"{folder} exists and is not empty. Choose a new folder.")
    import_module("dvc")  # fails before any copying if the extra `train` is missing
    if not shutil.which("git"):
        raise SteadyslideError("A project needs git, which is not on PATH. Install it.")


@contextmanager
def _new_folder(folder: Path) -> Iterator[None]:
    """Leave nothing behind if the project can't be finished."""
    from dvc.utils.fs import remove  # on Windows, shutil can't remove git's read-only files

    existed = folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        for path in folder.iterdir():
            if path.is_symlink():
                path.unlink()
            else:
                remove(path)
        if not existed:
            folder.rmdir()
        raise


def _copy(source: Path, target: Path, say: Callable[[str], None]) -> None:
    files = []
    for parent, folders, names in os.walk(source, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        folders[:] = [name for name in folders if not is_loop(Path(parent, name))]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    size = sum(path.stat().st_size for path in files)
    say(f"Copying {len(files):,} files, {decimal(size)}; DVC's cache takes as much again.")
    target.mkdir(parents=True)
    if 2 * size > (free := shutil.disk_usage(target.parent).free):
        raise OutputError(f"{target.parent} has only {decimal(free)} free. Use --in-place.")
    for path in files:
        copy = target / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)  # without its permissions: an archive is often read-only


def _describe(source: Path, draft: Draft, say: Callable[[str], None]) -> None:
    rows = draft.rows
    if "label" in rows[0]:
        labels = Counter(row["label"] for row in rows)
        counts = name_some([f"{count:,} {label}" for label, count in labels.most_common()], 10)
        say(f"Drafted a manifest of {source} with {len(rows):,} images, by folder: {counts}.")
    else:
        say(f"Drafted a manifest of {source} with {len(rows):,} annotated slides.")
        say(f"  Paired: {name_some([' with '.join(row.values()) for row in rows], 3)}")
    for title, paths in (("No annotation", draft.unannotated), ("No slide", draft.orphans)):
        if paths:
            say(f"  {title}, so left out: {name_some(map(str, paths))}")


def _start_versioning(project: Project, in_place: bool) -> None:
    def run(*command: str) -> None:
        done = subprocess.run(command, cwd=project.root, capture_output=True)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip()
            raise SteadyslideError(f"Cannot set up {project.root}: {cause}")

    dvc = sys.executable, "-m", "dvc"
    run("git", "init", "--initial-branch=main")
    run(*dvc, "init")
    write_text(
        project.root / ".dvc/config", "[core]\n    analytics = false\n    check_update = false\n"
    )
    if in_place:
        run(*dvc, "commit", "--force", "data.dvc")
    else:
        run(*dvc, "add", "data")
    run("git", "add", "--all")
    # `dvc exp run` needs a first commit, also where git has not been told who the user is.
    is_known = project.git("config", "user.email") and project.git("config", "user.name")
    identity = () if is_known else ("-c", "user.name=steadyslide init", "-c", "user.email=")
    run("git", *identity, "commit", "--message", "Start a Steadyslide project")


def _source() -> str:
    """Return the git URL that this package was installed from, if CI could use it too."""
    origin = json.loads(distribution("steadyslide").read_text("direct_url.json") or "{}")
    if "vcs_info" not in origin or not origin["url"].startswith("https://"):
        return ""
    return f"git+{origin['url']}@{origin['vcs_info']['commit_id']}"
