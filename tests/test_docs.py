"""The manual stays true: its quick commands run, its links lead somewhere, no key is missing."""

import json
import re
import shutil
import sys
from itertools import product
from typing import Literal, get_args, get_origin

import pytest
import typer

from steadyslide.cli.app import app
from steadyslide.io.annotations import reading
from steadyslide.io.slides import formats
from steadyslide.models.networks import NETWORKS, SEGMENTERS
from steadyslide.pipeline.scaffold import recipes
from steadyslide.settings.base import Settings
from steadyslide.settings.params import Params
from steadyslide.settings.readouts import StainSettings
from steadyslide.settings.sampling import Sampler
from steadyslide.settings.training import RunSettings
from steadyslide.tasks import all_tasks
from tests.commands import ROOT, run
from tests.viewer.serving import viewing

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def documented(section):
    """Return each key in a section's table of the settings page, with its default and meaning."""
    text = page("settings.md").split(f"## `{section}`\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(.+?)` \| `(.+?)` \| (.+) \|$", text, re.MULTILINE)
    return {key: (default, meaning) for key, default, meaning in rows}


def fields(kind, prefix=""):
    for name, field in kind.model_fields.items():
        if isinstance(field.default, Settings):
            yield from fields(type(field.default), f"{name}.")
        else:
            yield prefix + name, field


def choices(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in choices(inner)]


SECTIONS = {"runs": RunSettings, "train.samplers": Sampler} | {
    field.alias or name: type(field.default)
    for name, field in Params.model_fields.items()
    if isinstance(field.default, Settings)
}


@pytest.mark.parametrize("section", SECTIONS)
def test_the_settings_page_has_each_key_with_its_default_and_choices_and_no_other(section):
    rows, keys = documented(section), dict(fields(SECTIONS[section]))
    assert {key: default for key, (default, _) in rows.items()} == {
        key: field.default if isinstance(field.default, str) else json.dumps(field.default)
        for key, field in keys.items()
    }
    for key, field in keys.items():
        assert [one for one in choices(field.annotation) if f"`{one}`" not in rows[key][1]] == []


def test_the_settings_of_stains_are_listed_with_their_defaults():
    stains = StainSettings.model_fields.items()
    rows = [f"| `stains.{key}` | `{json.dumps(field.default)}` |" for key, field in stains]
    assert [row for row in rows if row not in page("measure.md")] == []


def test_every_task_and_network_has_its_row():
    assert [row for row in described_rows() if row not in page("settings.md")] == []


def described_rows():
    def keys(names):
        return ", ".join(f"`{name}`" for name in sorted(names))

    for task in all_tasks().values():
        chosen = f"`{task.key}`" + f" with `post_processing.{task.flag}`" * bool(task.flag)
        yield f"| {chosen} | {task.summary} | {keys(task.settings)} |"
    for name, network in NETWORKS.items():
        tasks = "All" if name in SEGMENTERS else "Tiles"
        yield f"| `{name}` | {network.summary} | {tasks} | {keys(network.settings)} |"


@pytest.mark.parametrize(("name", "module"), [("slides.md", formats), ("annotations.md", reading)])
def test_every_file_format_has_its_row(name, module):
    table = page(name).split("| Format | Suffixes |")[1].split("\n\n")[0]
    rows = [line.split(" | ")[:2] for line in table.splitlines()[2:]]
    described = [[f"| {one.title}", f"`{' '.join(one.suffixes)}`"] for one in module.FORMATS]
    assert rows == described


def test_init_names_every_recipe():
    (option,) = (
        p for p in typer.main.get_command(app).commands["init"].params if p.name == "recipe"
    )
    assert sorted(option.help.rstrip(".").split(", ")) == recipes()


def test_every_command_is_listed():
    names = typer.main.get_command(app).commands
    assert [name for name in names if f"`{name}" not in page("commands.md")] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_to_pages_and_headings(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_commands_page_runs(trained, tmp_path):
    shutil.copytree(trained / "models" / "best", tmp_path / "models" / "best")
    printed = run("bash", "-e", "-c", "".join(blocks("commands.md", "sh")), cwd=tmp_path)
    assert "25 of 25 slides done" in printed
    printed = run(sys.executable, "-c", blocks("commands.md", "python")[-1], cwd=tmp_path)
    mpp, area = map(float, printed.split())
    assert (mpp, area > 0.01) == (0.5, True)


def test_the_alignment_page_runs(tmp_path):
    assert "as a rescan" in run("bash", "-e", "-c", *blocks("alignment.md", "sh"), cwd=tmp_path)
    printed = run(sys.executable, "-c", *blocks("alignment.md", "python"), cwd=tmp_path)
    assert printed == "True [[700. 400.]]\n"


def test_the_teaching_page_runs(tmp_path):
    offline = {"HF_HUB_OFFLINE": 1, "HF_HUB_CACHE": tmp_path / "empty"}
    printed = run("bash", "-e", "-c", *blocks("teach.md", "sh"), cwd=tmp_path, env=offline)
    assert ("1 of 1 slides done" in printed, printed.count("is unvalidated")) == (True, 2)


def test_the_viewers_page_runs(tmp_path):
    demo, view = map(str.split, blocks("viewer.md", "sh")[0].splitlines())
    run(*demo, cwd=tmp_path)
    assert view[:2] == ["steadyslide", "view"]
    with viewing(tmp_path, *view[2:]) as viewer:
        status = viewer.get(f"slides/{viewer.ids['synthetic_01_p16.ndpi']}/status")
    assert (status["has"], status["warnings"]) == (["annotation"], [])


def test_the_releasing_page_runs(project):
    printed = run("bash", "-e", "-c", "".join(blocks("releasing.md", "sh")), cwd=project)
    assert "champion is version 1" in printed
    assert any((project.parent / "storage").iterdir())
    (code,) = blocks("releasing.md", "python")
    code += "import numpy; print(model.predict(numpy.zeros((1, 64, 96, 3), 'uint8')).shape)"
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true"}
    assert "(1, 32, 48)" in run(sys.executable, "-c", code, cwd=project, env=quiet)
    assert run("git", "status", "--short", cwd=project) == ""  # no stray mlflow.db


def test_the_page_on_your_own_slides_runs(trained, tmp_path):
    (tmp_path / "slides").mkdir()
    for (name, number), suffix in product(
        {"a": 11, "b": 10, "c": 12}.items(), (".ndpi", ".ndpi.ndpa")
    ):
        source = trained / "data" / "slides" / f"synthetic_{number}_p16{suffix}"
        shutil.copyfile(source, tmp_path / "slides" / f"{name}{suffix}")
    check, init, _, use = blocks("your-slides.md", "sh")  # training is not quick
    script = f"{check}{init}cp -r '{trained}/models' .\n{use}"
    assert run("bash", "-e", "-c", script, cwd=tmp_path).count("1 of 1 slides done") == 2
