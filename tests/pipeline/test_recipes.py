"""The tutorial's kinds of task, from a folder as its authors lay it out to a released model."""

import json

import numpy as np
from PIL import Image

from tests.browser import NARROW, check_page
from tests.commands import run, steadyslide
from tests.models import BROWN, PINK, PURPLE, dotted
from tests.projects import client, read, runs_of, set_params

# Tests reach no model hub, so a small network stands in for the recipes' pretrained one.
QUICK = {"network": "compact", "weights": None, "width": 4, "local_norm": False, "patch": 32}
QUICK |= {"epochs": 2, "steps_per_epoch": 60, "learning_rate": 0.02, "validation_tiles": 16}


def test_dots_in_masks_train_a_points_model_that_is_gated_on_f(tmp_path):
    (data := tmp_path / "data").mkdir()
    for number in range(7):
        corners = np.mgrid[20:240:45, 20:240:45].reshape(2, -1).T
        centres = corners + np.random.default_rng(number).integers(-10, 10, corners.shape)
        dots = np.zeros((256, 256), np.uint8)
        dots[centres[:, 1], centres[:, 0]] = 255
        image = dotted(centres, 6, 256, 256, seed=number)[0]
        Image.fromarray(image).save(data / f"{number}_original.tif")
        Image.fromarray(dots).save(data / f"{number}_mask.png")
    project = tmp_path / "p"
    printed = steadyslide("init", project, "--recipe", "mitoses", "--data", data, "--mpp", 0.5)
    assert "Paired: 0_original.tif with 0_mask.png" in printed
    paper = QUICK | {"network": "alexnet", "optimizer": "adagrad", "learning_rate": 0.002}
    paper |= {"width": 16, "local_norm": True, "coarsest": 16}  # the defaults, since it has none
    changes = {"train": paper | {"rounds": 2}, "runs": {"tutorial": {}}, "split": {"test": 0.3}}
    set_params(
        project, changes | {"validate": {"min_tiles_per_split": 4}, "gate": {"floors": {"*": 0.9}}}
    )
    run("dvc", "repro", cwd=project)
    assert "F1 in all" in steadyslide("register", cwd=project)
    assert "within 7.5 µm of a true point" in check_page(project / "reports/index.html", NARROW)
    printed = steadyslide(
        "segment",
        data / "0_original.tif",
        "--mpp",
        0.5,
        "--model",
        "models:/mitoses@champion",
        "--out",
        "out",
        cwd=project,
    )
    assert "25 × mitosis" in printed


def test_a_folder_for_each_class_is_cross_validated_and_voted_on(tmp_path):
    for label, colour in {"CLL": PURPLE, "FL": BROWN, "MCL": PINK}.items():
        (tmp_path / "data" / label).mkdir(parents=True)
        for number in range(6):
            seed = number, *colour  # or the classes would hold near-duplicates of each other
            centres = np.random.default_rng(seed).integers(0, 104, (60, 2))
            image = dotted(centres, 8, 104, 104, colour, seed)[0]
            Image.fromarray(image).save(tmp_path / "data" / label / f"{number}.png")
    project = tmp_path / "p"
    printed = steadyslide("init", project, "--recipe", "lymphoma", "--data", tmp_path / "data")
    assert "18 images, by folder: 6 CLL, 6 FL, 6 MCL" in printed
    changes = {"folds": 2, "train": QUICK, "runs": {"plain": {}}, "split": {"val": 0.17}}
    set_params(
        project, changes | {"validate": {"min_tiles_per_split": 3}, "evaluate": {"stress": []}}
    )
    run("dvc", "repro", cwd=project)
    metrics = read(project / "reports/metrics.json")
    assert metrics["cross_validation"]["accuracy"] == 1
    pooled = read(project / "reports/comparison.json")["runs"]["plain"]["cross_validation"][
        "pooled"
    ]
    assert np.diag(pooled["counts"]).tolist() == [0, 6, 6, 6]
    names = {one.info.run_name for one in runs_of(client(project), "lymphoma")}
    assert names == {"plain, fold 0", "plain, fold 1"}
    text = check_page(project / "reports/index.html", NARROW)
    assert all(words in text for words in ("Over 2 folds", "Confusion in all", "native pixels"))
    steadyslide("segment", "data/FL/0.png", "--model", "models/best", "--out", "out", cwd=project)
    assert json.loads((project / "out/0/summary.json").read_text())["vote"]["class"] == "FL"
