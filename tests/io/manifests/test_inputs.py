import shutil

import pytest

from steadyslide.core.errors import ManifestError
from steadyslide.io.manifests.draft import draft_manifest
from steadyslide.io.manifests.inputs import gather_inputs
from steadyslide.io.manifests.manifest import read_manifest
from steadyslide.pipeline import scaffold
from tests.io.manifests.test_draft import fill


def gathered(folder):
    return [entry.slide.relative_to(folder).as_posix() for entry in gather_inputs([folder], None)]


def test_inputs_give_each_slide_once(tmp_path):
    fill(tmp_path, "loose/a.png", "listed/a.png", "listed/b.png", "listed/unlisted.png")
    (tmp_path / "listed/manifest.csv").write_text("slide,mpp\na.png,0.25\nb.png,\n")
    inputs = ["listed/a.png", "loose", "listed/manifest.csv", "listed/../loose/a.png", "absent.svs"]
    entries = gather_inputs([tmp_path / name for name in inputs], override_mpp=1.0)
    assert [(entry.slide.relative_to(tmp_path).as_posix(), entry.mpp) for entry in entries] == [
        ("listed/a.png", 0.25),
        ("loose/a.png", 1.0),
        ("listed/b.png", 1.0),
        ("absent.svs", 1.0),
    ]


def test_a_folder_with_no_slides_is_an_error(tmp_path):
    with pytest.raises(ManifestError, match="holds no slides"):
        gather_inputs([tmp_path], None)


def test_a_drafted_manifest_hides_no_slide_of_its_folder(tmp_path, caplog):
    lab = tmp_path / "lab"
    fill(
        lab, "a.svs", "a.xml", "b.png", "b_mask.png", "bare.svs", "../share/c.svs", "../share/c.xml"
    )
    (lab / "linked").symlink_to(tmp_path / "share")
    slides = ["a.svs", "b.png", "bare.svs", "linked/c.svs"]
    assert gathered(lab) == slides
    (draft := draft_manifest(lab)).write(lab)
    assert [row["slide"] for row in draft.rows] == ["a.svs", "b.png"]
    assert "linked: DVC can't see" in caplog.text
    assert gathered(lab) == slides
    assert [bool(e.annotation) for e in gather_inputs([lab], None)] == [True, True, False, False]


def test_each_file_that_is_not_taken_for_a_slide_is_named_with_the_reason(tmp_path, caplog):
    fill(tmp_path, "a.png", "b.png", "c.tif", "odd.png", "truth/a.png", "truth/b.png", "b.geojson")
    fill(tmp_path, "masks/z.png", "listed_mask.png", "scan.vsi", "notes.pdf", ".hidden.png")
    fill(tmp_path, "out/.steadyslide/lock", "out/a/summary.json", "out/a/overlay.jpg")
    (tmp_path / "unmounted").symlink_to("nowhere")
    rows = "a.png,truth/a.png\nc.tif,odd.png\nlisted_mask.png,\n"
    (tmp_path / "manifest.csv").write_text(f"slide,annotation\n{rows}")
    assert gathered(tmp_path) == ["a.png", "c.tif", "listed_mask.png", "b.png", "scan.vsi"]
    assert [message.partition(", as ")[2] for message in caplog.messages] == [
        "annotations: b.geojson, masks/z.png, truth/b.png.",
        "not slides (.pdf): notes.pdf.",
        "not slides (no suffix): unmounted.",
    ]


def test_a_projects_copy_holds_linked_subfolders_and_no_loop(tmp_path):
    fill(tmp_path, "lab/a.svs", "share/b.svs")
    for link, target in {"lab/far": "share", "lab/up": ".", "share/back": "lab"}.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    scaffold._copy(tmp_path / "lab", tmp_path / "copy", print)
    assert gathered(tmp_path / "copy") == ["a.svs", "far/b.svs"]


def test_a_second_name_for_one_file_is_reported(tmp_path, caplog):
    fill(tmp_path, "a.svs")
    (tmp_path / "b.svs").symlink_to("a.svs")
    assert gathered(tmp_path) == ["a.svs"]
    assert "b.svs: it is the same file as" in caplog.text


@pytest.mark.parametrize("row", ["dicom", "dicom/boxes_1.dcm"])
def test_a_dicom_series_that_a_row_names_is_not_found_again(shared, tmp_path, row):
    shutil.copytree(shared / "formats/slides/dicom", tmp_path / "dicom")
    (tmp_path / "manifest.csv").write_text(f"slide\n{row}\n")
    assert gathered(tmp_path) == [row]


def test_no_mask_of_the_public_sets_is_taken_for_a_slide(shared):
    for manifest in shared.glob("data/*/manifest.csv"):
        assert gather_inputs([manifest.parent], None) == read_manifest(manifest)
