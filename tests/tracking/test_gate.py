import pytest

from steadyslide.settings.evaluation import GateSettings
from steadyslide.tracking.gate import Finding, Verdict, check_drops, check_floors

TEST = {
    "vgh": {"auc": 0.97, "auc_low": 0.94, "simulated": None},
    "lung": {"auc": 0.85, "auc_low": None, "simulated": None},
    "one class": {"auc": None, "auc_low": None, "simulated": None},
    "vgh simulated": {"auc": 0.5, "auc_low": 0.4, "simulated": {"from": "vgh"}},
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


@pytest.mark.parametrize(
    ("theirs", "passed"), [(0.9, True), (0.979, True), (0.981, False), (None, False)]
)
def test_a_drop_beyond_the_tolerance_fails(theirs, passed):
    settings = GateSettings(floors={"vgh": 0.5}, max_drop=0.01)
    (finding,) = check_drops(settings, TEST, {"vgh": {"auc": theirs}}, "1")
    assert finding.passed == passed


def test_a_domains_name_stays_text_in_markdown():
    markdown = Verdict("m", [Finding("AUC in a|<img>\nb", False, "")]).markdown()
    assert r"| AUC in a\|\<img\> b | FAIL |" in markdown
