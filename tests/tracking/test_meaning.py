import pytest

from steadyslide.settings.labels import LabelSettings
from steadyslide.tracking.meaning import class_order, moved_names

ONE = {"name": "epithelium", "target": [2], "other": [1]}
TWO = {"classes": {"tumour": [2], "stroma": [1]}}


@pytest.mark.parametrize(
    ("before", "now", "moved"),
    [
        (ONE, ONE | {"target": [1], "other": [2]}, ["2", "1"]),
        (ONE, ONE | {"target": [2, 1], "other": []}, ["1"]),
        (ONE, {"name": "stroma", "other": ["Epithelium"]}, ["epithelium"]),
        ({"target": ["*"]}, {"target": ["*"], "other": [0, 3]}, ["3"]),
        (TWO, {"classes": {"tumour": [1], "stroma": [2]}}, ["2", "1"]),
        (ONE, ONE | {"target": [2, "CIN3"], "unlabelled": ["fold"]}, []),
        (ONE, ONE | {"name": "Epithel"}, []),
        ({"other": ["*"]}, {"name": "Epithel", "other": ["*"]}, []),
        (TWO, {"classes": {"stroma": [1], "cancer": [2]}}, []),
    ],
)
def test_a_name_that_changes_class_is_found_and_a_synonym_or_new_name_is_not(before, now, moved):
    assert moved_names(LabelSettings(**before), LabelSettings(**now)) == moved


def test_classes_are_followed_through_reordering_and_renaming():
    before = LabelSettings(classes={"a": [], "b": [7], "c": []})
    assert class_order(before, LabelSettings(classes={"x": [7], "c": [], "y": []})) == [0, 3, 1, 2]
