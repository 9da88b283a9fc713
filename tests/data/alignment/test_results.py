import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import shapely
from PIL import Image
from typer.testing import CliRunner

import steadyslide
from steadyslide.cli.app import app
from steadyslide.core.drawing import TARGET_COLOUR
from steadyslide.core.errors import AlignmentError, AnnotationError, OutputError, PixelSizeError
from steadyslide.core.geometry import Box
from steadyslide.core.transforms import Field, Transform, affine
from steadyslide.data.alignment.carrying import carry
from steadyslide.io.annotations.geojson import write_geojson
from steadyslide.io.annotations.ndpa import write_ndpa
from steadyslide.io.annotations.reading import read_annotation
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.slides.slide import open_slide
from tests.data.alignment.made import tissue, write_png

RESULT = Path("out/annotation.geojson")
RING = shapely.box(100, 100, 300, 250).difference(shapely.box(150, 150, 200, 200))


@pytest.fixture(autouse=True)
def slides(tmp_path, monkeypatch):
    """MOVING lacks FIXED's first 60 columns."""
    monkeypatch.chdir(tmp_path)
    write_png("fixed.png", tissue())
    write_png("moving.png", tissue()[:, 60:])


def moved(geometry):
    return shapely.transform(geometry, lambda xy: xy - (60, 0))


def align(shapes=None, annotation=None, moving="moving.png", **options):
    if shapes:
        with open_slide(Path("fixed.png")) as slide:
            write_geojson(annotation := Path("drawn.geojson"), shapes, slide)
    steadyslide.align("fixed.png", moving, out="out", annotation=annotation, **options)
    return annotation and read_annotation(RESULT, None).shapes


def test_the_command_carries_all_that_a_shape_has():
    cell, nucleus = shapely.box(200, 300, 220, 320), shapely.box(205, 305, 210, 310)
    properties = {
        "objectType": "cell",
        "name": "first",
        "classification": {"name": "Tumor: Positive", "color": [1, 2, 3]},
        "measurements": {"DAB": 0.4},
    }
    features = [
        {"geometry": RING.__geo_interface__, "properties": {"classification": "Stroma: Loose"}},
        {
            "geometry": cell.__geo_interface__,
            "nucleusGeometry": nucleus.__geo_interface__,
            "properties": properties,
        },
    ]
    Path("a.geojson").write_text(json.dumps(features))
    printed = CliRunner().invoke(app, "align fixed.png moving.png --out out --annotation a.geojson")
    assert "as a rescan: 100% of the patches agree" in printed.stdout

    ring, found = read_annotation(RESULT, None).shapes
    for result, drawn in (ring.geometry, RING), (found.geometry, cell), (found.nucleus, nucleus):
        assert result.hausdorff_distance(moved(drawn)) < 0.2
    written = [one["properties"] for one in json.loads(RESULT.read_text())["features"]]
    assert (ring.name, ring.is_outline, "name" in written[0]) == ("Stroma: Loose", True, False)
    assert written[1] == properties
    stored = steadyslide.Alignment.from_json(Path("out/alignment.json").read_text())
    assert stored.to_moving([100, 50]) == pytest.approx([40, 50], abs=0.2)
    with pytest.raises(steadyslide.SteadyslideError, match=r"no alignment .*finite"):
        steadyslide.Alignment.from_json(stored.to_json().replace('"fit":1.0', '"fit":NaN'))
    picture = np.asarray(Image.open("out/alignment.png"))
    assert (picture == TARGET_COLOUR).all(axis=2).sum() > 2 * 2 * RING.length


def test_what_moving_does_not_show_is_cut_off_and_named(caplog):
    points = shapely.MultiPoint([(300, 90), (20, 90), (100, 90), (100, 90)])
    shapes = [shapely.box(40, 100, 160, 200), shapely.box(5, 150, 30, 200), points]
    cut, kept = align([Shape(one, "a") for one in shapes])
    assert cut.geometry.bounds == pytest.approx((0, 100, 100, 200), abs=0.2)
    assert shapely.get_coordinates(kept.geometry)[:, 0] == pytest.approx([240, 40, 40], abs=0.2)
    assert "isn't on moving.png: feature 2 (a), feature 3 (a)." in caplog.text
    assert "has no match" not in caplog.text


def test_tissue_that_fixed_does_not_show_is_warned_of(caplog):
    write_png("fixed.png", tissue()[:, :330])
    align([Shape(RING, "a")])
    assert "of the tissue of moving.png has no match on fixed.png" in caplog.text


def test_straight_edges_bend_and_a_bent_box_is_still_no_target():
    bulge = Field((0, 0), (200, 400), (((0, 0), (0, -30), (0, 0)),) * 2)
    alignment = steadyslide.Alignment(
        Transform.of(affine(), bulge), Box(0, 0, 480, 400), False, 1, 0
    )
    shapes = [Shape(shapely.box(50, 80, 350, 300)), Shape(RING, "a")]
    with open_slide(Path("fixed.png")) as slide:
        box, ring = carry(Path("a"), shapes, alignment, slide, slide)
    assert ring.geometry.boundary.distance(shapely.Point(200, 70)) < 0.01
    assert (box.name, ring.name, ring.geometry.area) == ("reviewed", "a", pytest.approx(RING.area))
    box, _ = align([Shape(shapely.box(80, 80, 350, 300)), Shape(RING, "a")])
    assert box.name is None
    assert steadyslide.inspect(RESULT, slide="moving.png")["reviewed"] == ["feature 1"]


def test_a_mask_becomes_outlines_of_its_values():
    mask = np.zeros((200, 240), np.uint8)  # at half size
    mask[50:125, 50:150], mask[75:100, 75:100], mask[150:160, 200:240] = 2, 0, 7
    cv2.imwrite("mask.png", mask)
    ring, bar = align(annotation="mask.png")
    assert (ring.name, bar.name) == ("2", "7")
    assert ring.geometry.hausdorff_distance(moved(RING)) < 1
    assert bar.geometry.bounds == pytest.approx((340, 300, 420, 320), abs=0.2)


def test_ndpa_needs_the_pixel_size_of_fixed():
    with open_slide(Path("fixed.png"), 0.25) as slide:
        write_ndpa(Path("a.ndpa"), [Shape(RING.envelope, "a")], slide)
    with pytest.raises(PixelSizeError, match="--mpp"):
        align(annotation="a.ndpa")
    (found,) = align(annotation="a.ndpa", mpp=0.25)
    assert found.geometry.bounds == pytest.approx((40, 100, 240, 250), abs=0.2)


def test_wrong_input_writes_nothing():
    with pytest.raises(AnnotationError, match=r"outlines outside fixed\.png"):
        align([Shape(shapely.box(900, 900, 950, 950), "a")])
    with pytest.raises(AlignmentError):
        align(moving=write_png("other.png", tissue(1)))
    assert not Path("out").exists()


def test_it_replaces_only_what_it_wrote():
    align([Shape(RING, "a")])
    Path("out/notes.txt").write_text("mine")
    assert align([Shape(RING, "b")])[0].name == "b"
    with pytest.raises(OutputError, match="would be replaced"):
        align(annotation=RESULT)
    align()  # the earlier outlines would not belong to this alignment
    assert {path.name for path in Path("out").iterdir()} == {
        "alignment.json",
        "alignment.png",
        "notes.txt",
    }

    for path in RESULT, Path("out/alignment.png"), Path("out/alignment.json"):
        path.write_text("{}")
        with pytest.raises(OutputError, match=f"{path.name} was made or edited by you"):
            align([Shape(RING, "a")])
        if path == RESULT:
            align()
        assert path.read_text() == "{}"
