"""Makes the archive beside it: run it in this folder, with commit 7116509 installed."""

import json
import shutil
import sqlite3
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

import steadyslide
from steadyslide.pipeline.project import Project
from steadyslide.pipeline.scaffold import project_files, recipes
from steadyslide.pipeline.stages.split import split
from steadyslide.tracking import registry, runs, store

sys.path.insert(0, str(Path(steadyslide.__file__).parents[2]))
from tests.models import purple_finder, scene

PLACE = "/lab"  # stands for the folder that they were made in
NAME = "synthetic-demo"


def make(root):
    (data := root / "data").mkdir()
    for name in ("params.yaml", "dvc.yaml", "steadyslide-version.txt"):
        (root / name).write_text(project_files("demo")[name])
    for number in range(5):
        Image.new("RGB", (8, 8), (number, 0, 0)).save(data / f"{number}.png")
    rows = [f"{number}.png,other,p{number},1" for number in range(5)]
    (data / "manifest.csv").write_text("\n".join(["slide,label,patient,mpp", *rows, ""]))
    split(Project(root))
    tracking = store.connect(root)
    unknown = {"data_hash": None, "git_commit": None, "git_dirty": False}
    record = runs.TrainingRecord(experiment=NAME, name="plain", key="k", params={}, **unknown)
    run_id = runs.finished_run(tracking, record)
    (root / "gate.md").write_text("passed")
    evidence = {name: root / name for name in ("params.yaml", "gate.md")}
    for threshold in (0.4, 0.5):
        bundle = purple_finder(name=NAME, threshold=threshold)
        registry.register(tracking, bundle, run_id, evidence)
    registry.roll_back(tracking, NAME, None)
    bundle.save(root / "model")
    Image.fromarray(scene()[0]).save(root / "ring.png")
    steadyslide.segment(root / "ring.png", model=root / "model", out=root / "results", mpp=1)
    for release in root.glob("mlruns/artifacts/*/*/artifacts/release-*"):
        shutil.rmtree(release / "code")
        for path in release.iterdir():
            if path.is_file() and path.name not in evidence:
                path.unlink()
    with sqlite3.connect(root / "mlruns/mlflow.db") as database:
        (root / "mlruns/mlflow.sql").write_text("\n".join(database.iterdump()))
    for name in ("mlruns/mlflow.db", "mlruns/lock", "results/.steadyslide/lock", "ring.png"):
        (root / name).unlink(missing_ok=True)
    texts = {recipe: project_files(recipe)["params.yaml"] for recipe in recipes()}
    (root / "recipes.json").write_text(json.dumps(texts))
    for path in root.rglob("*"):
        if path.is_file() and str(root).encode() in (content := path.read_bytes()):
            path.write_bytes(content.replace(str(root).encode(), PLACE.encode()))


with TemporaryDirectory() as folder:
    with chdir(folder):
        make(Path(folder))
    shutil.make_archive("7116509", "xztar", folder)
