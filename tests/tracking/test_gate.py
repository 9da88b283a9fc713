import numpy as np
import pytest

from steadyslide.evaluation.results import Agreement, DomainResult, domain_results
from steadyslide.evaluation.scores import Case, Estimate, Scores, SlideScore
from steadyslide.settings.evaluation import GateSettings
from steadyslide.tasks.scoring import Tally
from steadyslide.tracking.gate import (
    check_classes,
    check_collapses,
    check_drops,
    check_floors,
    check_rescans,
    check_results,
)
from steadyslide.tracking.verdict import Finding, Verdict
from tests.tasks import TASKS

PIXELS = TASKS["pixels"]


def domain(auc, low, simulated=None):
    fields = {"unit": "pixels", "counts": [], "slides": 1, "patients": 1}
    return DomainResult(auc=auc, auc_low=low, simulated=simulated, **fields)


TEST = {
    "vgh": domain(0.97, 0.94),
    "lung": domain(0.85, None),
    "one class": domain(None, None),
    "vgh simulated": domain(0.5, 0.4, {"from": "vgh", "stress": "stain", "severity": 2}),
}


@pytest.mark.parametrize(
    ("settings", "passed"),
    [
        ({"floors": {"vgh": 0.97}}, [True]),
        ({"floors": {"vgh": 0.96, "lung": 0.86}}, [True, False]),
        ({"floors": {"vgh": 0.96, "lung": 0.1}, "lower_bound": True}, [False, False]),
        ({"floors": {"vgh": 0.94}, "lower_bound": True}, [True]),
        ({"floors": {"absent": 0}}, [False]),
        ({"floors": {"one class": 0}}, [False]),
        ({"floors": {"*": 0.9, "lung": 0.8}}, [True, True, False]),
        ({"floors": {}}, [False]),
    ],
)
def test_floors(settings, passed):
    assert [finding.passed for finding in check_floors(GateSettings(**settings), TEST)] == passed


def slides(confusion, patients=1, stress="", task="pixels", **totals):
    """Scores of a model that ranks perfectly, and whose result has this confusion matrix."""
    classes = len(confusion)
    truth = np.repeat(np.arange(classes), np.sum(confusion, 1)).astype(np.uint8)
    called = np.concatenate([np.repeat(np.arange(classes), row) for row in confusion])
    tally = Tally(classes)
    tally.add(np.float32(10 * np.eye(classes)[truth, 1:] - 5), truth, called)
    tally.totals.update(totals)
    cases = (Case(str(n), str(n), "d", "test", stress, 2) for n in range(patients))
    return Scores(TASKS[task], [SlideScore.of(case, tally) for case in cases])


def failed(findings):
    return [finding.check for finding in findings if not finding.passed]


@pytest.mark.parametrize(
    ("scores", "settings", "failures"),
    [
        (slides([[70, 5], [5, 20]]), {}, []),
        (slides([[75, 0], [25, 0]]), {}, ["F1 in d", "Amount in d"]),  # an empty mask
        (slides([[0, 40], [0, 60]]), {}, ["F1 in d"]),  # all is the target
        (slides([[75, 0], [13, 12]]), {}, ["Amount in d"]),  # under half of the area
        (slides([[75, 0], [13, 12]]), {"amount": {"max_factor": 2.1}}, []),
        (slides([[70, 5], [5, 20]]), {"result": {"floors": {"*": 0.81}}}, ["F1 in d"]),
        (
            slides([[70, 5], [5, 20]], task="objects", found=2, true=5, matched=2),
            {},
            ["Amount in d"],
        ),
        (slides([[50, 0, 0], [0, 20, 0], [0, 12, 8]]), {}, ["Amount in d"]),  # of one class
        (
            slides([[0, 0, 0], [0, 6, 2], [0, 1, 1]], task="votes", close=0, close_wrong=0),
            {},
            ["accuracy in d"],
        ),
    ],
)
def test_the_result_and_its_amount_are_judged_though_auc_is_perfect(scores, settings, failures):
    test, gate = domain_results(scores), GateSettings(floors={"*": 0.99}, **settings)
    assert failed(check_floors(gate, test)) == []
    assert failed(check_results(gate, test, scores.task.result_metric)) == failures


def test_a_class_that_is_never_predicted_fails():
    test = domain_results(slides([[50, 0, 0], [0, 40, 0], [0, 1, 0]]))
    finding = check_classes(test, ["other", "tumour", "necrosis"])
    assert (finding.passed, "never predicts necrosis " in finding.detail) == (False, True)


def test_a_collapse_shows_in_the_headline_and_fails_where_the_champion_held():
    clean, halved = slides([[70, 5], [5, 20]]), slides([[75, 0], [20, 5]], stress="defocus")
    test = domain_results(Scores(PIXELS, [*clean.rows, *halved.rows]))
    verdict = Verdict("m", list(check_collapses(test, "f1")))
    assert verdict.headline == "m may be released, but it collapses in d simulated defocus 2"
    assert "from 0.8000 to 0.3333" in verdict.markdown()
    assert failed(check_collapses(test, "f1", {"d", "d simulated defocus 2"})) == [
        "Steady in d simulated defocus 2"
    ]


@pytest.mark.parametrize(
    ("ours", "passed"),
    [
        ([[900, 100], [100, 900]], [True, True, True]),
        ([[885, 115], [115, 885]], [True, True, True]),
        ([[875, 125], [125, 875]], [True, False, True]),
        ([[800, 200], [0, 1000]], [True, True, False]),  # a better F1, and a fifth more area
    ],
)
def test_the_result_and_its_amount_are_held_to_the_champions(ours, passed):
    both = slides(ours, 5).estimates, slides([[900, 100], [100, 900]], 5).estimates
    findings = list(check_drops(GateSettings(), PIXELS, "d", *both))
    assert [finding.passed for finding in findings] == passed
    assert "(+0.0000, +0.0000 to +0.0000)" in findings[0].detail


@pytest.mark.parametrize(
    ("theirs", "passed"), [(0.9, True), (0.979, True), (0.981, False), (np.nan, False)]
)
def test_a_drop_beyond_the_tolerance_fails(theirs, passed):
    both = ({"auc": Estimate(auc, None)} for auc in (0.97, theirs))
    (finding,) = check_drops(GateSettings(max_drop=0.01), PIXELS, "vgh", *both)
    assert finding.passed == passed


def test_a_domains_name_stays_text_in_markdown():
    markdown = Verdict("m", [Finding("AUC in a|<img>\nb", False, "")]).markdown()
    assert r"| AUC in a\|\<img\> b | FAIL |" in markdown


@pytest.mark.parametrize(
    ("rules", "passed"),
    [
        ({}, [True, True, False, True]),
        ({"blocks": "doubtful"}, [True, False, False, False]),
        ({"domains": ["steady", "absent"]}, [True, False]),
    ],
)
def test_only_rescans_that_fail_block_by_default(rules, passed):
    fields = dict.fromkeys(Agreement.model_fields) | {"references": ["old"], "sections": 1}
    dice = {"steady": 0.97, "unsure": 0.9, "broken": 0.5, "empty": None}
    found = {name: Agreement(**fields | {"dice": value}) for name, value in dice.items()}
    assert [one.passed for one in check_rescans(GateSettings(rescans=rules), found)] == passed
