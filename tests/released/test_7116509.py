"""What users stored with the first release opens whole."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

import steadyslide
from steadyslide.core.files import write_text
from steadyslide.io.results.folders import read_summary
from steadyslide.io.results.summary import SegmentSummary
from steadyslide.models.bundle import load_bundle
from steadyslide.pipeline.project import Project
from steadyslide.pipeline.stages.split import split
from steadyslide.tasks.params import load_params
from steadyslide.tracking import registry
from steadyslide.tracking.store import connect
from tests.cohorts import project_of, write_images
from tests.commands import run
from tests.models import scene
from tests.projects import stages_run


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("7116509.tar.xz"), tmp_path, filter="data")
    with closing(sqlite3.connect(tmp_path / "mlruns/mlflow.db")) as database:
        database.executescript((tmp_path / "mlruns/mlflow.sql").read_text("utf-8"))
    return tmp_path


def test_its_bundle_gives_its_result_again_and_its_results_stay_listed(stored):
    before = read_summary(stored / "results/ring")
    Image.fromarray(scene()[0]).save(stored / "again.png")
    (outcome,) = steadyslide.segment(
        stored / "again.png", model=stored / "model", out=stored / "results", mpp=1
    )
    assert outcome.summary["model"] == before["model"]
    assert outcome.summary["target_area_mm2"] == SegmentSummary(**before).total.area_mm2 > 0.03
    rows = csv.DictReader((stored / "results/summary.csv").read_text("utf-8").splitlines())
    assert {row["folder"]: row["status"] for row in rows} == {"again": "done", "ring": "done"}
    assert (stored / "results/index.html").read_text("utf-8").count(" mm² of epithelium in ") == 2


def test_its_registry_opens_after_a_move_and_remembers_the_rollback(stored):
    store, rejected = connect(stored), load_bundle(stored / "model")
    champion = registry.download_release(store, "synthetic-demo", "champion")
    assert (champion.version, champion.bundle.card.threshold) == ("1", 0.4)
    assert registry.rejected_version(store, rejected) == "2"


def test_its_splits_hold(stored):
    before = (stored / "splits/splits.csv").read_text("utf-8")
    with (stored / "data/manifest.csv").open("a") as manifest:
        manifest.write("new.png,other,a,1\n")
    Image.new("RGB", (8, 8), "white").save(stored / "data/new.png")
    split(Project(stored))
    assert (stored / "splits/splits.csv").read_text("utf-8").startswith(before)


def test_its_pipeline_runs_to_the_report(stored):
    shutil.rmtree(stored / "splits")
    rows = write_images(stored, 6)
    rows = [row | {"split": ("train", "val", "test")[n // 2]} for n, row in enumerate(rows)]
    train = {"width": 4, "epochs": 1, "steps_per_epoch": 2, "batch_size": 4}
    sections = {name: {} for name in ("labels", "split", "search", "evaluate")}  # DVC wants them
    project = project_of(stored, rows, train=train, folds=1, **sections)
    (stored / "steadyslide-version.txt").write_text(steadyslide.__version__)
    config = "[core]\nno_scm = true\nanalytics = false\ncheck_update = false\n"
    write_text(stored / ".dvc/config", config)
    assert "plan" not in stages_run(run("dvc", "repro", cwd=stored))
    assert project.report.exists()


def test_its_recipes_load(stored):
    recipes = json.loads((stored / "recipes.json").read_text())
    for text in recipes.values():
        (stored / "params.yaml").write_text(text, "utf-8")
        assert load_params(stored / "params.yaml")[0].runs
    assert len(recipes) == 10


@pytest.mark.parametrize(
    ("name", "area"),
    [("epithelium", 0.038092), ("epithelium-plain", 9.6e-05), ("nuclei", 0.008284)],
)
def test_its_trained_bundles_find_what_they_found_then(shared, tmp_path, name, area):
    image = shared / "data/rescans/images/mitos_03_hamamatsu.jpg"
    model = shared / "released/7116509" / name
    (outcome,) = steadyslide.segment(image, model=model, out=tmp_path, mpp=0.25)
    assert outcome.summary["target_area_mm2"] == pytest.approx(area, rel=0.01)
