"""Do two versions of Steadyslide give the same scores at equal seeds?

    python -m benchmarks.same_scores run WORK     with each version's commands first on PATH
    python -m benchmarks.same_scores compare WORK_A WORK_B

It trains the demo whole, and one fold of a recipe of each task for 150 steps.
"""

import json
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
RECIPES = ("demo", "epithelium", "nuclei", "lymphocytes", "idc", "lymphoma")


def run(work, recipes):
    for recipe in recipes or RECIPES:
        folder = work / recipe
        data = [] if recipe == "demo" else ["--data", DATA / recipe]
        subprocess.run(["steadyslide", "init", folder, "--recipe", recipe, *data], check=True)
        if recipe != "demo":
            shorten(folder / "params.yaml")
        subprocess.run(["dvc", "repro"], cwd=folder, check=True)


def shorten(path):
    yaml = YAML()
    params = yaml.load(path)
    params["train"].update(epochs=1, steps_per_epoch=150)
    params["runs"] = {name: params["runs"][name] for name in ("stability", "tutorial")}
    params["split"]["only_fold"] = 0
    params["evaluate"]["severities"] = [2]
    yaml.dump(params, path)


def scores(folder):
    comparison = json.loads((folder / "reports" / "comparison.json").read_text())
    return {
        (name, split, domain, metric): values.get(metric)
        for name, run in [*comparison["runs"].items(), ("darkness", comparison["darkness"])]
        for split in ("val", "test")
        for domain, values in run[split].items()
        for metric in ("auc", "f1", "f1_low", "object_f1", "accuracy", "counts")
    }


def compare(first, second):
    for recipe in RECIPES:
        ours, theirs = scores(first / recipe), scores(second / recipe)
        changed = [key for key in ours if ours[key] != theirs.get(key)]
        print(f"{recipe}: {len(changed)} of {len(ours)} figures differ")
        for key in changed[:8]:
            print(f"  {key}: {ours[key]} and {theirs.get(key)}")


if __name__ == "__main__":
    if sys.argv[1] == "run":
        run(Path(sys.argv[2]), sys.argv[3:])
    else:
        compare(Path(sys.argv[2]), Path(sys.argv[3]))
