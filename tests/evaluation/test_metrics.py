import numpy as np
import pytest
from sklearn.metrics import (
    balanced_accuracy_score,
    confusion_matrix,
    f1_score,
    roc_auc_score,
    roc_curve,
)

from steadyslide.core import metrics
from steadyslide.core.errors import CheckError
from steadyslide.core.logits import sigmoid
from steadyslide.models.card import Calibration
from steadyslide.settings.evaluation import EvaluateSettings
from steadyslide.tasks.calibration import choose_threshold, fit_calibration
from steadyslide.tasks.scoring import Tally

RNG = np.random.default_rng(0)
TRUE_LOGITS = RNG.normal(-1, 2, 200_000).astype(np.float32)
IS_TARGET = RNG.random(200_000) < sigmoid(TRUE_LOGITS)
RAW = (TRUE_LOGITS - 0.5) * 2  # overconfident, and shifted
COUNTS = metrics.histogram(RAW, IS_TARGET)


def test_auc_and_roc_agree_with_scikit_learn():
    assert metrics.auc(COUNTS) == pytest.approx(roc_auc_score(IS_TARGET, RAW), abs=1e-4)
    false_rate, true_rate = metrics.roc(COUNTS)
    assert np.trapezoid(true_rate, false_rate) == pytest.approx(metrics.auc(COUNTS))


def test_scores_of_several_classes_agree_with_scikit_learn():
    logits = np.c_[np.zeros(5000), RNG.normal(0, 2, (5000, 2))].astype(np.float32)
    truth = (logits + RNG.gumbel(size=logits.shape)).argmax(1).astype(np.uint8)
    called, tally = logits.argmax(1).astype(np.uint8), Tally(3)
    tally.add(logits[:, 1:], truth, called)
    shares = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    expected = roc_auc_score(truth, shares, multi_class="ovr")
    assert metrics.macro_auc(tally.histograms) == pytest.approx(expected, abs=1e-3)
    false_rate, true_rate = metrics.mean_roc(tally.histograms)
    assert np.trapezoid(true_rate, false_rate) == pytest.approx(expected, abs=1e-3)
    assert (tally.confusion == confusion_matrix(truth, called)).all()
    f1 = f1_score(truth, called, labels=[1, 2], average="macro")
    assert metrics.of_targets(tally.confusion)["f1"] == pytest.approx(f1)
    balanced = metrics.of_all_classes(tally.confusion)["balanced_accuracy"]
    assert balanced == pytest.approx(balanced_accuracy_score(truth, called))


def test_a_mean_over_classes_has_no_value_where_a_target_is_absent():
    truth = np.uint8([1, 1, 2, 2])
    logits = np.float32(8 * np.eye(4)[[1, 2, 2, 2], 1:])
    for targets, expected in ((2, [0.75, 11 / 15, 0.75]), (3, [np.nan] * 3)):
        tally = Tally(targets + 1)
        tally.add(logits[:, :targets], truth, np.uint8([1, 2, 2, 2]))
        found = [
            metrics.macro_auc(tally.histograms),
            metrics.of_targets(tally.confusion)["f1"],
            metrics.of_all_classes(tally.confusion)["balanced_accuracy"],
        ]
        assert found == pytest.approx(expected, nan_ok=True)


def test_no_threshold_claims_what_was_never_found():
    counts = metrics.histogram(np.float32([2, -2, -np.inf, -np.inf]), np.array([1, 0, 1, 1], bool))
    assert sigmoid(-2) < choose_threshold(counts, Calibration(), EvaluateSettings()) <= sigmoid(2)


def test_ties_count_half_and_one_class_has_no_auc():
    assert metrics.auc(metrics.histogram(np.zeros(4, np.float32), np.arange(4) < 1)) == 0.5
    assert np.isnan(metrics.auc(metrics.histogram(RAW[:5], np.ones(5, bool))))


def test_calibration_undoes_a_known_distortion():
    calibration = fit_calibration(COUNTS)
    assert (calibration.slope, calibration.intercept) == pytest.approx((0.5, 0.5), abs=0.02)
    assert metrics.calibration_error(metrics.histogram(TRUE_LOGITS, IS_TARGET)) < 0.005
    sure = metrics.histogram(np.full(10, np.log(9), np.float32), np.arange(10) < 6)
    assert metrics.calibration_error(sure) == pytest.approx(0.3, abs=0.002)


def test_a_model_worse_than_chance_is_not_flipped():
    assert fit_calibration(COUNTS[::-1]) == Calibration()


def called(**settings):
    calibration = Calibration(slope=0.5, intercept=0.5)
    threshold = choose_threshold(COUNTS, calibration, EvaluateSettings(**settings))
    return sigmoid(TRUE_LOGITS) >= threshold


def test_each_threshold_rule_reaches_its_aim():
    false_rate, true_rate, _ = roc_curve(IS_TARGET, RAW)
    youden = called(threshold="youden")
    reached = youden[IS_TARGET].mean() - youden[~IS_TARGET].mean()
    assert reached == pytest.approx((true_rate - false_rate).max(), abs=1e-3)
    best_f1 = max(f1_score(IS_TARGET, cut < RAW) for cut in np.arange(-3, 0, 0.25))
    assert f1_score(IS_TARGET, called(threshold="f1")) > best_f1 - 1e-3
    wary = called(tolerance=0.03)
    assert f1_score(IS_TARGET, wary) == pytest.approx(best_f1 - 0.03, abs=0.003)
    assert wary.sum() < called().sum()
    assert 0.9 <= called(threshold="sensitivity", sensitivity=0.9)[IS_TARGET].mean() < 0.905


def test_a_sensitivity_that_glass_puts_out_of_reach_is_refused():
    counts = metrics.histogram(np.float32([-3, 3, 3, 3, -np.inf]), np.arange(5) > 0)
    with pytest.raises(CheckError, match=r"25.0% of validation's target was missed by tissue"):
        choose_threshold(counts, Calibration(), EvaluateSettings(threshold="sensitivity"))
