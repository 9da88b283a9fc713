import csv
import errno
import json
import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from steadyslide.core.errors import OutputError, SlideError
from steadyslide.core.files import file_digest
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.results import batch as results
from steadyslide.io.results import ledger
from steadyslide.io.results.batch import Batch, process_slides
from tests.commands import posix_only


class Shouter:
    """A command whose result is its slide's text in capitals, followed by a mark."""

    def __init__(self, folder):
        self.folder, self.out, self.calls, self.mark = folder, folder / "out", [], "!"

    def slide(self, name, text="a", **fields):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)
        return Entry(self.folder / name, name, **fields)

    def work(self, entry, folder):
        self.calls.append(entry.name)
        text = entry.slide.read_text()
        (folder / "mask.tif").write_text(text.upper() + self.mark)
        if text == "bad":
            raise SlideError(f"{entry.name} is unreadable.")
        if text == "full":
            raise OSError(errno.ENOSPC, "No space left on device")
        (folder / "regions.geojson").write_text(text.upper() + self.mark)
        return {"area": {"target": len(text)}, "mark": self.mark}

    def __call__(self, *entries, command="shout"):
        batch = Batch(command, self.work, file_digest, lambda _: self.mark)
        return process_slides(batch, entries, self.out)

    def table(self):
        with (self.out / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))


@pytest.fixture
def shout(tmp_path):
    return Shouter(tmp_path)


def test_one_bad_slide_is_listed_and_the_rest_go_on(shout):
    shout(shout.slide("a.svs", "bad"), shout.slide("b.svs", "xy", columns={"grade": "007"}))
    bad, good = shout.table()
    assert (bad["slide"], bad["status"], bad["error"]) == (
        "a.svs",
        "failed",
        "a.svs is unreadable.",
    )
    assert (good["status"], good["area_target"], good["grade"]) == ("done", "2", "007")
    assert not (shout.out / "a").exists()


def test_a_result_is_reused_only_while_slide_settings_and_files_are_the_same(shout):
    entry = shout.slide("a.svs")
    shout(entry), shout(entry)
    assert len(shout.calls) == 1
    shout.mark = "?"
    shout(entry)
    shout(shout.slide("a.svs", "b"))
    shout(shout.slide("a.svs", "b", mpp=2.0))
    (shout.out / "a" / "mask.tif").write_text("cut")
    shout(shout.slide("a.svs", "b", mpp=2.0))
    assert len(shout.calls) == 5
    assert (shout.out / "a" / "mask.tif").read_text() == "B?"
    assert [path.read_text() for path in shout.out.glob("a/mask.changed-*.tif")] == ["cut"]


def test_slides_of_one_name_never_share_a_folder(shout):
    x, y, z = shout.slide("x/a.svs", "x"), shout.slide("y/A.ndpi", "y"), shout.slide("z/a.svs", "z")
    outcomes = shout(x, y) + shout(z) + shout(shout.slide("w/a.svs", "w"))
    assert [(one.folder / "mask.tif").read_text() for one in outcomes] == ["X!", "Y!", "Z!", "W!"]
    assert [one.folder for one in shout(y, x)] == [outcomes[1].folder, outcomes[0].folder]
    assert len(shout.table()) == len(shout.calls) == 4


FORMULA = pytest.param("=cmd|x.svs", marks=posix_only)


@pytest.mark.parametrize("name", ["...svs", "summary.csv.svs", ".steadyslide.svs", FORMULA])
def test_a_name_stays_inside_the_folder_and_stays_text(shout, name):
    (outcome,) = shout(shout.slide(name, columns={"=note": "@SUM(1) é", "dose": "-1.5"}))
    assert outcome.folder.resolve().parent == shout.out
    (row,) = shout.table()
    assert (row["'=note"], row["dose"]) == ("'@SUM(1) é", "-1.5")
    assert not row["slide"].startswith("=")


def test_a_users_files_are_kept_and_their_corrections_never_overwritten(shout):
    entry = shout.slide("a.svs")
    shout(entry)
    (shout.out / "a" / "notes.txt").write_text("mine")
    shout.mark = "?"
    shout(entry)
    (shout.out / "a" / "regions.geojson").write_text("corrected")
    assert shout(entry)[0].error is None
    shout.mark = "."
    assert "regions.geojson was made or edited by you" in shout(entry)[0].error
    kept = [
        (shout.out / "a" / name).read_text()
        for name in ("notes.txt", "regions.geojson", "mask.tif")
    ]
    assert kept == ["mine", "corrected", "A?"]


def test_another_table_or_another_commands_results_are_not_replaced(shout):
    shout.out.mkdir()
    (shout.out / "summary.csv").write_text("mine")
    with pytest.raises(OutputError, match="not written by Steadyslide"):
        shout(shout.slide("a.svs"))
    (shout.out / "summary.csv").unlink()
    shout(shout.slide("a.svs"))
    with pytest.raises(OutputError, match="holds results of `shout`"):
        shout(shout.slide("a.svs"), command="whisper")


def test_a_full_disk_leaves_the_earlier_result_whole(shout):
    shout(shout.slide("a.svs"))
    assert "No space left" in shout(shout.slide("a.svs", "full"))[0].error
    assert (shout.out / "a" / "mask.tif").read_text() == "A!"


def test_two_commands_into_one_folder_both_end_up_in_the_table(shout):
    batches = [[shout.slide(f"{side}{n}.svs") for n in range(8)] for side in "ab"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda entries: shout(*entries), batches))
    assert [row["status"] for row in shout.table()] == ["done"] * 16


def _die_at(step, shout, entries):
    """Run the batch, but vanish as under SIGKILL before the file system's `step`-th change."""
    steps = count()

    def dying(change):
        return lambda *arguments, **options: (
            os._exit(9) if next(steps) == step else change(*arguments, **options)
        )

    for name in ("rename", "replace", "unlink", "rmdir", "mkdir", "write_text"):
        setattr(Path, name, dying(getattr(Path, name)))
    shout(*entries)


def assert_no_false_row(shout):
    """Each result has a row, which is true of it; one that is changing may be pending."""
    rows = {Path(row["slide"]).stem: row for row in shout.table()}
    masks = {path.parent.name: path.read_text() for path in shout.out.glob("[!.]*/mask.tif")}
    done = {name: "A" + row["mark"] for name, row in rows.items() if row["status"] == "done"}
    assert done.items() <= masks.items()
    assert [rows[name]["status"] for name in masks.keys() - done.keys()] in ([], ["pending"])


def test_a_long_table_is_true_whenever_a_slide_is_at_work_and_is_seldom_saved(shout, monkeypatch):
    entries, clock, rows_written = [shout.slide(f"{n}.svs") for n in range(300)], [0], []
    write_table, work = ledger.write_table, shout.work

    def slow_table(path, rows):
        rows_written.append(len(rows))
        clock[0] += len(rows)
        write_table(path, rows)

    def checked_work(entry, folder):
        clock[0] += 200
        if len(shout.calls) % 50 == 49:
            assert_no_false_row(shout)
            assert len(shout.table()) == 300
        return work(entry, folder)

    monkeypatch.setattr(ledger, "write_table", slow_table)
    monkeypatch.setattr(results, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    shout.work = checked_work
    assert [one.error for one in shout(*entries)] == [None] * 300
    assert 6 * 300 < sum(rows_written) < 300 * 200 / 10  # a tenth of the slides' time


def test_a_slide_keeps_its_manifest_columns_when_it_is_run_again_without_them(shout):
    shout(shout.slide("a.svs", mpp=2.0, columns={"patient": "7", "mpp": "2"}))
    shout(shout.slide("x/b.svs", "bad", columns={"patient": "8"}))
    shout(shout.slide("a.svs"), shout.slide("y/b.svs"))
    assert [(row["patient"], "mpp" in row) for row in shout.table()] == [("7", False), ("", False)]
    (shout.folder / "a.svs").unlink()
    shout(shout.slide("moved/a.svs"))
    assert shout.table()[0]["patient"] == "7"
    shout(shout.slide("moved/a.svs", columns={"patient": "9"}))
    assert shout.table()[0]["patient"] == "9"


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork")
def test_death_at_any_step_loses_nothing_and_running_again_completes(tmp_path):
    for step in count():
        shout = Shouter(tmp_path / str(step))
        shout.folder.mkdir()
        entries = shout.slide("a.svs"), shout.slide("b.svs", columns={"patient": "7"})
        shout(entries[0])
        (shout.out / "a" / "notes.txt").write_text("mine")
        shout.mark = "?"
        child = multiprocessing.get_context("fork").Process(
            target=_die_at, args=(step, shout, entries)
        )
        child.start()
        child.join()
        for folder in shout.out.glob("[ab]"):
            recorded = json.loads((folder / "summary.json").read_text())["provenance"]["files"]
            assert recorded == {name: file_digest(folder / name) for name in recorded}
        assert_no_false_row(shout)
        shout()  # a later command, on other slides
        assert_no_false_row(shout)
        if (shout.out / "b").exists():
            assert shout.table()[1].items() >= {"status": "done", "patient": "7"}.items()
        shout(*entries)
        assert [(shout.out / name / "mask.tif").read_text() for name in "ab"] == ["A?", "A?"]
        assert (shout.out / "a" / "notes.txt").read_text() == "mine"
        assert len(shout.table()) == 2
        if child.exitcode == 0:
            break
    assert step > 20


def test_a_link_keeps_its_own_name_and_any_bytes_may_be_a_name(shout):
    (shout.folder / "case1.svs").symlink_to(shout.slide("Smith.svs").slide)
    latin1 = shout.slide(os.fsdecode(b"M\xfcller.svs"))
    link, other = shout(Entry(shout.folder / "case1.svs", "case1.svs"), latin1)
    assert (link.folder.name, other.error) == ("case1", None)
    assert "Smith" not in (link.folder / "summary.json").read_text()


def test_a_mistyped_path_is_listed_once_and_manifest_columns_keep_to_their_own(shout):
    typo = Entry(shout.folder / "typo.svs", "typo.svs", columns={"area_target": "x"})
    shout(typo, shout.slide("a.svs"))
    assert [(r["area_target"], r["manifest_area_target"]) for r in shout.table()] == [
        ("1", ""),
        ("", "x"),
    ]
    shout(shout.slide("a.svs"))
    assert [row["slide"] for row in shout.table()] == ["a.svs"]
