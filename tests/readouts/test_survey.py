import numpy as np
import pytest

from steadyslide.core.geometry import Box
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.io.slides.slide import Slide, open_slide
from steadyslide.readouts.compartments import Compartment
from steadyslide.readouts.p16 import read_p16
from steadyslide.readouts.survey import Surveyor
from steadyslide.settings.readouts import MeasureSettings
from tests.io.annotations.files import labels_of
from tests.readouts.phantoms import lymphocytes, strip

SETTINGS = MeasureSettings()


def surveys(entry, marker, *block_sides):
    with open_slide(entry.slide, entry.mpp) as slide:
        truth = labels_of(entry.annotation, slide, SETTINGS.labels)
        surveyor = Surveyor(slide, find_tissue(slide), truth.window, marker, SETTINGS)
        return [surveyor.survey(side) for side in block_sides]


def test_p16_does_not_depend_on_the_block_size(tmp_path):
    entry = strip(degrees=20, swell=0.3, side=701).save(tmp_path)
    whole, cut = surveys(entry, "p16", 1024, 150)
    assert whole.tally == cut.tally
    assert read_p16(whole, SETTINGS.p16).rows == read_p16(cut, SETTINGS.p16).rows != []


def test_cells_do_not_depend_on_the_block_size(tmp_path):
    phantom = strip(degrees=20, side=701)
    whole, cut = surveys(phantom.save(tmp_path, lymphocytes(phantom, 1, 0.3)[0]), "cd3", 1024, 150)
    assert whole.tally == cut.tally
    assert len(whole.cells) > 100
    np.testing.assert_array_equal(whole.cells, cut.cells)
    np.testing.assert_array_equal(whole.cell_compartments, cut.cell_compartments)


def test_an_unreadable_region_is_left_out_and_is_no_surface(tmp_path, monkeypatch):
    # An island in stroma, with a damaged region, which reads as white, along its top.
    phantom = strip(half=150, side=480)
    phantom.height[40:90, 90:390] = -1
    image = phantom.image()
    image[40:90, 90:390] = 255
    monkeypatch.setattr(Slide, "unreadable", [Box(90, 40, 300, 50)])
    (survey,) = surveys(phantom.save(tmp_path, image), "p16", 1024)
    assert survey.area_mm2(Compartment.EPITHELIUM) == pytest.approx(0.3 * 0.15, rel=0.03)
    assert read_p16(survey, SETTINGS.p16).figures["mean_stained_height"] is None
