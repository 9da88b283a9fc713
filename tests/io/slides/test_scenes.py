from pathlib import Path

import numpy as np
import pytest
import tifffile

import steadyslide
from steadyslide.core.errors import SlideError
from steadyslide.io.manifests.draft import draft_manifest
from steadyslide.io.manifests.versioned import read_versioned
from steadyslide.io.slides.files import sampled_digest, slide_digest
from steadyslide.io.slides.slide import open_slide, scans_of
from tests.io.annotations.files import geojson
from tests.io.slides.made import error_at, picture, read_all
from tests.models import purple_finder, scene

TILE = {"tile": (128, 128)}


def write_ome(path, *images):
    with tifffile.TiffWriter(path, ome=True) as tiff:
        for rgb, mpp, name in images:
            sizes = {"PhysicalSizeX": mpp, "PhysicalSizeY": mpp} if mpp else {}
            tiff.write(rgb, metadata={"Name": name, **sizes}, **TILE)
    return path


@pytest.mark.parametrize(
    ("images", "scans", "warned"),
    [
        ([(200, 0.5, "a"), (300, 0.5, "b"), (90, 0.25, "c")], [1, 2, 3], []),
        ([(200, 0.5, "a"), (200, 0.25, "b")], [1, 2], []),
        ([(200, None, "a"), (180, None, "b")], [1, 2], []),
        ([(600, 3, "Overview"), (200, 0.5, "20x"), (300, None, "label image")], [2], []),
        ([(600, 3, "a"), (200, 0.5, "b"), (150, 0.5, "c")], [2, 3], [1]),
        ([(400, 0.5, "a"), (90, None, "b"), (300, None, "c")], [1], [2, 3]),
        ([(400, 0.5, "a"), (200, 1, "b"), (100, 0.5, "c")], [1], [2, 3]),
    ],
    ids=["three", "one size", "no mpp", "named", "coarse", "unscaled", "flattened pyramid"],
)
def test_each_image_is_read_or_named(tmp_path, caplog, images, scans, warned):
    pixels = [picture(side, side, seed) for seed, (side, _, _) in enumerate(images)]
    described = [(rgb, mpp, name) for rgb, (_, mpp, name) in zip(pixels, images, strict=True)]
    path = write_ome(tmp_path / "a.tif", *described)
    for found, number in zip(scans_of(path), scans, strict=True):
        assert np.array_equal(read_all(found), pixels[number - 1])
    assert [number for number in (1, 2, 3) if f"a.tif#{number}" in caplog.text] == warned
    for number, (side, mpp, _) in enumerate(images, 1):
        with open_slide(tmp_path / f"a.tif#{number}") as slide:
            assert (slide.width, slide.mpp) == (side, mpp and (mpp, mpp))


@pytest.mark.parametrize("sides", [(512, 512), (512, 480), (256, 512)])
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 1, 3)], ids=["in turn", "levels last"])
def test_plain_pages_are_scenes_and_keep_their_own_levels(tmp_path, sides, order):
    scenes = [picture(side, side, seed) for seed, side in enumerate(sides)]
    pages = [
        (rgb.reshape(len(rgb) // n, n, -1, n, 3).mean((1, 3)), n) for rgb in scenes for n in (1, 2)
    ]
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for rgb, n in map(pages.__getitem__, order):
            tags = {"resolution": (2e4 / n, 2e4 / n), "resolutionunit": 3, "subfiletype": n - 1}
            tiff.write(rgb.astype(np.uint8), metadata=None, **tags, **TILE)
    for path, rgb in zip(scans_of(tmp_path / "a.tif"), scenes, strict=True):
        assert max(error_at(path, factor, rgb) for factor in (1, 2)) < 1


def test_a_leica_file_that_openslide_refuses(tmp_path):
    images = [(600, 1_900_000), (256, 128_000)]
    described = "".join(
        f'<image name="i{n}"><pixels><dimension sizeX="{side}" sizeY="{side}" r="0" ifd="{n}"/>'
        f'</pixels><view sizeX="{nm}" sizeY="{nm}" offsetX="9" offsetY="9"/></image>'
        for n, (side, nm) in enumerate(images)
    )
    xml = (
        '<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">'
        f"<collection>{described}</collection></scn>"
    )
    with tifffile.TiffWriter(tmp_path / "a.scn") as tiff:
        for side, _ in images:
            tiff.write(picture(side, side), description=xml, metadata=None, **TILE)
    with open_slide(tmp_path / "a.scn") as slide:
        assert (slide.format, slide.width, slide.mpp) == ("tiff", 256, (0.5, 0.5))


def test_a_lone_preview_is_not_the_scan(tmp_path):
    with pytest.raises(SlideError, match=r"only a label or a preview.*a\.tif#1"):
        open_slide(write_ome(tmp_path / "a.tif", (picture(), 4, "macro image")))


def test_a_file_with_a_hash_in_its_name_is_itself(tmp_path):
    write_ome(tmp_path / "a.tif", (picture(200, 200), 0.5, "a"), (picture(), 0.5, "b"))
    tifffile.imwrite(tmp_path / "a.tif#2", picture(60, 60))
    assert read_all(tmp_path / "a.tif#2").shape == (60, 60, 3)


@pytest.fixture
def two_scenes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "slides").mkdir()
    return write_ome(tmp_path / "slides/a.tif", (scene()[0], 1, "a"), (scene(500)[0], 2, "b"))


def test_segment_runs_every_scene_and_fails_at_what_it_cannot_read(two_scenes, tmp_path):
    def areas(source):
        outcomes = steadyslide.segment(source, model="model", out="out")
        return {
            Path(one.slide).name: one.error or one.summary["target_area_mm2"] for one in outcomes
        }

    purple_finder().save(tmp_path / "model")
    for name in "b.isyntax", "c.vsi":
        (tmp_path / "slides" / name).write_text("scan")
    ring = np.pi * (0.12**2 - 0.06**2)
    found = areas("slides")
    assert all("is not supported" in found.pop(name) for name in ("b.isyntax", "c.vsi"))
    assert found == pytest.approx({"a.tif#1": ring, "a.tif#2": 4 * ring}, rel=0.05)
    assert (tmp_path / "out/a-scene2/mask.tif").exists()
    assert areas("slides/a.tif#2") == {"a.tif#2": found["a.tif#2"]}
    (tmp_path / "rows.csv").write_text("slide\nD:\\Lab\\slides\\A.TIF#2\n")
    assert areas("rows.csv") == {"A.TIF#2": found["a.tif#2"]}
    (tmp_path / "rows.csv").write_text("slide,annotation\nslides/a.tif,a.geojson\n")
    assert "a.tif#1, a.tif#2" in areas("rows.csv")["a.tif"]


def test_inspect_lists_the_scenes(two_scenes):
    whole, second = steadyslide.inspect("slides/a.tif"), steadyslide.inspect("slides/a.tif#2")
    assert [one["slide"] for one in whole["scenes"]] == ["slides/a.tif#1", "slides/a.tif#2"]
    assert [(one["scene"], one["mpp"]) for one in (whole, second)] == [(1, 1), (2, 2)]
    with pytest.raises(SlideError, match=r"a\.tif#3.*a\.tif#1, a\.tif#2"):
        steadyslide.inspect("slides/a.tif#3")


def test_scenes_are_slides_of_one_patient_in_a_project(two_scenes):
    for number in 1, 2:
        (two_scenes.parent / f"a.tif#{number}.geojson").write_text(geojson())
    draft_manifest(two_scenes.parent).write(two_scenes.parent)
    first, second = read_versioned(two_scenes.parent / "manifest.csv")
    assert (second.name, second.annotation.name) == ("a.tif#2", "a.tif#2.geojson")
    assert first.patient_key == second.patient_key
    for content in slide_digest, sampled_digest:
        assert content(first.slide) != content(second.slide)


def test_real_scenes_and_overviews(shared):
    scans = [*scans_of(shared / "faults/two-scenes.ome.tif"), shared / "faults/versa.scn"]
    assert [len(read_all(path)) for path in scans] == [1024, 960, 1024]
