"""A lab's way from labelled images to a champion, and from new rescans to its successor.

    python -m benchmarks.adapting PROJECT

If PROJECT is missing, this trains and registers the `epithelium` recipe's run `stability`. Run
again, it follows docs/new-scanner.md in a copy, PROJECT-adapted, with all of the rescans.
"""

import csv
import shutil
import subprocess
import sys
import time
from pathlib import Path

from ruamel.yaml import YAML

from benchmarks.rescans import DATA
from steadyslide.io.manifests.draft import write_manifest


def timed(project, *commands):
    start = time.perf_counter()
    for command in commands:
        subprocess.run(command.split(), cwd=project, check=True)
    print(f"{'; '.join(commands)}: {time.perf_counter() - start:.0f} s")


def edit_params(project, change):
    yaml = YAML()
    params = yaml.load(project / "params.yaml")
    change(params)
    yaml.dump(params, project / "params.yaml")


def first_champion(project):
    init = "steadyslide", "init", project, "--recipe", "epithelium", "--data", DATA / "epithelium"
    subprocess.run(init, check=True)
    edit_params(project, lambda one: one.update(runs={"stability": one["runs"]["stability"]}))
    timed(project, "dvc repro", "steadyslide register", "steadyslide results")


def adapt(project):
    shutil.copytree(DATA / "rescans" / "images", project / "data" / "rescans")
    manifest, rows = project / "data" / "manifest.csv", []
    for path in manifest, DATA / "rescans" / "manifest.csv":
        with path.open(encoding="utf-8-sig") as table:
            rows += csv.DictReader(table)
    columns = dict.fromkeys((name for row in rows for name in row), "")
    for row in rows:
        if "section" in row:
            row["slide"] = f"rescans/{Path(row['slide']).name}"
    write_manifest(manifest, [columns | row for row in rows])
    edit_params(project, lambda one: one["train"].update(start_from="champion"))
    timed(project, "dvc repro", "steadyslide gate")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    if folder.exists():
        adapt(Path(shutil.copytree(folder, f"{folder}-adapted", symlinks=True)))
    else:
        first_champion(folder)
