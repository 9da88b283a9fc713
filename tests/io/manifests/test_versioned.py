import shutil

import openpyxl
import pytest

from steadyslide.core.errors import ManifestError
from steadyslide.io.manifests.manifest import find_manifest
from steadyslide.io.manifests.versioned import point_at_copy, read_versioned


@pytest.fixture
def lab(tmp_path):
    for name in ("lab/a.png", "lab/masks/a.png", "lab/=b.png", "elsewhere/a.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    return tmp_path / "lab"


def copied(lab, manifest=None):
    if manifest:
        (lab / "manifest.csv").write_text(manifest)
    return shutil.copytree(lab, lab.parent / "project" / "data")


def files(data):
    entries = read_versioned(find_manifest(data))
    return [path for entry in entries for path in (entry.slide, entry.annotation) if path]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_copied_manifest_leads_to_the_copies_and_keeps_its_other_cells(lab, suffix):
    rows = [
        ["Slide", "annotation", "patient", "note"],
        [f"{lab}/a.png", "..\\lab\\masks\\a.png", "007", "ü; x"],
        [f"{lab}/=b.png", "-", "NA", ""],
    ]
    if suffix == ".csv":
        (lab / "manifest.csv").write_text("\n".join(map("\t".join, rows)))
    else:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(lab / "manifest.xlsx")
    data = copied(lab)
    assert point_at_copy(lab, data) == 3
    (data / "masks/a.png").write_text("corrected")
    assert files(data) == [data / "a.png", data / "masks/a.png", data / "=b.png"]
    assert [list(entry.columns.values()) for entry in read_versioned(data / "manifest.csv")] == [
        ["a.png", "masks/a.png", "007", "ü; x"],
        ["./=b.png", "-", "NA", ""],
    ]


def test_a_relative_manifest_is_copied_as_it_is(lab):
    data = copied(lab, "Title\nslide;patient\na.png;1")
    assert point_at_copy(lab, data) == 0
    assert (data / "manifest.csv").read_text() == "Title\nslide;patient\na.png;1"


@pytest.mark.parametrize("written", ["../elsewhere/a.png", "{}/elsewhere/a.png"])
def test_a_file_outside_the_folder_is_refused_and_not_taken_for_its_namesake(lab, written):
    data = copied(lab, f"slide\n{written.format(lab.parent)}")
    with pytest.raises(ManifestError, match=r"can't version: \S*elsewhere.a.png"):
        point_at_copy(lab, data)
    (in_place := lab.parent / "data").symlink_to(lab)
    with pytest.raises(ManifestError, match=r"can't version: \S*elsewhere.a.png"):
        files(in_place)


def test_an_existing_project_reads_its_copies_unless_an_original_differs(lab):
    data = copied(lab, f"slide,annotation\n{lab}/a.png,{lab}/masks/a.png")
    assert files(data) == [data / "a.png", data / "masks/a.png"]
    (lab / "masks/a.png").write_text("corrected")
    with pytest.raises(ManifestError, match=r"can't version: \S*lab.masks.a.png"):
        files(data)
    shutil.rmtree(lab)
    assert files(data) == [data / "a.png", data / "masks/a.png"]
    (data / "masks/a.png").unlink()
    with pytest.raises(ManifestError, match=r"do not exist: \S*lab.masks.a.png"):
        files(data)


def test_in_place_absolute_paths_and_linked_files_are_versioned_but_linked_folders_are_not(lab):
    (data := lab.parent / "data").symlink_to(lab)
    (lab / "file.png").symlink_to(lab.parent / "elsewhere/a.png")
    (lab / "folder").symlink_to(lab.parent / "elsewhere")
    (lab / "manifest.csv").write_text(f"slide\n{lab}/a.png\nfile.png")
    assert files(data) == [lab / "a.png", data / "file.png"]
    (lab / "manifest.csv").write_text("slide\nfolder/a.png")
    with pytest.raises(ManifestError, match="in a linked folder"):
        files(data)
