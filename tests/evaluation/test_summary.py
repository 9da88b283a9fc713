import numpy as np
import pandas as pd
import pytest

from steadyslide.evaluation.bootstrap import estimate
from steadyslide.evaluation.selection import choose, controls, differences
from steadyslide.evaluation.tally import Tally
from steadyslide.report.verdict import significance
from steadyslide.settings.training import RunSettings

IS_TARGET = np.arange(2000) % 2 == 0


def scores(separations, split="test", stress="", seed=0, slides=1):
    """One patient for each separation of two unit normals, whose AUC is Φ(d / √2)."""
    rows = []
    for patient, separation in enumerate(separations):
        logits = np.random.default_rng(patient).normal(separation * (IS_TARGET - 0.5))
        tally = Tally(2)
        tally.add(logits[:, None], IS_TARGET.view(np.uint8), (logits > 0).view(np.uint8))
        row = {"patient": patient, "unit": "pixels", **tally.score()}
        rows += [row | {"slide": f"{patient}-{n}"} for n in range(slides)]
    place = {"split": split, "source": "d", "domain": f"d{stress}", "stress": stress, "severity": 0}
    return pd.DataFrame(rows).assign(seed=seed, fold=0, **place)


VARIED = np.linspace(0.5, 3, 12)


def test_the_auc_is_the_known_one_and_its_interval_counts_patients_not_slides():
    found = estimate(scores([2**0.5] * 12))["auc"].named("auc")
    assert found["auc"] == pytest.approx(0.8413, abs=0.01)
    assert found["auc_low"] < found["auc"] < found["auc_high"] < found["auc_low"] + 0.02
    once, tenfold = (estimate(scores(VARIED, slides=n))["auc"].named("auc") for n in (1, 10))
    assert once == tenfold
    assert once["auc_high"] - once["auc_low"] > 0.08


def test_few_patients_get_no_interval():
    assert estimate(scores([1, 2, 3, 4]))["f1"].named("f1")["f1_low"] is None


def test_pairing_shows_a_small_steady_gain_but_not_one_lucky_seed():
    assert significance(differences(scores(VARIED + 0.1), scores(VARIED))["d"]) == "better"
    assert significance(differences(scores(VARIED), scores(VARIED + 0.1))["d"]) == "worse"
    lucky = pd.concat([scores(VARIED + gain, seed=n) for n, gain in enumerate([0.5, -0.1, -0.1])])
    control = pd.concat([scores(VARIED, seed=n) for n in range(3)])
    assert significance(differences(lucky, control)["d"]) == "unclear"


def test_the_worst_validation_domain_chooses_and_the_test_set_has_no_say():
    def run(clean, blurred, test, seed=0):
        parts = scores([clean], "val"), scores([blurred], "val", "defocus"), scores([test])
        return pd.concat(parts).assign(seed=seed)

    runs = {"brittle": run(5, 1, 5), "steady": pd.concat([run(2, 1.8, 1), run(2, 2, 0, seed=7)])}
    runs["steady"] = pd.concat([runs["steady"], run(0, 0, 0).assign(fold=1)])  # it has no say
    assert choose(runs, "auc") == choose(runs, "f1") == ("steady", 7)
    assert choose(runs, "auc", on="real") == ("brittle", 0)


@pytest.mark.parametrize(("name", "expected"), [("s", ["p", "a2"]), ("a1", ["p"]), ("p", [])])
def test_controls_share_the_distortion(name, expected):
    runs = {
        "p": RunSettings(),
        "a1": RunSettings(distortion="d1", supervise="both"),
        "a2": RunSettings(distortion="d2", supervise="both"),
        "s": RunSettings(distortion="d2", alpha=1),
    }
    assert controls(name, runs) == expected
