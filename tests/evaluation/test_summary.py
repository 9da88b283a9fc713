import numpy as np
import pytest

from steadyslide.evaluation.results import Metrics
from steadyslide.evaluation.scores import Case, Scores, SlideScore
from steadyslide.evaluation.selection import Criterion, controls, differences
from steadyslide.settings.training import RunSettings
from steadyslide.tasks.scoring import Tally
from tests.tasks import TASKS

IS_TARGET = np.arange(2000) % 2 == 0


def scores(separations, split="test", stress="", seed=0, slides=1, fold=0):
    """One patient for each separation of two unit normals, whose AUC is Φ(d / √2)."""
    rows = []
    for patient, separation in enumerate(separations):
        logits = np.random.default_rng(patient).normal(separation * (IS_TARGET - 0.5))
        tally = Tally(2)
        tally.add(logits[:, None], IS_TARGET.view(np.uint8), (logits > 0).view(np.uint8))
        case = Case("", str(patient), "d", split, stress, 0, seed, fold)
        rows += [SlideScore.of(case._replace(slide=f"{patient}-{n}"), tally) for n in range(slides)]
    return Scores(TASKS["pixels"], rows)


def joined(parts):
    return Scores(TASKS["pixels"], [row for part in parts for row in part.rows])


def significance(ours, theirs):
    return differences(ours, theirs)["d"]["auc"].significance


VARIED = np.linspace(0.5, 3, 12)


def test_the_auc_is_the_known_one_and_its_interval_counts_patients_not_slides():
    found = scores([2**0.5] * 12).estimates["auc"].named("auc")
    assert found["auc"] == pytest.approx(0.8413, abs=0.01)
    assert found["auc_low"] < found["auc"] < found["auc_high"] < found["auc_low"] + 0.02
    once, tenfold = (scores(VARIED, slides=n).estimates["auc"].named("auc") for n in (1, 10))
    assert once == tenfold
    assert once["auc_high"] - once["auc_low"] > 0.08


def test_few_patients_get_no_interval():
    assert scores([1, 2, 3, 4]).estimates["f1"].named("f1")["f1_low"] is None


def test_pairing_shows_a_small_steady_gain_but_not_one_lucky_seed():
    assert significance(scores(VARIED + 0.1), scores(VARIED)) == "better"
    assert significance(scores(VARIED), scores(VARIED + 0.1)) == "worse"
    lucky = joined([scores(VARIED + gain, seed=n) for n, gain in enumerate([0.5, -0.1, -0.1])])
    control = joined([scores(VARIED, seed=n) for n in range(3)])
    assert significance(lucky, control) == "unclear"


def test_the_worst_validation_domain_chooses_and_the_test_set_has_no_say():
    def run(clean, blurred, test, **own):
        val = scores([clean], "val", **own), scores([blurred], "val", "defocus", **own)
        return joined([*val, scores([test], **own)])

    later_fold = run(0, 0, 0, fold=1)  # it has no say
    runs = {
        "brittle": run(5, 1, 5),
        "steady": joined([run(2, 1.8, 1), run(2, 2, 0, seed=7), later_fold]),
    }
    assert Criterion("auc").choose(runs) == Criterion("f1").choose(runs) == ("steady", 7)
    assert Criterion("auc", with_simulated=False).choose(runs) == ("brittle", 0)


def test_saved_scores_come_back_the_same(tmp_path):
    (saved := scores(VARIED)).save(tmp_path / "scores.npz")
    loaded = Scores.load(saved.task, [tmp_path / "scores.npz"])
    assert [row.case for row in loaded.rows] == [row.case for row in saved.rows]
    assert Metrics.of(loaded.estimates) == Metrics.of(saved.estimates)


@pytest.mark.parametrize(("name", "expected"), [("s", ["p", "a2"]), ("a1", ["p"]), ("p", [])])
def test_controls_share_the_distortion(name, expected):
    runs = {
        "p": RunSettings(),
        "a1": RunSettings(distortion="d1", supervise="both"),
        "a2": RunSettings(distortion="d2", supervise="both"),
        "s": RunSettings(distortion="d2", alpha=1),
    }
    assert controls(name, runs) == expected
