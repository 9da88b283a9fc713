from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from skimage.color import rgb2hed

from steadyslide.core.errors import SettingsError
from steadyslide.core.geometry import Box
from steadyslide.evaluation.evaluating import Evaluator
from steadyslide.evaluation.results import domain_results
from steadyslide.evaluation.stress import SIMULATIONS
from steadyslide.io.manifests.entry import Entry
from steadyslide.models.darkness import Darkness
from steadyslide.pipeline.cards import new_card
from steadyslide.settings.params import Params
from tests.models import purple_finder, scene
from tests.tasks import TASKS


def params(task="pixels", **evaluate):
    labels = {"target": [255], "other": [0], "unlabelled": [9]}
    fields = {"name": "a", "task": task, "runs": {"a": {}}, "labels": labels, "tile": {"size": 32}}
    return Params.model_validate(fields | {"evaluate": evaluate})


def entries(folder, test_mask):
    image, ring = scene()
    Image.fromarray(image).save(folder / "a.png")
    Image.fromarray(ring).convert("L").save(folder / "val.png")
    Image.fromarray(test_mask).save(folder / "test.png")
    val = Entry(folder / "a.png", "a", folder / "val.png", None, "p", "d", "val", 1.0)
    return [val, replace(val, name="b", annotation=folder / "test.png", split="test")]


RING = scene()[1] * np.uint8(255)


def test_scores_follow_the_labels_and_test_labels_leave_the_bundle_alone(tmp_path):
    right, _ = Evaluator(entries(tmp_path, RING), params()).evaluate(purple_finder())
    half = RING.copy()
    half[240:] = 0  # half of the ring is now called wrongly: precision ½, recall 1
    bundle, scores = Evaluator(entries(tmp_path, half), params()).evaluate(purple_finder())
    assert bundle.digest == right.digest
    assert domain_results(scores, "test")["d"].f1 == pytest.approx(2 / 3, abs=0.01)
    half[240:] = 9
    _, scores = Evaluator(entries(tmp_path, half), params()).evaluate(purple_finder())
    assert domain_results(scores, "test")["d"].f1 > 0.98


def test_target_on_glass_is_missed_and_reported_and_glass_is_not_scored(tmp_path):
    mask = RING.copy()
    mask[:16] = 255
    _, scores = Evaluator(entries(tmp_path, mask), params()).evaluate(purple_finder())
    found, lost = domain_results(scores, "test")["d"], 16 * 640 / np.count_nonzero(mask)
    assert found.annotated_as_background == pytest.approx(lost, abs=0.01)
    assert found.sensitivity == pytest.approx(1 - lost, abs=0.02)
    assert scores.confusions[0].sum() == pytest.approx(576 * 416 / 4, rel=0.07)


@pytest.mark.parametrize("task", ["pixels", "tiles"])
def test_simulated_domains_are_named_so_and_darkness_finds_a_dark_target(tmp_path, task):
    settings = params(task, stress=["defocus", "stain"])
    evaluator = Evaluator(entries(tmp_path, RING), settings)
    card = new_card(settings, 1.0, TASKS[task].baseline_window(settings), onnx_sha256="")
    _, scores = evaluator.evaluate(Darkness(card), tmp_path / "examples")
    test = domain_results(scores, "test")
    assert list(test) == [
        "d",
        *(f"d simulated {s} {n}" for s in ("defocus", "stain") for n in (1, 2, 3)),
    ]
    assert test["d"].auc > 0.98
    assert len(set(scores.confusions.sum((1, 2)))) == 1  # the same tissue in all
    assert len(list((tmp_path / "examples").glob("*/*.jpg"))) == {"pixels": 3, "tiles": 5}[task]


@pytest.mark.parametrize("stress", ["defocus", "scanner", "stain"])
def test_severity_rises_and_validation_is_stressed_otherwise_than_test(stress):
    image, box = scene()[0], Box(0, 0, 640, 480)
    for simulations in (SIMULATIONS["val"][stress], SIMULATIONS["test"][stress]):
        altered = [one(image, box, 1.0) for one in simulations]
        if stress == "stain":
            changes = [rgb2hed(rgb)[..., 2].mean() for rgb in altered]  # the amount of DAB
        else:
            changes = [np.abs(rgb.astype(int) - image).mean() for rgb in altered]
        assert 0 < changes[0] < changes[1] < changes[2]
    assert not set(SIMULATIONS["val"][stress]) & set(SIMULATIONS["test"][stress])


def test_a_misspelt_stress_domain_is_refused(tmp_path):
    with pytest.raises(SettingsError, match="names D, but the test domains are d"):
        Evaluator(entries(tmp_path, RING), params(stress_domains=["D"])).evaluate(purple_finder())


def test_a_simulated_domain_widens_the_validated_ranges_only_if_the_score_holds(tmp_path):
    cohort, (image, ring) = entries(tmp_path, RING), scene()
    image[ring, 0] += 90  # so near the pink that a change of tone hides it
    Image.fromarray(image).save(cohort[0].slide)

    def validated(stress, severity):
        settings = params(stress=[stress], severities=[severity])
        bundle, scores = Evaluator(cohort, settings).evaluate(purple_finder())
        _, simulated = domain_results(scores, "val").values()
        return simulated.f1, bundle.card.validated_ranges

    clean, _ = Evaluator(cohort, params()).evaluate(purple_finder())
    f1, ranges = validated("scanner", 2)
    assert (f1 < 0.8, ranges) == (True, clean.card.validated_ranges)
    f1, ranges = validated("defocus", 3)
    assert f1 > 0.95
    assert ranges["fine_detail"][0] < clean.card.validated_ranges["fine_detail"][0] - 1


def test_too_large_a_mask_has_an_area_ratio_above_one(tmp_path):
    half = RING.copy()
    half[240:] = 0
    _, scores = Evaluator(entries(tmp_path, half), params()).evaluate(purple_finder())
    found = domain_results(scores, "test")["d"]
    assert (found.area_ratio, found.amount_factor) == pytest.approx((2, 2), abs=0.03)
