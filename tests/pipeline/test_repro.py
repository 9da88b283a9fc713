import csv
import json
import shutil

import pytest

from steadyslide.io.manifests.draft import write_manifest
from tests.browser import DESKTOP, NARROW, check_page
from tests.commands import run, steadyslide
from tests.projects import client, read, runs_of, set_params, stages_run

AFTER_EVALUATION = {"select", "report"}


def test_a_second_repro_runs_nothing_and_leaves_git_clean(project):
    assert stages_run(run("dvc", "repro", cwd=project)) == set()
    assert run("git", "status", "--short", cwd=project) == ""


def test_a_changed_alpha_reruns_that_run_alone_in_a_temporary_experiment(project):
    printed = run("dvc", "exp", "run", "--temp", "-S", "runs.stability.alpha=3", cwd=project)
    ran = {"plan", "train@stability", "evaluate@stability"}
    assert stages_run(printed) == ran | AFTER_EVALUATION
    newest = runs_of(client(project))[0]
    assert (newest.data.params["alpha"], newest.info.status) == ("3.0", "FINISHED")
    assert client(project).list_artifacts(newest.info.run_id, "model")


def test_a_note_a_test_slide_post_processing_and_the_gate_retrain_nothing(project):
    manifest = project / "data/manifest.csv"
    rows = [row | {"note": "seen"} for row in csv.DictReader(manifest.read_text().splitlines())]
    write_manifest(manifest, rows)
    set_params(project, {"gate": {"max_drop": 0.02}})
    assert stages_run(run("dvc", "repro", cwd=project)) == {"split", "tile", "plan", "report"}
    steadyslide("gate", cwd=project)

    row = {"slide": "slides/synthetic_11_defocus.ndpi", "patient": "synthetic_11"}
    row |= {"annotation": f"{row['slide']}.ndpa", "domain": "new", "split": "test"}
    write_manifest(manifest, [*rows, dict.fromkeys(rows[0], "") | row])
    set_params(project, {"evaluate": {"post_processing": {"min_object_um2": 500}}})
    ran = {"split", "tile", "validate", "plan", "evaluate@plain", "evaluate@stability", "baseline"}
    assert stages_run(run("dvc", "repro", cwd=project)) == ran | AFTER_EVALUATION
    assert "new" in read(project / "reports/metrics.json")["test"]
    assert read(project / "models/best/model.json")["post_processing"]["min_object_um2"] == 500
    assert len(runs_of(client(project))) == 2


def test_a_changed_tiling_reruns_tiling_and_all_after_it_and_a_tile_task_works(project):
    thesis = {"network": "five-conv", "optimizer": "sgd", "decay": 1e-6, "turns": "minority"}
    set_params(
        project,
        {
            "task": "tiles",
            "tile": {
                "size": 32,
                "mpp": 1.0,
                "partly_covered": "other",
                "background": {"rule": "thesis"},
            },
            "train": thesis | {"seeds": [0, 1], "learning_rate": 0.01, "batch_size": 32},
            "runs": {"plain": {}},
            "search": {"vary": {"momentum": [0.5, 0.9]}, "slides": 4, "base": {"epochs": 1}},
            "evaluate": {"threshold": "youden"},
        },
    )
    shutil.copytree(project / "models/evaluated/stability", project / "models/evaluated/kept")
    mine = [project / "reports/roc/mine.csv", project / "models/trained/stability/notes.txt"]
    for path in mine:
        path.write_text("mine")
    ran = {"tile", "validate", "plan", "train@plain", "evaluate@plain", "baseline", "search"}
    assert stages_run(run("dvc", "repro", cwd=project)) == ran | AFTER_EVALUATION
    comparison = read(project / "reports/comparison.json")
    assert list(comparison["runs"]) == ["plain"]
    assert list(project.glob("*/*/stability*")) == [mine[1].parent]
    assert (list(mine[1].parent.iterdir()), mine[0].exists()) == ([mine[1]], True)
    assert (project / "models/evaluated/kept/seed-0/model.onnx").exists()
    assert comparison["runs"]["plain"]["test"]["synthetic-p16"]["auc"] > 0.8
    names = {one.info.run_name for one in runs_of(client(project))}
    assert names >= {"plain, seed 0", "plain, seed 1", "search momentum=0.5", "search momentum=0.9"}
    text = check_page(project / "reports/index.html", DESKTOP)
    assert all(words in text for words in ("momentum=0.5", "true positive", "mean of 2 seeds"))


def test_a_new_slide_is_the_only_one_tiled_and_a_leak_stops_the_pipeline_before_training(project):
    slides = project / "data" / "slides"
    shutil.copyfile(slides / "synthetic_01_p16.ndpi", slides / "again.ndpi")
    outline = (slides / "synthetic_01_p16.ndpi.ndpa").read_text()
    (slides / "again.ndpi.ndpa").write_text(outline.replace("epithelium", "Epithel"))
    with (project / "data" / "manifest.csv").open("a") as manifest:
        manifest.write("\nslides/again.ndpi,slides/again.ndpi.ndpa,")
        manifest.write("synthetic_02,,synthetic-p16,test")
    printed = run("dvc", "repro", cwd=project, status=255)
    assert stages_run(printed) == {"split", "tile", "validate"}
    assert "Tiled 1 of 20 slides anew" in printed
    assert "again.ndpi has classes that params.yaml doesn't know: Epithel" in printed
    assert "Patient synthetic_02 is in several splits" in printed
    assert "The same image is in several splits" in printed
    assert "have not passed" in steadyslide("train", "plain", cwd=project, status=1)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("data/manifest.csv", "slide,", "file,", "manifest.csv"),
        ("data/manifest.csv", "01_p16.ndpi,", "gone.ndpi,", "synthetic_gone.ndpi"),
        ("params.yaml", "epochs", "epocs", "train.epocs: unknown key; did you mean epochs?"),
        ("steadyslide-version.txt", "0", "9", "pins Steadyslide 9"),
    ],
)
def test_bad_input_gets_a_short_error_and_changes_no_file(project, file, old, new, message):
    (project / file).write_text((project / file).read_text().replace(old, new))
    before = {path: path.read_bytes() for path in (project / "splits").iterdir()}
    printed = steadyslide("split", cwd=project, status=1)
    assert message in printed
    assert len(printed) < 400
    assert {path: path.read_bytes() for path in (project / "splits").iterdir()} == before


def test_dvc_shows_metrics_and_plots(project):
    shown = run("dvc", "metrics", "show", "--md", cwd=project)
    assert " test.synthetic-p16.auc " in shown
    assert " runs.plain.test_simulated.synthetic-p16 simulated defocus 2.f1 " in shown
    run("dvc", "plots", "show", cwd=project)
    page = (project / "dvc_plots" / "index.html").read_text()
    assert all(text in page for text in ("val_bce", "tpr", "roc_stability"))


def test_training_and_evaluation_share_one_complete_mlflow_run(trained):
    store, card = client(trained), read(trained / "models/evaluated/stability/seed-0/model.json")
    assert sorted(one.info.run_name for one in runs_of(store)) == ["plain", "stability"]
    logged = store.get_run(card["run_id"]).data
    assert (logged.params["alpha"], logged.params["distortion"]) == ("1.0", "stain")
    assert logged.tags["data_hash"] == card["data_hash"]
    assert card["data_hash"] in (trained / "data.dvc").read_text()
    assert (
        logged.tags["mlflow.source.git.commit"]
        == run("git", "rev-parse", "HEAD~", cwd=trained).strip()
    )
    scores = read(trained / "reports/comparison.json")["runs"]["stability"]["test"]
    assert logged.metrics["test_auc/synthetic-scanner"] == scores["synthetic-scanner"]["auc"]
    assert [point.step for point in store.get_metric_history(card["run_id"], "loss/val_bce")] == [
        1,
        2,
    ]
    artifacts = {
        a.path
        for folder in ("model", "figures")
        for a in store.list_artifacts(card["run_id"], folder)
    }
    assert artifacts >= {"model/model.onnx", "model/model.json", "figures/roc.png"}


@pytest.mark.parametrize("width", [DESKTOP, NARROW])
def test_the_report_opens_with_its_verdict_and_loads_nothing(trained, width):
    metrics = read(trained / "reports/metrics.json")
    text = check_page(trained / "reports/index.html", width)
    assert f"“{metrics['run']}” was chosen" in text
    assert f"{metrics['test']['synthetic-p16']['auc']:.3f}" in text
    assert all(words in text for words in ("are synthetic", "simulated defocus", "Darkness alone"))


def test_the_chosen_model_segments_a_demo_slide_as_evaluate_scored_it(trained, tmp_path):
    slide = trained / "data/slides/synthetic_11_p16.ndpi"
    steadyslide("segment", slide, "--model", trained / "models/best", "--out", tmp_path)
    (row,) = csv.DictReader((tmp_path / "summary.csv").read_text().splitlines())
    drawn = json.loads(steadyslide("inspect", f"{slide}.ndpa", "--slide", slide, "--json"))
    area_mm2 = drawn["classes"]["epithelium"]["area_px"] * 0.0005**2
    table = trained / f"models/evaluated/{row['model_run']}/seed-0/slides.csv"
    scored = next(
        r for r in csv.DictReader(table.read_text().splitlines()) if slide.name in r["slide"]
    )
    cell_mm2 = 0.004**2
    assert int(scored["true"]) * cell_mm2 == pytest.approx(area_mm2, rel=0.01)
    assert int(scored["predicted"]) * cell_mm2 == pytest.approx(float(row["target_area_mm2"]))
    assert float(scored["f1"]) > 0.7  # the network is four channels wide
    assert "(chosen)" in steadyslide("results", cwd=trained)
