"""Projects for the pipeline's commands to run in."""

import csv
import json
import shutil

from benchmarks.speed.pictures import DATA, MPP
from benchmarks.speed.processes import run
from steadyslide.core.files import drafting

TILE = 128
TILE_PARAMS = {
    "name": "benchmark",
    "task": "tiles",
    "tile": {"mpp": MPP, "size": TILE},
    "train": {"epochs": 1, "steps_per_epoch": 30, "validation_tiles": 64},
    "runs": {"plain": {}},
}


def emptied(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    return folder


def write_cohort(data, rows):
    """Write a manifest; files are hard links where they lie on the same disk."""
    data.mkdir(parents=True)
    rows = [row | {"patient": f"p{number}"} for number, row in enumerate(rows)]
    for row in rows:
        for column in row.keys() & {"slide", "annotation"}:
            source = row[column]
            row[column] = f"{row['patient']}-{column}{source.suffix}"
            if source.is_relative_to(DATA):
                shutil.copyfile(source, data / row[column])
            else:
                (data / row[column]).hardlink_to(source)
    with (data / "manifest.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, rows[0])
        table.writeheader()
        table.writerows(rows)


def split_project(folder, rows, params):
    write_cohort(emptied(folder) / "data", rows)
    (folder / "params.yaml").write_text(json.dumps(params))
    run("steadyslide", "split", cwd=folder)
    return folder


def real_images(**counts):
    """Return manifest rows for so many `nki` images in each split."""
    splits = [split for split, count in counts.items() for _ in range(count)]
    return [
        {"slide": path, "annotation": DATA / f"masks/{path.stem}.png", "split": split, "mpp": MPP}
        for split, path in zip(splits, sorted(DATA.glob("images/nki*"))[::3], strict=False)
    ]


def real_project(folder, params):
    labels = {"name": "epithelium", "target": [2], "other": [1], "unlabelled": [0]}
    lenient = {"min_tiles_per_slide": 0, "min_tiles_per_split": 0, "min_class_share": 0}
    rows = real_images(train=20, val=5, test=5)
    split_project(folder, rows, params | {"labels": labels, "validate": lenient})
    run("steadyslide", "tile", cwd=folder)
    return folder


def tile_classifier(work):
    """Return a compact classifier, trained just long enough for its outputs to vary."""
    bundle = work / "classifier"
    if not bundle.exists():
        project = real_project(work / "runs/classifier", TILE_PARAMS)
        run("steadyslide", "validate", cwd=project)
        run("steadyslide", "train", "plain", cwd=project)
        with drafting(bundle) as draft:
            shutil.copytree(project / "models/trained/plain/seed-0", draft)
    return bundle
