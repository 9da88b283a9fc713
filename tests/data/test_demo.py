import csv
import json

import numpy as np
import openslide
import pytest
import shapely

from steadyslide.core.errors import OutputError
from steadyslide.data.demo.biopsy import grow_biopsy
from steadyslide.data.demo.cohort import write_demo
from steadyslide.data.demo.ndpi import write_ndpi
from steadyslide.data.demo.staining import Scanner, scan, stain_p16
from steadyslide.io.annotations.reading import read_annotation
from steadyslide.io.slides.slide import open_slide


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_demo(folder)
    return folder


def is_brown(rgb):
    return rgb[..., 0].astype(int) > rgb[..., 2].astype(int) + 15


def test_ndpi_opens_in_openslide_with_its_scale_offsets_and_pixels(tmp_path):
    rgb = np.full((256, 1024, 3), 240, np.uint8)
    rgb[64:128, 512:] = (120, 60, 30)
    write_ndpi(tmp_path / "a.ndpi", rgb, 0.25, (1500, -2500))
    with openslide.OpenSlide(tmp_path / "a.ndpi") as slide:
        assert slide.properties["openslide.vendor"] == "hamamatsu"
        assert float(slide.properties["openslide.mpp-x"]) == pytest.approx(0.25)
        assert slide.properties["hamamatsu.YOffsetFromSlideCentre"] == "-2500"
        assert (256, 64) in slide.level_dimensions
        read = np.asarray(slide.read_region((0, 0), 0, (1024, 256)))[..., :3]
    assert np.abs(read.astype(int) - rgb).max() <= 3


def test_manifest_keeps_patients_apart_and_calls_everything_synthetic(demo):
    with (demo / "manifest.csv").open() as file:
        rows = list(csv.DictReader(file))
    rescans = [row for row in rows if not row["annotation"]]
    assert [(row["section"], row["domain"]) for row in rescans] == [("p16", "synthetic-rescan")] * 5
    assert {row["split"] for row in rescans} == {"train", "val", "test"}
    assert len({(row["patient"], row["split"]) for row in rows}) == 12
    rows = [row for row in rows if row not in rescans]
    assert len({row["patient"] for row in rows}) == 12
    assert {row["domain"] for row in rows if row["split"] != "test"} == {"synthetic-p16"}
    assert len({row["domain"] for row in rows if row["split"] == "test"}) == 5
    assert all("synthetic" in row["slide"] and (demo / row["annotation"]).is_file() for row in rows)


def test_recorded_truth_is_what_the_slides_show(demo):
    truth = json.loads((demo / "truth.json").read_text())
    with open_slide(demo / "slides/synthetic_12_cd3.ndpi") as slide:
        rgb = slide.read(grid := slide.grid(0.5), grid.box)
        (outline,) = read_annotation(demo / "slides/synthetic_12_cd3.ndpi.ndpa", slide).shapes
    x, y = np.array(truth["slides/synthetic_12_cd3.ndpi"]["stained_cells"]).astype(int).T
    assert is_brown(rgb[y, x + 6]).mean() > 0.95
    for stretch in truth["slides/synthetic_12_p16.ndpi"]["stretches"]:
        assert outline.geometry.buffer(1).contains(shapely.LineString(stretch["mid_line"]))


def test_the_same_seed_draws_the_same_slide_and_colour_alone_does_not_solve_it():
    images = []
    for _ in range(2):
        rng = np.random.default_rng(5)
        biopsy = grow_biopsy(rng, upside_down=False)
        images.append(scan(stain_p16(biopsy, rng), Scanner(), rng))
    np.testing.assert_array_equal(*images)
    assert 0.1 < is_brown(images[0])[biopsy.epithelium].mean() < 0.6
    assert is_brown(images[0])[biopsy.stroma].mean() > 0.05


def test_a_folder_with_files_is_left_alone(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(OutputError, match="not an empty folder"):
        write_demo(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
