import json

import numpy as np
import pytest
import shapely

from steadyslide import api
from steadyslide.core.errors import AnnotationError
from steadyslide.io.annotations.ndpa import write_ndpa
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.slides.slide import open_slide
from steadyslide.readouts.measure import measure_slides
from tests.readouts.phantoms import arc, height_errors, measure, strip

OUTLINE = shapely.box(90, 90, 390, 240)


@pytest.fixture
def entry(tmp_path):
    """A detached strip that fills OUTLINE, stained from its lower side to 0.8 of its height."""
    phantom = strip(half=150, side=480, reach=0.8)
    phantom.height[phantom.height < 0] = np.nan
    return phantom.save(tmp_path)


def across(y, left=90, right=390):
    return shapely.LineString([(left, y), (right, y)])


def geojson(path, **shapes):
    features = [
        {"geometry": shapely.geometry.mapping(shape), "properties": {"classification": name}}
        for name, shape in shapes.items()
    ]
    path.write_text(json.dumps(features))
    return path


@pytest.mark.parametrize(
    ("y", "height"),
    [(240, 0.8), (225, 0.8), (300, 0.8), (85, 0)],
    ids=["on the base", "inside", "well outside", "on the other side"],
)
def test_a_line_says_which_side_is_the_base(tmp_path, entry, caplog, y, height):
    drawn = geojson(tmp_path / "drawn.geojson", Epithelium=OUTLINE, Basal=across(y))
    summary = measure(entry, epithelium=drawn).summary
    assert summary["mean_stained_height"] == pytest.approx(height, abs=0.03)
    assert summary["length_mm_by_third"]["not_measurable"] < 0.02
    assert not caplog.records


def test_a_line_from_ndpa_is_placed_at_the_slides_pixel_size(tmp_path, entry):
    with open_slide(entry.slide, 2) as slide:
        write_ndpa(tmp_path / "a.ndpa", [Shape(OUTLINE), Shape(across(245), "basal")], slide)
    options = {"epithelium": tmp_path / "a.ndpa", "out": tmp_path / "out", "mpp": 2}
    (outcome,) = api.measure(entry.slide, marker="p16", **options)
    assert outcome.summary["length_mm_by_third"]["upper"] == pytest.approx(0.6, abs=0.03)


def test_only_named_lines_count_and_only_where_they_run(tmp_path, entry):
    def measured(**lines):
        drawn = geojson(tmp_path / "drawn.geojson", epithelium=OUTLINE, **lines)
        return measure(entry, epithelium=drawn).summary

    assert measured(margin=across(245))["mean_stained_height"] is None
    # Columns reach about half a thickness past the end of a line.
    assert 0.15 <= measured(basal=across(245, 90, 240))["length_mm_by_third"]["upper"] < 0.24
    astray = measured(basal=across(420))
    assert astray["mean_stained_height"] is None
    assert "far from any epithelium" in astray["warnings"][0]


def test_a_line_marks_only_the_nearer_of_two_strips(tmp_path):
    phantom = strip(half=150, side=480, thickness=60, reach=0.8)  # rows 180 to 240
    phantom.height[phantom.height < 0] = np.nan
    phantom.height[290:350] = phantom.height[180:240]
    lines = geojson(tmp_path / "lines.geojson", any_name=across(245))
    lengths = measure(phantom.save(tmp_path), basal=lines).summary["length_mm_by_third"]
    assert (lengths["upper"], lengths["not_measurable"]) == pytest.approx((0.3, 0.3), abs=0.03)


def test_the_option_serves_a_mask_of_a_curved_strip(tmp_path):
    phantom = arc(degrees=200, swell=0.2, reach=lambda along: 0.5 + 0.3 * np.sin(along / 125))
    phantom.height[phantom.height < 0] = np.nan
    turns = np.exp(1j * np.radians(np.linspace(-100, 100, 7)))
    rough = shapely.LineString(400 + 185 * np.c_[turns.real, turns.imag])
    lines = geojson(tmp_path / "lines.geojson", mine=shapely.MultiLineString([rough]))
    outcome = measure(phantom.save(tmp_path), basal=lines)
    assert np.abs(height_errors(phantom, outcome)).mean() < 0.03
    assert outcome.summary["length_mm_by_third"]["not_measurable"] < 0.08


def test_the_option_needs_a_line_and_one_slide(tmp_path, entry):
    closed = geojson(tmp_path / "closed.geojson", basal=OUTLINE)
    assert "holds no open line" in measure(entry, basal=closed).error
    with pytest.raises(AnnotationError, match="--basal would apply it to 2"):
        measure_slides([entry] * 2, marker="p16", epithelium=None, out=tmp_path, basal=closed)
