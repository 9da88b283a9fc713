"""Train on a few examples an image, and score against the complete labels of the test images.

python -m benchmarks.sparse epithelium|lymphocytes FOLDER [complete]

With `complete`, it trains as long on the complete labels, for comparison.
"""

import csv
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import shapely
from ruamel.yaml import YAML

from steadyslide.evaluation.evaluating import Evaluator
from steadyslide.evaluation.results import domain_results
from steadyslide.io.manifests.manifest import read_manifest
from steadyslide.models.bundle import load_bundle
from steadyslide.pipeline.project import Project

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
EXAMPLES, RADIUS_PX, POINT_SHARE = 3, 24, 0.2
TRAINING = {"seeds": [0], "epochs": 3, "steps_per_epoch": 100}


def examples(path: Path, rng: np.random.Generator) -> list[dict[str, Any]]:
    """Return some discs within each class of a mask, or a share of each class's points."""
    chosen = []
    if path.suffix == ".png":
        mask = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        for value in (1, 2):
            depth = cv2.distanceTransform(np.pad(mask == value, 1).view(np.uint8), cv2.DIST_L2, 5)
            for y, x in rng.permutation(np.argwhere(depth > RADIUS_PX))[:EXAMPLES]:
                chosen.append((str(value), shapely.Point(x, y).buffer(RADIUS_PX)))
    else:
        for one in json.loads(path.read_text())["features"]:
            points = shapely.get_parts(shapely.geometry.shape(one["geometry"]))
            kept = points[rng.random(len(points)) < POINT_SHARE]
            chosen += [(one["properties"]["classification"], point) for point in kept]
    return [
        {"geometry": shapely.geometry.mapping(shape), "properties": {"classification": name}}
        for name, shape in chosen
    ]


def main(recipe: str, folder: Path, is_sparse: bool) -> None:
    subprocess.run(
        ["steadyslide", "init", folder, "--recipe", recipe, "--data", SHARED / recipe], check=True
    )
    project, rng = Project(folder), np.random.default_rng(0)
    complete = {entry.name: entry.annotation for entry in read_manifest(project.manifest)}
    rows = list(csv.DictReader(project.manifest.read_text().splitlines()))
    for row in rows if is_sparse else ():
        path = project.data / row["annotation"]
        row["annotation"] += ".json"
        (project.data / row["annotation"]).write_text(json.dumps(examples(path, rng)))
    pd.DataFrame(rows).to_csv(project.manifest, index=False)
    params = YAML().load(folder / "params.yaml")
    params["labels"]["sparse"], params["validate"]["min_tiles_per_slide"] = is_sparse, 0
    params["train"].update(TRAINING)
    params["runs"], params["evaluate"]["stress"] = {"plain": {}}, []
    YAML().dump(params, folder / "params.yaml")
    subprocess.run(["dvc", "repro"], cwd=folder, check=True)

    project = Project(folder)
    sparse, entries = project.params, project.entries(0)
    full = sparse.model_copy(update={"labels": sparse.labels.overridden({"sparse": False})})
    fully_labelled = [replace(entry, annotation=complete[entry.name]) for entry in entries]
    bundle = load_bundle(folder / "models" / "best")
    for name, evaluator in {
        "its own labels": Evaluator(entries, sparse),
        "complete labels": Evaluator(fully_labelled, full),
    }.items():
        for domain, found in domain_results(evaluator.score(bundle, "test", False)).items():
            print(f"{domain}, on {name}: AUC {found.auc}, F1 {found.f1}")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:] != ["complete"])
