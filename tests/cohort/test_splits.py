from collections import Counter
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from steadyslide.batch.entry import Entry
from steadyslide.cohort.splits import deal
from steadyslide.settings.data import SplitSettings


def entry(name, patient, **fields):
    return Entry(Path(name), name, **{"label": "x", "patient": patient} | fields)


def cohort(patients, slides=2):
    return [entry(f"{p}-{s}", f"p{p}") for p in range(patients) for s in range(slides)]


def splits(entries, earlier=None, **settings):
    return {
        e.name: e.split for e in deal(entries, SplitSettings(**settings), earlier or {}).entries
    }


def test_shares_are_exact_and_the_seed_alone_decides():
    entries = cohort(50, 1)
    assert Counter(splits(entries).values()) == {"train": 30, "val": 10, "test": 10}
    assert splits(entries) == splits(entries[::-1]) != splits(entries, seed=1)


@given(st.integers(3, 40), st.integers(1, 10), st.integers(0, 99))
def test_patients_stay_whole_and_newcomers_move_nobody(patients, more, seed):
    first = deal(cohort(patients), SplitSettings(seed=seed), {})
    before = {e.name: e.split for e in first.entries}
    after = splits(cohort(patients + more), first.drawn, seed=seed)
    assert set(before.values()) == {"train", "val", "test"}
    assert before.items() <= after.items()
    assert all(after[f"{p}-0"] == after[f"{p}-1"] for p in range(patients + more))


def test_a_given_split_takes_the_patients_other_slides_with_it_even_unlabelled_ones():
    entries = [entry("a", "P1", split="test"), entry("b", "p1"), entry("c", "P1", label=None)]
    dealt = splits([*entries, entry("d", "p2", label=None)], earlier={"p1": "train"})
    assert dealt == {"a": "test", "b": "test", "c": "test", "d": "train"}


def test_slides_without_a_patient_are_warned_of(caplog):
    assert deal([entry("a.svs", None)], SplitSettings(), {}).entries[0].patient == "a.svs"
    assert "a.svs, have no patient" in caplog.text
