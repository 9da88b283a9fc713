"""Releasing, alone and as a team. The workflow's own steps do the work where it has them."""

import shutil
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import boto3
import numpy as np
import pytest
from ruamel.yaml import YAML

from steadyslide.models.bundle import load_bundle
from tests.commands import ROOT, free_port, listens, run, started, steadyslide, wait_until
from tests.projects import NAME, client, read, runs_of, set_params, stages_run

CHAMPION = f"models:/{NAME}@champion"
LOAD = f"""
import mlflow, numpy
model = mlflow.pyfunc.load_model("{CHAMPION}")
assert model.metadata.signature.inputs.inputs[0].type == "uint8"
numpy.save("out.npy", model.predict(numpy.load("in.npy")))
"""


def workflow(folder, *names, status=0, **env):
    """Run steps of the project's model workflow as GitHub does, and return what they printed."""
    steps = YAML().load(folder / ".github/workflows/model.yml")["jobs"]["model"]["steps"]
    script = "\n".join(f"({step['run']}\n)" for step in steps if step.get("name") in names)
    unset = {"DVC_REMOTE_URL": "", "MLFLOW_TRACKING_URI": ""}
    env = unset | {"GITHUB_STEP_SUMMARY": folder.parent / "summary.md"} | env
    return run("bash", "-e", "-c", script, cwd=folder, status=status, env=env)


def champion(folder):
    return client(folder).get_model_version_by_alias(NAME, "champion")


def test_a_good_model_is_registered_once_a_weak_one_is_refused_and_both_can_be_undone(project):
    good, params = load_bundle(project / "models/best"), (project / "params.yaml").read_text()
    workflow(project, "Pull", "Reproduce", "Gate", "Register")
    assert "this very model" in steadyslide("register", cwd=project)
    (version,) = client(project).search_model_versions()
    assert version.run_id == good.card.run_id
    assert (
        version.tags.items()
        >= {"data_hash": good.card.data_hash, "git_commit": good.card.git_commit}.items()
    )

    set_params(
        project, {"runs": {"plain": {"train": {"learning_rate": 1e-9, "steps_per_epoch": 1}}}}
    )
    assert "Stale: evaluate@plain, plan, select" in steadyslide("register", cwd=project, status=1)
    workflow(project, "Reproduce", "Gate", "Register", status=1)
    summary = (project.parent / "summary.md").read_text()
    assert "| AUC in synthetic-p16 | FAIL |" in summary
    assert "| synthetic-p16 against version 1 | FAIL |" in summary
    assert "test.synthetic-p16.auc" in summary
    assert int(champion(project).version) == 1

    anything = {"result": {"floors": {"*": 0}}, "amount": {"max_factor": 1e3, "max_rise": 1e3}}
    set_params(project, {"gate": {"floors": {"*": 0}, "max_drop": 1} | anything})
    assert "is version 2" in steadyslide("register", cwd=project)
    assert "is version 1" in steadyslide("rollback", cwd=project)
    assert "which was rolled back" in steadyslide("register", cwd=project, status=1)
    assert int(champion(project).version) == 1
    assert "is version 2" in steadyslide("register", "--restore", cwd=project)
    assert "is version 1" in steadyslide("rollback", cwd=project)

    (project / "data/notes.txt").write_text("mine")
    assert "changes that DVC has not" in steadyslide("checkout", 1, cwd=project, status=1)
    run("dvc", "commit", "--force", "data.dvc", cwd=project)
    assert "git stash" in steadyslide("checkout", 1, cwd=project)
    assert load_bundle(project / "models/best").digest == good.digest
    assert (project / "params.yaml").read_text() == params
    assert not (project / "data/notes.txt").exists()
    assert "up to date" in run("dvc", "status", cwd=project)
    assert "max_drop: 1" in run("git", "stash", "show", "--patch", cwd=project)

    moved = project.rename(project.with_name("elsewhere"))
    assert f"run_id: {good.card.run_id}" in steadyslide("inspect", CHAMPION, cwd=moved)
    assert champion(moved).source.startswith(moved.as_uri())


def test_metrics_of_another_model_fail_the_gate_even_if_dvc_is_told_all_is_well(project):
    load_bundle(project / "models/best").with_card(threshold=0.01).save(project / "models/best")
    run("dvc", "commit", "--force", cwd=project)
    assert "They belong to another model" in steadyslide("gate", cwd=project, status=1)


@contextmanager
def folder_remote(tmp_path):
    yield {"DVC_REMOTE_URL": tmp_path / "remote"}


@contextmanager
def s3_remote(_):
    port = free_port()
    endpoint, keys = (
        f"http://127.0.0.1:{port}",
        {"aws_access_key_id": "a", "aws_secret_access_key": "b"},
    )
    with started("moto_server", "--host", "127.0.0.1", "--port", port):
        wait_until(lambda: listens(port))
        boto3.client("s3", "us-east-1", endpoint_url=endpoint, **keys).create_bucket(Bucket="lab")
        yield {name.upper(): key for name, key in keys.items()} | {
            "DVC_REMOTE_URL": "s3://lab/project",
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_EC2_METADATA_DISABLED": "true",
        }


@pytest.mark.parametrize("remote", [folder_remote, s3_remote])
def test_a_fresh_clone_pulls_and_releases_with_an_empty_mlflow_store(project, tmp_path, remote):
    clone = tmp_path / "clone"
    run("git", "clone", project, clone)
    with remote(tmp_path) as env:
        run(
            "dvc",
            "remote",
            "add",
            "--local",
            "--default",
            "lab",
            env["DVC_REMOTE_URL"],
            cwd=project,
        )
        run("dvc", "push", cwd=project, env=env)
        shutil.rmtree(project)
        assert stages_run(workflow(clone, "Pull", "Reproduce", "Register", **env)) == set()
    (copied,) = runs_of(client(clone))
    assert copied.data.tags["copy_of"] == read(clone / "models/best/model.json")["run_id"]
    assert {"loss/val_bce", "test_auc/synthetic-p16"} <= copied.data.metrics.keys()
    slide = "data/slides/synthetic_11_p16.ndpi"
    steadyslide("segment", slide, "--model", CHAMPION, "--out", "results", cwd=clone)
    summary = read(clone / "results/synthetic_11_p16/summary.json")
    assert summary["model"]["digest"] == read(clone / "reports/metrics.json")["model"]


@contextmanager
def mlflow_server(folder, port):
    store = (
        "--backend-store-uri",
        f"sqlite:///{folder}/server.db",
        "--artifacts-destination",
        folder / "files",
    )
    env = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with started("mlflow", "server", *store, "--port", port, "--workers", "1", env=env):
        wait_until(lambda: listens(port))
        yield client(uri=f"http://127.0.0.1:{port}")


def test_a_shared_server_survives_a_killed_run_and_its_own_outage(project, tmp_path):
    port = free_port()
    env = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}"}
    assert "does not answer" in steadyslide("train", "plain", cwd=project, status=1, env=env)
    assert not list(project.glob("models/checkpoints/*"))

    params = (project / "params.yaml").read_text()
    set_params(project, {"train": {"epochs": 12}})
    train = "steadyslide", "train", "plain"

    def epochs_done():
        return max(
            (int(p.name[6:]) for p in project.glob("models/checkpoints/*/*/epoch-*")), default=0
        )

    with ExitStack() as stack:
        with mlflow_server(tmp_path, port) as server:
            with started(*train, cwd=project, env=env):
                wait_until(epochs_done)
            assert [one.info.status for one in runs_of(server)] == ["RUNNING"]
            assert f"{port}/#/experiments" in steadyslide("ui", cwd=project, env=env)
            assert [one.info.status for one in runs_of(server)] == ["KILLED"]
            before = epochs_done()
            training = stack.enter_context(started(*train, cwd=project, env=env))
            wait_until(lambda: epochs_done() > before)
        assert training.wait(240) == 0
    assert read(project / "models/trained/plain/seed-0/training.json")["history"][-1]["epoch"] == 12

    with mlflow_server(tmp_path, port) as server:
        steadyslide("evaluate", "plain", cwd=project, env=env)
        (resumed,) = runs_of(server)
        curve = server.get_metric_history(resumed.info.run_id, "loss/train")
        assert (resumed.info.status, sorted(p.step for p in curve)) == ("FINISHED", [*range(1, 13)])

        (project / "params.yaml").write_text(params)
        run("dvc", "checkout", "--force", cwd=project)
        steadyslide("register", cwd=project, env=env)
        images = np.random.default_rng(0).integers(0, 255, (2, 64, 96, 3), np.uint8)
        np.save(tmp_path / "in.npy", images)
        run(
            sys.executable, "-c", LOAD, cwd=tmp_path, env=env | {"MLFLOW_DISABLE_TELEMETRY": "true"}
        )
        expected = 1 / (1 + np.exp(-load_bundle(project / "models/best").logits(images)[..., 0]))
        assert np.allclose(np.load(tmp_path / "out.npy"), expected)
        version = server.get_model_version_by_alias(NAME, "champion")
        kept = {
            Path(a.path).name
            for a in server.list_artifacts(version.run_id, Path(version.source).name)
        }
        assert kept >= {"params.yaml", "dvc.lock", "checks.json", "gate.md"}


def test_actionlint_accepts_the_workflows(trained):
    if not shutil.which("actionlint"):
        pytest.skip("needs actionlint on PATH")
    workflows = [*ROOT.glob(".github/workflows/*.yml"), trained / ".github/workflows/model.yml"]
    assert len(workflows) == 3
    assert run("actionlint", *workflows) == ""
