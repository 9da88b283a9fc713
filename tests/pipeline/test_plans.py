"""Which changes make a run train again."""

import shutil

import numpy as np
import pytest

from steadyslide.core.errors import CheckError
from steadyslide.core.files import write_json, write_text
from steadyslide.data.tiles.cohort import read_listing
from steadyslide.pipeline.plans import SEARCH, plan_of, require_planned
from steadyslide.pipeline.scaffold import project_files
from steadyslide.pipeline.stages.split import split
from steadyslide.pipeline.stages.tile import tile
from tests.cohorts import project_of, write_images
from tests.data.alignment.made import tissue, write_png

RUNS = {"plain": {}, "stability": {"alpha": 1, "distortion": "stain"}}
TRAIN = {
    "weights": "data/start.weights.h5",
    "samplers": [{"pool": "any"}],
    "slide_weights": {"grade": {"high": 3}},
}
PARAMS = {"runs": RUNS, "train": TRAIN, "search": {"vary": {"momentum": [0.5]}}}
ALL = {*RUNS, SEARCH}
SCAN = {"patient": "rescanned", "section": "1", "split": "train"}
ROWS = {
    f"{n}.png": {"label": ("other", "epithelium")[n % 2], "split": to, "grade": "high"}
    for n, to in enumerate(["train"] * 4 + ["val"] * 2 + ["test"] * 2)
} | {"a.png": SCAN, "b.png": SCAN}


def tiled(root, rows=(), **params):
    rows = {name: ROWS.get(name, {}) | dict(rows).get(name, {}) for name in ROWS | dict(rows)}
    empty = dict.fromkeys(["section", "grade", "note"], "")
    rows = [empty | row | {"slide": name} for name, row in rows.items()]
    project = project_of(root, rows, **PARAMS | params)
    for stage in split, tile:
        stage(project)
    return project


def plans(project):
    return {name: plan_of(project, read_listing(project.tiles), name) for name in ALL}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    write_images(root := tmp_path_factory.mktemp("plans"), 9)
    for name, tint in ("a", 0), ("b", 5), ("c", 10):
        write_png(root / f"data/{name}.png", tissue() - np.uint8(tint))
    (root / "data/start.weights.h5").write_text("one")
    return root, plans(tiled(root))


@pytest.fixture
def root(first, tmp_path):
    return shutil.copytree(first[0], tmp_path / "project")


@pytest.mark.parametrize(
    ("change", "retrained"),
    [
        ({"rows": {"0.png": {"note": "folded"}}}, set()),
        ({"rows": {"8.png": {"label": "other", "split": "test", "domain": "new"}}}, set()),
        ({"rows": {"6.png": {"label": "epithelium", "grade": "low"}}}, set()),
        ({"labels": {"other": ["other", "fat"]}}, set()),
        ({"evaluate": {"post_processing": {"rotations": True}}}, set()),
        ({"runs": RUNS | {"plain": {"post_processing": {"rotations": True}}}}, set()),
        ({"runs": RUNS | {"third": {}}}, set()),
        ({"gate": {"max_drop": 0.5}}, set()),
        ({"runs": RUNS | {"stability": {"alpha": 2, "distortion": "stain"}}}, {"stability"}),
        ({"search": {"vary": {"momentum": [0.6]}}}, {SEARCH}),
        ({"train": TRAIN | {"epochs": 3}}, ALL),
        ({"tile": {"size": 32, "mpp": 2.0}}, ALL),
        ({"rows": {"0.png": {"label": "epithelium"}, "1.png": {"label": "other"}}}, ALL),
        ({"rows": {"4.png": {"label": "epithelium"}}}, ALL),
        ({"rows": {"0.png": {"split": "test"}}}, ALL),
        ({"rows": {"0.png": {"grade": "low"}}}, ALL),
        ({"rows": {"0.png": {"mpp": 1.01}}}, ALL),
        ({"rows": {"8.png": {"split": "train"}}}, ALL),  # unlabelled
        ({"rows": {"c.png": SCAN}}, ALL),
        ({"rows": {"b.png": {"section": "2"}}}, ALL),  # the same slides, but no pair
    ],
)
def test_a_plan_changes_with_what_training_reads_and_with_nothing_else(
    first, root, change, retrained
):
    after = plans(tiled(root, **change))
    assert {name for name in ALL if after[name] != first[1][name]} == retrained


@pytest.mark.parametrize("name", ["0.png", "4.png", "b.png", "start.weights.h5"])
def test_other_content_under_the_same_name_changes_every_plan(first, root, name):
    shutil.copyfile(root / "data" / ("c.png" if name == "b.png" else "8.png"), root / "data" / name)
    assert all(plan != first[1][name] for name, plan in plans(tiled(root)).items())


def test_dvc_may_not_record_a_training_against_an_outdated_plan(first, root, monkeypatch):
    monkeypatch.setenv("DVC_STAGE", "train@plain")
    write_text(root / "dvc.yaml", project_files(None)["dvc.yaml"])
    project = tiled(root)
    write_json(project.plan("plain"), first[1]["plain"])
    require_planned(project, listing := read_listing(project.tiles), "plain")
    with pytest.raises(CheckError, match=r"changed since .*plain.json. Run `dvc repro`"):
        require_planned(tiled(root, train=TRAIN | {"epochs": 3}), listing, "plain")
