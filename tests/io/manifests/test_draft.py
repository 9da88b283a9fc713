from pathlib import Path

import pytest
from PIL import Image

from steadyslide.core.errors import ManifestError, OutputError, PixelSizeError
from steadyslide.io.manifests.draft import draft_manifest
from steadyslide.io.manifests.manifest import read_manifest
from tests.io.slides.made import picture, write_svs


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("<Scan/>" if "scan" in name else "<annotations/>")


@pytest.mark.parametrize(
    ("slide", "annotation"),
    [
        ("x.ndpi", "x.ndpi.ndpa"),
        ("Cas é, 1.NDPI", "cas É, 1.ndpi.NDPA"),
        ("x.2024.svs", "x.2024.xml"),
        ("slides/x.svs", "outlines/x.geojson"),
        ("images/x.jpg", "masks/x.png"),
        ("x.png", "x_mask.png"),
        ("12750_500_f00003_original.tif", "12750_500_f00003_mask.png"),
        ("benign/train_1.bmp", "benign/train_1_anno.bmp"),
        ("12947_00004.tif", "masks/12947_00004_mask.png"),
        ("im1.tif", "im1_dots.png"),
        ("=x.ndpi", "=x.ndpi.ndpa"),
    ],
)
def test_a_slide_is_paired_by_name(tmp_path, slide, annotation):
    fill(tmp_path, slide, annotation)
    draft_manifest(tmp_path).write(tmp_path)
    (entry,) = read_manifest(tmp_path / "manifest.csv")
    assert (entry.slide, entry.annotation) == (tmp_path / slide, tmp_path / annotation)
    assert not entry.columns["slide"].startswith("=")


def test_the_rest_is_reported_and_not_listed(tmp_path):
    fill(tmp_path, "a/x.ndpi", "a/x.ndpi.ndpa", "a/x.geojson", "b/x.ndpi", "b/x.ndpi.ndpa")
    fill(tmp_path, "y.svs", "y.tif", "y.xml", "gone.ndpi.ndpa", "scan.svs", "scan.xml", "._y.ndpa")
    (draft := draft_manifest(tmp_path)).write(tmp_path)
    listed = [(e.name, e.columns["annotation"]) for e in read_manifest(tmp_path / "manifest.csv")]
    assert listed == [("a/x.ndpi", "a/x.ndpi.ndpa"), ("b/x.ndpi", "b/x.ndpi.ndpa")]
    assert list(map(str, draft.unannotated)) == ["scan.svs", "y.svs", "y.tif"]
    assert list(map(Path.as_posix, draft.orphans)) == ["a/x.geojson", "gone.ndpi.ndpa", "y.xml"]


def test_an_annotation_does_not_leave_its_folder_for_another_case(tmp_path):
    fill(tmp_path, "a/x.ndpi.ndpa", "b/x.ndpi", "b/x.ndpi.ndpa")
    assert list(map(Path.as_posix, draft_manifest(tmp_path).orphans)) == ["a/x.ndpi.ndpa"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["CLL/a.tif", "FL/a.tif"], [("CLL", None, None), ("FL", None, None)]),
        (["8863/0/a.png", "9022/1/a.png"], [("0", "8863", None), ("1", "9022", None)]),
        (["all/Test/x/a.png", "all/train/y/a.png"], [("x", None, "test"), ("y", None, None)]),
        (["train/x/a.png", "valid/y/a.png"], [("x", None, "train"), ("y", None, "val")]),
        (["images/=x/a.png", "images/y/a.png"], [("x", None, None), ("y", None, None)]),
    ],
)
def test_a_folder_for_each_class_gives_labels(tmp_path, files, expected):
    fill(tmp_path, *files, "loose.png")
    (draft := draft_manifest(tmp_path, by_class=True)).write(tmp_path)
    assert list(map(str, draft.unannotated)) == ["loose.png"]
    entries = read_manifest(tmp_path / "manifest.csv")
    assert [(e.label, e.patient, e.split) for e in entries] == expected


def test_mpp_goes_to_the_slides_that_state_none_and_overriding_takes_its_own_option(tmp_path):
    def drafted(**options):
        (tmp_path / "manifest.csv").unlink(missing_ok=True)
        draft_manifest(tmp_path, **options).write(tmp_path)
        return [entry.mpp for entry in read_manifest(tmp_path / "manifest.csv")]

    write_svs(tmp_path / "a.svs", picture(), mpp=0.499)
    fill(tmp_path, "a.xml", "b.xml")
    with pytest.raises(PixelSizeError, match=r"a\.svs states 0\.499 µm/px, but --mpp is 1\."):
        drafted(mpp=1)
    Image.fromarray(picture()).save(tmp_path / "b.png")
    assert drafted(mpp=0.5) == [None, 0.5]
    assert drafted(mpp=1) == [None, 1]
    assert drafted(override_mpp=1) == [1, 1]


def test_with_no_pair_nothing_is_written(tmp_path):
    fill(tmp_path, "x.ndpi", "y.ndpi.ndpa")
    with pytest.raises(ManifestError, match=r"found x\.ndpi, y\.ndpi\.ndpa"):
        draft_manifest(tmp_path).write(tmp_path)
    assert not (tmp_path / "manifest.csv").exists()


def test_a_manifest_is_never_overwritten(tmp_path):
    fill(tmp_path, "x.ndpi", "x.ndpi.ndpa", "manifest.csv")
    with pytest.raises(OutputError, match="exists already"):
        draft_manifest(tmp_path).write(tmp_path)
