from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadyslide.core.errors import SettingsError
from steadyslide.data.splits.assignment import assign
from steadyslide.io.manifests.entry import Entry
from steadyslide.settings.data import SplitSettings


def entry(name, patient, **fields):
    return Entry(Path(name), name, **{"label": "x", "patient": patient} | fields)


def cohort(patients, slides=2):
    return [entry(f"{p}-{s}", f"p{p}") for p in range(patients) for s in range(slides)]


def splits(entries, earlier=None, **settings):
    return {e.name: e.splits[0] for e in assign(entries, SplitSettings(**settings), earlier or {})}


def places(assigned):
    return {e.name: e.splits for e in assigned}


def test_a_new_cohort_is_assigned_as_version_0_1_0_did():
    entries = [entry(str(n), f"P{n // 2}", label="ab"[n % 6 > 3]) for n in range(24)]
    # Second letters: r for train, a for val, e for test.
    for folds, expected in {
        1: "r r r r e a r r r r a e",
        3: "rre rea rre err ear aer err rre rre rer aer eaa",
    }.items():
        assigned = assign(entries, SplitSettings(seed=3), {}, folds)[::2]
        assert " ".join("".join(one[1] for one in e.splits) for e in assigned) == expected


def test_shares_are_exact_and_the_seed_alone_decides():
    entries = cohort(50, 1)
    assert Counter(splits(entries).values()) == {"train": 30, "val": 10, "test": 10}
    assert splits(entries) == splits(entries[::-1]) != splits(entries, seed=1)


@given(st.integers(3, 40), st.integers(1, 10), st.integers(0, 99))
def test_patients_stay_whole_and_newcomers_move_nobody(patients, more, seed):
    first = assign(cohort(patients), SplitSettings(seed=seed), {})
    before = {e.name: e.splits[0] for e in first}
    after = splits(cohort(patients + more), places(first), seed=seed)
    assert set(before.values()) == {"train", "val", "test"}
    assert before.items() <= after.items()
    assert all(after[f"{p}-0"] == after[f"{p}-1"] for p in range(patients + more))


@given(st.integers(8, 40), st.integers(1, 10), st.integers(2, 5), st.integers(0, 99))
def test_each_patient_tests_in_one_fold_and_newcomers_move_nobody(patients, more, folds, seed):
    settings = SplitSettings(seed=seed)
    first = assign(cohort(patients), settings, {}, folds)
    second = assign(cohort(patients + more), settings, places(first), folds)
    assert second[: 2 * patients] == first
    assert all(entry.splits.count("test") == 1 for entry in second)
    assert len({(entry.patient, entry.splits) for entry in second}) == patients + more
    for fold in zip(*(entry.splits for entry in first[::2]), strict=True):
        assert set(fold) == {"train", "val", "test"}
        assert fold.count("test") in (patients // folds, -(-patients // folds))


@given(st.lists(st.integers(0, 15), min_size=24, max_size=24), st.sampled_from([1, 3]))
def test_joining_slides_into_patients_moves_only_what_must_and_never_towards_test(owners, folds):
    before = places(assign([entry(str(n), None) for n in range(24)], SplitSettings(), {}, folds))
    joined = [entry(str(n), f"p{owner}") for n, owner in enumerate([*range(3), *owners[3:]])]
    assigned, rank = assign(joined, SplitSettings(), before, folds), ["train", "val", "test"].index
    for one in assigned:
        own = [other for other in assigned if other.patient == one.patient]
        assert {other.splits for other in own} == {one.splits}
        assert one.splits in [before[other.name] for other in own]
        assert rank(one.splits[0]) <= rank(before[one.name][0])


def test_folds_and_their_validation_hold_each_label_in_its_share():
    entries = [
        entry(f"{label}{n}", f"{label}{n}", label=label) for label in "abc" for n in range(10)
    ]
    assigned = assign(entries, SplitSettings(val=0.1), {}, 5)
    for fold in range(5):
        found = Counter((e.label, e.splits[fold]) for e in assigned)
        assert [found[label, split] for split in ("test", "val") for label in "abc"] == [2] * 3 + [
            1
        ] * 3


@pytest.mark.parametrize("folds", [1, 5])
def test_a_rare_label_reaches_every_split(folds):
    entries = [entry(str(n), str(n), label="rare" if n < 3 else "usual") for n in range(50)]
    rare = assign(entries, SplitSettings(val=0.1), {}, folds)[:3]
    assert all({"train", "val"} <= {one.splits[fold] for one in rare} for fold in range(folds))


def test_without_a_share_some_test_only_if_the_manifest_names_none():
    assert Counter(splits(cohort(10, 1), test=None).values())["test"] == 2
    named = [*cohort(10, 1), entry("outside", "q", split="test")]
    assert Counter(splits(named, test=None).values())["test"] == 1


def test_a_given_split_holds_in_every_fold_and_folds_need_enough_patients():
    entries = [*cohort(3), entry("outside", "q", split="test")]
    assert assign(entries, SplitSettings(), {}, 3)[-1].splits == ("test",) * 3
    with pytest.raises(SettingsError, match=r"4 folds need as many patients.*has 3"):
        assign(entries, SplitSettings(), {}, 4)


def test_a_given_split_takes_the_patients_new_slides_with_it_even_unlabelled_ones():
    entries = [entry("a", "P1", split="test"), entry("b", "p1"), entry("c", "P1", label=None)]
    found = splits([*entries, entry("d", "p2", label=None)])
    assert found == {"a": "test", "b": "test", "c": "test", "d": "train"}


def test_slides_without_a_patient_are_warned_of(caplog):
    assert assign([entry("a.svs", None)], SplitSettings(), {})[0].patient == "a.svs"
    assert "a.svs, have no patient" in caplog.text


def rescans(sections, *domains):
    return [
        entry(f"{domain}-{n}", f"{domains[0]}{n}", label=None, section="1", domain=domain)
        for n in range(sections)
        for domain in domains
    ]


def test_sections_are_split_evenly_for_each_set_of_scanners_and_other_unlabelled_slides_train():
    lone = [entry(f"lone-{n}", f"lone{n}", label=None) for n in range(5)]
    found = splits(cohort(10) + rescans(4, "a", "b") + rescans(10, "c", "d", "e") + lone)
    counts = {d: Counter(s for n, s in found.items() if n.startswith(f"{d}-")) for d in "abce"}
    assert counts["a"] == counts["b"] == {"train": 2, "val": 1, "test": 1}
    assert counts["c"] == counts["e"] == {"train": 6, "val": 2, "test": 2}
    assert all(found[f"a-{n}"] == found[f"b-{n}"] for n in range(4))
    assert {found[one.name] for one in lone} == {"train"}
    assert splits(cohort(10)).items() <= found.items()


def test_with_folds_each_section_tests_once():
    assigned = assign(cohort(12) + rescans(8, "a", "b"), SplitSettings(), {}, 4)
    own = [one.splits for one in assigned if one.domain == "b"]
    assert [one.count("test") for one in own] == [1] * 8
    assert [fold.count("test") for fold in zip(*own, strict=True)] == [2] * 4
