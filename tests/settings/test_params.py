import pytest

from steadyslide.core.errors import SettingsError
from steadyslide.pipeline.scaffold import project_files, recipes
from steadyslide.tasks.params import load_params

MINIMAL = "name: a\ntask: pixels\nruns: {plain: {}}\n"


def load(tmp_path, text):
    (tmp_path / "params.yaml").write_text(text, "utf-8")
    return load_params(tmp_path / "params.yaml")[0]


@pytest.mark.parametrize("recipe", recipes())
def test_each_recipe_has_all_three_kinds_of_run(tmp_path, recipe):
    params = load(tmp_path, project_files(recipe)["params.yaml"])
    assert {run.kind for run in params.runs.values()} == {"plain", "augmentation", "stability"}


@pytest.mark.parametrize(
    "recipe", ["nuclei", "epithelium", "tubules", "lymphocytes", "mitoses", "idc", "lymphoma"]
)
def test_each_use_case_has_the_papers_settings_for_as_many_steps(tmp_path, recipe):
    params = load(tmp_path, project_files(recipe)["params.yaml"])
    paper, own = params.train_for("tutorial"), params.train
    assert (paper.network, paper.patch, paper.optimizer) == ("alexnet", 32, "adagrad")
    assert (paper.batch_size, paper.learning_rate, paper.weight_decay) == (128, 0.001, 0.004)
    assert paper.epochs * paper.steps_per_epoch == own.epochs * own.steps_per_epoch


def test_the_thesis_recipe_has_the_thesiss_settings(tmp_path):
    params = load(tmp_path, project_files("thesis")["params.yaml"])
    train, tile = params.train, params.tile
    assert (tile.size, tile.mpp, tile.partly_covered, params.split.val) == (
        128,
        0.2276,
        "other",
        0.4,
    )
    assert (tile.background.max_mode_share, tile.background.min_edge) == (0.85, 40)
    assert (train.epochs, train.batch_size, train.optimizer) == (15, 64, "sgd")
    assert (train.learning_rate, train.momentum, train.decay) == (1e-3, 0.9, 1e-6)
    models = {(r.alpha, r.distortion) for r in params.runs.values() if r.supervise == "clean"}
    assert models == {(0, "none"), (1, "d1"), (1, "d3"), (1, "d4")} | {
        (a, "d2") for a in (1, 2, 10, 100)
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINIMAL + "train: {epoch: 3}", "train.epoch: unknown key; did you mean epochs?"),
        (MINIMAL + "colour: red", "colour: unknown key"),
        (MINIMAL + "tile: {mpp: '1'}", "tile.mpp: Input should be a valid number (found '1')"),
        (MINIMAL + "tile: {mpp: .nan}", "tile.mpp"),
        (MINIMAL + "train: {network: resnet50}", "pixels and points need network compact"),
        (MINIMAL + "train: {network: alexnet}", "alexnet needs patch: 32"),
        (MINIMAL + "tile: {size: 50}", "multiple of 16"),
        (MINIMAL + "train: {rounds: 2}", "false-positives and 2 or more rounds go together"),
        (MINIMAL + "train: {samplers: [{pool: edges}]}", "train.samplers.0.pool"),
        (MINIMAL + "tile: {mpp: null}\ntrain: {mpp: 0.5}", "mpp needs a tile.mpp"),
        (MINIMAL + "evaluate: {post_processing: {vote: mean}}", "vote needs task tiles"),
        (MINIMAL + "folds: 3\nsplit: {only_fold: 3}", "the last fold is 2"),
        (MINIMAL + "labels: {classes: {a: [1], b: [1]}}", "1 means both a and b"),
        (MINIMAL.replace("{}", "{post_processing: {objects: true}}"), "all runs vote or count"),
        (MINIMAL + "search: {vary: {rate: [1]}}", "rate: unknown key"),
        (MINIMAL + "name: b", "duplicate key"),
        (MINIMAL.replace("{}", "{alpha: 1}"), "need a distortion"),
        (MINIMAL.replace("{}", "{train: {widht: 8}}"), "runs.plain.train.widht: unknown key"),
        (MINIMAL.replace("plain", "../up"), "should match pattern"),
        (MINIMAL.replace("pixels", "pixel"), "unknown task pixel. Choose: pixels, points, tiles"),
        (MINIMAL + "train: {network: unet}", "train.network: choose one of compact"),
        (MINIMAL + "tile: {point_um: 3}", "tile.point_um needs task points, so no run uses it"),
        (MINIMAL + "tile: {background: {min_edge: 3}}", "min_edge needs rule thesis"),
        (MINIMAL + "train: {decay: 0.1}", "train.decay needs optimizer sgd"),
        (MINIMAL + "train: {alpha_warmup: 0.1}", "needs a run with alpha"),
        (MINIMAL + "train: {network: alexnet, patch: 32, width: 8}", "width needs network compact"),
        (MINIMAL.replace("{}", "{train: {view: split}}"), "runs.plain.train.view needs task tiles"),
        (MINIMAL + "evaluate: {post_processing: {clear_um: 9}}", "clear_um needs task points"),
        ("a: [", "not valid YAML"),
    ],
)
def test_a_slip_is_named(tmp_path, text, message):
    with pytest.raises(SettingsError) as error:
        load(tmp_path, text)
    assert message in str(error.value)
    assert "params.yaml" in str(error.value)


def test_a_run_overrides_training_and_exponents_need_no_point(tmp_path):
    params = load(
        tmp_path, MINIMAL.replace("{}", "{train: {learning_rate: 1e-3}}") + "train: {epochs: 2}"
    )
    assert (params.train_for("plain").learning_rate, params.train_for("plain").epochs) == (0.001, 2)
