"""What is spent outside the real work: starting up, DVC, and feeding the training step."""

import json
import sys

from ruamel.yaml import YAML

from benchmarks.speed.comparison import segment
from benchmarks.speed.pictures import DATA, MPP
from benchmarks.speed.processes import add_row, run, start_table
from benchmarks.speed.projects import emptied, real_images, real_project, write_cohort
from steadyslide.pipeline.scaffold import project_files

REPEATS = 3


def startup(bench):
    work, image = bench.work, min(DATA.glob("images/vgh*"))
    write_cohort(cohort := emptied(work / "runs/image"), [{"slide": image, "mpp": MPP}])
    start_table(work, "Start-up", "Command", f"Best of {REPEATS}")
    for name, measure in {
        "`--help`": lambda: run("steadyslide", "--help"),
        "`segment` on 1,128 × 720 px": lambda: segment(work, cohort, bench.model)[0],
    }.items():
        add_row(work, name, f"{min(measure().seconds for _ in range(REPEATS)):.2f} s")


def _recipe():
    """Return the epithelium recipe with its first stability run alone."""
    params = YAML(typ="safe").load(project_files("epithelium")["params.yaml"])
    settings = next(run for run in params["runs"].values() if run.get("alpha"))
    return params | {"runs": {"stability": settings}}


def pipeline(bench):
    """With next to no work, a stage's whole time bounds what it spends outside its work."""
    work, params = bench.work, _recipe()
    write_cohort(data := emptied(work / "runs/images"), real_images(train=3, val=2, test=2))
    project = emptied(work / "runs/pipeline")
    run("steadyslide", "init", project, "--recipe", "epithelium", "--data", data)
    params["train"] |= {"epochs": 1, "steps_per_epoch": 1, "validation_tiles": 16, "seeds": [0]}
    params["validate"] = {"min_class_share": 0}
    params["evaluate"] |= {"stress": [], "stress_domains": None}
    (project / "params.yaml").write_text(json.dumps(params))
    start_table(work, "Pipeline", "`dvc repro`", "Time")
    for stage in YAML(typ="safe").load(project / "dvc.yaml")["stages"]:
        cost = run("dvc", "repro", "--single-item", stage, cwd=project)
        add_row(work, f"`{stage}` alone", f"{cost.seconds:.1f} s")
    idle = run("dvc", "repro", cwd=project)
    if "Running stage" in idle.output:
        raise RuntimeError(f"A second `dvc repro` ran a stage:\n{idle.output}")
    add_row(work, "Nothing to do", f"{idle.seconds:.1f} s")


def training(bench):
    project = real_project(bench.work / "runs/training", _recipe())
    steps = 3 if bench.tiny else 100
    output = run(sys.executable, "-m", "benchmarks.speed.steps", project, steps).output
    fed, bare = json.loads(output.splitlines()[-1])
    start_table(bench.work, "Training", "From shards, with distortions", "Bare step", "Share")
    add_row(bench.work, f"{fed:.0f} tiles/s", f"{bare:.0f} tiles/s", f"{fed / bare:.0%}")
