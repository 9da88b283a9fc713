"""The stage `split` over a project's life: each test edits the manifest and runs it again."""

import json
import shutil

import numpy as np
import pytest

from steadyslide.core.errors import ManifestError
from steadyslide.core.files import file_digest
from steadyslide.pipeline.stages.split import split
from tests.cohorts import project_of, tissue, write_images


class Lab:
    def __init__(self, root, folds):
        self.root, self.data, self.folds = root, root / "data", folds
        self.rows = write_images(root, 20, side=8)

    def split(self, rows, **params):
        """Return the splits of each row."""
        project = project_of(self.root, rows, folds=self.folds, **params)
        self.said = split(project)
        return [tuple(entry.splits) for entry in project.entries(0)]

    def new_row(self, seed, **cells):
        tissue(seed, 8, 8).save(self.data / f"{seed}.png")
        return {"slide": f"{seed}.png", "label": "other"} | cells


@pytest.fixture(params=[1, 3], ids=["one split", "folds"])
def lab(tmp_path, request):
    return Lab(tmp_path, request.param)


def named(rows, prefix="p"):
    return [row | {"patient": f"{prefix}{number}"} for number, row in enumerate(rows)]


def rows_in(name, splits):
    return [number for number, own in enumerate(splits) if own[0] == name]


def test_naming_and_renaming_patients_labels_and_domains_moves_nobody(lab):
    first = lab.split(lab.rows)
    assert lab.split(named(lab.rows)) == first
    assert lab.split(named(lab.rows[::-1]))[::-1] == first  # they swap names
    assert lab.split([r | {"domain": "new", "label": "x"} for r in named(lab.rows, "q")]) == first
    assert lab.split(lab.rows) == first
    assert "Moved" not in lab.said


def test_files_keep_their_split_when_they_move_swap_names_or_are_saved_again(lab):
    first = lab.split(lab.rows)
    (lab.data / "old").mkdir()
    for row in lab.rows:
        (lab.data / row["slide"]).rename(lab.data / "old" / row["slide"])
    assert lab.split([row | {"slide": f"old/{row['slide']}"} for row in lab.rows]) == first
    for order in (1, -1):
        for row, other in zip(lab.rows, lab.rows[::order], strict=True):
            shutil.copyfile(lab.data / "old" / other["slide"], lab.data / row["slide"])
        assert lab.split(lab.rows) == first[::order]
    for number, row in enumerate(lab.rows):
        tissue(100 + number, 8, 8).save(lab.data / row["slide"])
    assert lab.split(lab.rows) == first[::-1]


def test_a_large_file_is_known_again_though_others_start_and_end_alike(lab):
    for number, row in enumerate(lab.rows[:10]):
        margin = bytes(300_000)
        (lab.data / row["slide"]).write_bytes(
            margin + np.random.default_rng(number).bytes(10**6) + margin
        )
    first = lab.split(lab.rows[:10])
    for row in lab.rows[:10]:
        (lab.data / row["slide"]).rename(lab.data / f"new-{row['slide']}")
    assert lab.split([row | {"slide": f"new-{row['slide']}"} for row in lab.rows[:10]]) == first


def test_identical_blank_files_drag_no_patient_along_when_renamed(lab):
    for number in range(20):
        for name in ("blank", "renamed"):
            (lab.data / f"{name}{number}.png").write_bytes(b"blank")
    blanks = [{"slide": f"blank{number}.png"} for number in range(20)]
    renamed = [{"slide": f"renamed{19 - number}.png"} for number in range(20)]
    first = lab.split(named(lab.rows) + named(blanks))
    assert lab.split(named(lab.rows) + named(renamed)) == first


def test_slides_that_are_put_back_or_replaced_return_to_their_split(lab):
    rows = named(lab.rows)
    first = lab.split(rows)
    assert lab.split(rows[6:] + [lab.new_row(n) for n in range(30, 40)])[:14] == first[6:]
    rescans = [lab.new_row(50 + n, patient=f"P{n}") for n in range(3)]
    assert lab.split(rescans + named(rows, "q")[3:]) == first


def test_slides_keep_their_split_when_they_gain_or_lose_labels_or_a_given_split(lab):
    unlabelled = [row | {"label": ""} for row in lab.rows]
    first = lab.split(
        lab.rows[:10] + unlabelled[10:18] + [r | {"split": "val"} for r in lab.rows[18:]]
    )
    assert set(first[10:18]) == {("train",) * lab.folds}
    assert lab.split(lab.rows) == first
    assert lab.split(unlabelled[:5] + lab.rows[5:]) == first


def test_a_patient_in_two_splits_goes_to_train_and_the_move_is_named(lab):
    rows = named(lab.rows)
    first = lab.split(rows)
    trains, tests = rows_in("train", first)[0], rows_in("test", first)[0]
    rows[trains]["patient"] = rows[tests]["patient"]
    first[tests] = first[trains]
    assert lab.split(rows) == first
    (move,) = (line for line in lab.said.splitlines() if "Moved" in line)
    assert move.startswith(f"Moved {tests}.png from test")
    assert move.endswith(f"patient p{tests} has {trains}.png there.")
    assert lab.split(rows) == first
    assert "Moved" not in lab.said


@pytest.mark.parametrize("choice", ["take it out", "empty the cell", "move the patient"])
def test_a_corrected_slide_cannot_take_a_test_patient_to_train_unasked(lab, choice):
    rows = named(lab.rows)
    first = lab.split(rows)
    tests, stored = rows_in("test", first)[0], file_digest(lab.root / "splits/splits.json")
    corrected = lab.new_row(30, patient=f"P{tests}", split="train")
    with pytest.raises(ManifestError, match=rf"30.png is given train.* has {tests}.png \(test"):
        lab.split([*rows, corrected])
    assert file_digest(lab.root / "splits/splits.json") == stored
    if choice == "take it out":
        assert lab.split(rows) == first
    elif choice == "empty the cell":
        assert lab.split([*rows, corrected | {"split": ""}]) == [*first, first[tests]]
    else:
        rows[tests]["split"], first[tests] = "train", ("train",) * lab.folds
        assert lab.split([*rows, corrected]) == [*first, first[tests]]
        assert f"Moved {tests}.png from test" in lab.said
        assert "to train: the manifest says so." in lab.said


def test_an_assignment_that_validate_refuses_binds_nobody(lab, caplog):
    if lab.folds == 1:  # folds refuse such a manifest at once
        assert set(lab.split([row | {"split": "train"} for row in lab.rows])) == {("train",)}
    rows = named(lab.rows)
    first = lab.split(rows)
    tests = rows_in("test", first)
    assert len(tests) == {1: 4, 3: 7}[lab.folds]
    partner = rows[rows_in("train", first)[0]]["patient"]
    lab.split([row | {"patient": partner} if n in tests else row for n, row in enumerate(rows)])
    assert "No labelled slide is left in test" in caplog.text
    assert lab.split(rows) == first
    rows[tests[0]]["split"] = "test"
    corrected = lab.new_row(30, patient=f"p{tests[0]}")
    lab.split([*rows, corrected | {"split": "train"}])
    assert lab.split([*rows, corrected])[-1] == ("test",) * lab.folds


def test_another_seed_assigns_all_anew_and_says_so(lab):
    assert lab.split(lab.rows) != lab.split(lab.rows, split={"seed": 1})
    assert "all patients are assigned anew" in lab.said


def test_the_splits_of_version_0_1_0_carry_over_even_if_names_change_at_once(lab):
    turns = ["test", "val", "train", "train"] * 2
    stored = [tuple(turns[number % 4 :][: lab.folds]) for number in range(20)]
    names = [row["slide"] for row in lab.rows]
    released = {
        "settings": {"seed": 0, "val": 0.2, "test": 0.2, "folds": lab.folds},
        "drawn": [dict(zip(names, fold, strict=True)) for fold in zip(*stored, strict=True)],
        "slides": {
            name: {"patient": name, "domain": "all", "splits": own}
            for name, own in zip(names, stored, strict=True)
        },
    }
    tiled = [{"name": name, "sha256": file_digest(lab.data / name)} for name in names]
    for path, content in {"splits/splits.json": released, "tiles/slides.json": tiled}.items():
        (lab.root / path).parent.mkdir()
        (lab.root / path).write_text(json.dumps(content))
    assert [e.splits for e in project_of(lab.root, lab.rows, folds=lab.folds).entries(0)] == [
        list(own) for own in stored
    ]
    for row in lab.rows[:10]:
        row["slide"] = (lab.data / row["slide"]).rename(lab.data / f"new-{row['slide']}").name
    assert lab.split(named(lab.rows)) == stored
    assert "Moved" not in lab.said
