"""Small DVC projects on the demo cohort."""

import json

import mlflow
from ruamel.yaml import YAML

from steadyslide.core.files import write_yaml
from tests.commands import run, steadyslide

NAME = "synthetic-demo"
SMALL = {
    "train": {
        "width": 4,
        "epochs": 2,
        "steps_per_epoch": 250,
        "batch_size": 8,
        "learning_rate": 0.02,
    },
    "tile": {"mpp": 2.0, "size": 64},
    "runs": {
        "plain": {},
        "stability": {
            "alpha": 1,
            "distortion": "stain",
            "supervise": "both",
            "train": {"pair_weight": 1},  # four channels can't make both scanners' features alike
        },
    },
    "evaluate": {"stress": ["defocus"], "stress_domains": ["synthetic-p16"]},
    "gate": {"floors": {"synthetic-p16": 0.85, "synthetic-scanner": 0.8}},
}


def build(folder):
    steadyslide("init", folder, "--recipe", "demo")
    manifest = folder / "data" / "manifest.csv"
    rows = manifest.read_text().splitlines()
    manifest.write_text("\n".join(r for r in rows if "_cd" not in r and "defocus" not in r))
    set_params(folder, SMALL)
    run("dvc", "repro", cwd=folder)
    commit(folder)


def set_params(folder, sections):
    yaml = YAML(typ="safe")
    params = yaml.load(folder / "params.yaml")
    for name, values in sections.items():
        is_merged = isinstance(values, dict) and name != "runs"
        params[name] = params.get(name, {}) | values if is_merged else values
    write_yaml(folder / "params.yaml", params)


def commit(folder):
    run("git", "add", "--all", cwd=folder)
    run("git", "commit", "--message", "Reproduce", cwd=folder)


def stages_run(printed):
    return {line.split("'")[1] for line in printed.splitlines() if line.startswith("Running stage")}


def read(path):
    return json.loads(path.read_text())


def client(folder=None, uri=None):
    uri = uri or f"sqlite:///{folder}/mlruns/mlflow.db"
    return mlflow.MlflowClient(uri, uri)


def runs_of(store, name=NAME):
    experiment = store.get_experiment_by_name(name)
    return store.search_runs([experiment.experiment_id]) if experiment else []
