import json
from dataclasses import replace

import numpy as np
import pytest
import shapely
from PIL import Image

from steadyslide.core.errors import SlideError
from steadyslide.data.labels.base import GAP
from steadyslide.data.tiles.cohort import read_listing
from steadyslide.data.tiles.shards import TileStore
from steadyslide.io.manifests.entry import Entry
from steadyslide.settings.data import BackgroundSettings, TileSettings
from steadyslide.settings.labels import LabelSettings
from tests.io.annotations.files import feature, geojson, square
from tests.io.slides.made import damage, write_svs
from tests.models import dotted, scene
from tests.tasks import tiler_of


@pytest.fixture
def entry(tmp_path):
    """A 20 × 15 grid of 32 px tiles: a rim of glass, and an outline around 3 × 2 whole tiles."""
    Image.fromarray(scene()[0]).save(tmp_path / "a.png")
    outline = shapely.geometry.mapping(shapely.box(90, 90, 200, 170))
    (tmp_path / "a.geojson").write_text(json.dumps({"type": "Feature", "geometry": outline}))
    return Entry(tmp_path / "a.png", "a.png", tmp_path / "a.geojson", None, "p", "d", "train", 1.0)


def tile(folder, entries, task="tiles", labels=None, vote=None, **settings):
    labels, task = LabelSettings(**labels or {}), "votes" if vote else task
    tiler = tiler_of(folder / "tiles", task, TileSettings(size=32, **settings), labels)
    return tiler.tile_cohort(entries), read_listing(folder / "tiles")


def counts(slide):
    return slide.facts.classes["epithelium"], slide.facts.classes["other"]


def test_only_tiles_wholly_inside_are_target_and_every_tile_is_accounted_for(tmp_path, entry):
    _, (slide,) = tile(tmp_path, [entry])
    assert (slide.facts.planned, *counts(slide)) == (300, 6, 18 * 13 - 20)
    assert slide.facts.rejected == {"background": 300 - 18 * 13, "partly covered": 14}
    index = np.load(tmp_path / "tiles" / slide.shard / "index.npy")
    assert set(index[index["label"] == 1][["x", "y"]].tolist()) == {
        (x, y) for x in (96, 128, 160) for y in (96, 128)
    }


def test_the_thesis_labels_partly_covered_tiles_0_and_judges_background_by_tile(tmp_path, entry):
    image = scene()[0]
    image[::2, 32:-32, :] //= 2  # sharp edges, in all but the left and right columns of tiles
    Image.fromarray(image).save(entry.slide)
    rule = BackgroundSettings(rule="thesis")
    _, (slide,) = tile(tmp_path, [entry], partly_covered="other", background=rule)
    assert counts(slide) == (6, 18 * 15 - 6)
    assert slide.facts.rejected == {"background": 30}


def test_stored_tiles_are_the_slides_own_pixels_and_labels(tmp_path, entry):
    _, (slide,) = tile(tmp_path, [entry], "pixels")
    store, image = TileStore.open([tmp_path / "tiles" / slide.shard], 32), scene()[0]
    target = np.zeros(image.shape[:2], bool)
    target[90:170, 90:200] = True
    for row in store.index:
        at = np.s_[row.row * 32 : row.row * 32 + 32, row.column * 32 : row.column * 32 + 32]
        assert (store.pixels(0, row.position) == image[at]).all()
        assert ((store.labels(0, row.position) == 1) == target[at]).all()
    assert counts(slide)[0] == 80 * 110
    assert len(list((tmp_path / "tiles" / slide.shard).iterdir())) == 5


def test_only_new_work_is_done_and_stale_shards_go(tmp_path, entry):
    Image.fromarray(scene(seed=1)[0]).save(tmp_path / "b.png")
    both = [entry, replace(entry, slide=tmp_path / "b.png", name="b.png")]
    assert tile(tmp_path, [entry])[0] == 1
    (tmp_path / "tiles" / "notes").mkdir()
    assert tile(tmp_path, both)[0] == 1
    assert tile(tmp_path, both)[0] == 0
    assert tile(tmp_path, [replace(entry, mpp=0.9), both[1]])[0] == 1
    entry.annotation.write_text(entry.annotation.read_text().replace("200", "230"))
    assert tile(tmp_path, both)[0] == 2
    assert tile(tmp_path, both, partly_covered="other")[0] == 2
    assert len(list((tmp_path / "tiles").iterdir())) == 5  # two shards, two listings, the notes
    assert (tmp_path / "tiles" / "notes").exists()


def test_a_label_holds_for_the_whole_image(tmp_path, entry):
    _, (slide,) = tile(tmp_path, [replace(entry, annotation=None, label="Epithelium")])
    assert counts(slide) == (18 * 13, 0)


def test_under_a_vote_the_label_is_the_class_and_outlines_say_where_to_look(tmp_path, entry):
    def classes(label, *features):
        if features:
            entry.annotation.write_text(geojson(*features))
        labels = {"classes": {"a": [], "b": []}, "other": ["fat"], "unlabelled": ["fold"]}
        _, (slide,) = tile(tmp_path, [replace(entry, label=label)], labels=labels, vote="count")
        return list(slide.facts.classes.values())

    assert (classes("a"), classes("b")) == ([0, 6, 0], [0, 0, 6])
    nine, one = square(96, 96, 96), square(96, 96, 32)
    assert classes("b", feature(nine, name="a"), feature(one, name="fat")) == [0, 0, 8]
    assert classes("other", feature(nine, name="fat")) == [9, 0, 0]
    assert classes("a", feature(nine), feature(one, name="fold")) == [0, 8, 0]
    assert classes("a", feature(nine, name="fold"), feature(square(320, 96, 32), name="fat")) == [
        0,
        18 * 13 - 10,
        0,
    ]


def test_under_a_vote_a_binary_mask_says_where_to_look(tmp_path, entry):
    mask = np.zeros((480, 640), np.uint8)
    mask[96:192, 96:160] = 255
    Image.fromarray(mask).save(tmp_path / "mask.png")
    row = replace(entry, annotation=tmp_path / "mask.png", label="other")
    labels = {"classes": {"a": [], "b": []}, "other": [0]}
    _, (slide,) = tile(tmp_path, [row], labels=labels, vote="count")
    assert slide.facts.classes == {"other": 6, "a": 0, "b": 0}


@pytest.mark.parametrize("task", ["pixels", "tiles", "points"])
def test_without_a_vote_a_label_beside_an_annotation_is_refused(tmp_path, entry, task):
    with pytest.raises(SlideError, match=r"row of .*a\.png has both an annotation and the label"):
        tile(tmp_path, [replace(entry, label="epithelium")], task)


def test_a_gap_is_taught_between_objects_that_touch_and_nowhere_else(tmp_path, entry):
    image, numbers = dotted([(100, 96), (128, 96), (300, 200)], radius=16)
    Image.fromarray(image).save(entry.slide)
    Image.fromarray(numbers).save(tmp_path / "mask.png")
    labels = LabelSettings(target=["*"])
    tiler = tiler_of(tmp_path / "tiles", "pixels", TileSettings(size=32, gap_um=4), labels)
    tiler.tile_cohort([replace(entry, annotation=tmp_path / "mask.png")])
    store = TileStore.open([tmp_path / "tiles" / read_listing(tmp_path / "tiles")[0].shard], 32)
    gaps = [
        (32 * row.column + x, 32 * row.row + y)
        for row in store.index
        for y, x in np.argwhere(store.labels(0, row.position) == GAP)
    ]
    assert len(gaps) > 3 * 15  # the discs share a chord of 15 px, at x = 114
    assert all(abs(x - 114) <= 3 and abs(y - 96) <= 14 for x, y in gaps)


def test_native_pixels_need_no_pixel_size(tmp_path, entry):
    _, (slide,) = tile(tmp_path, [replace(entry, mpp=None)], mpp=None)
    assert (slide.facts.planned, slide.facts.mpp, counts(slide)[0]) == (300, None, 6)


def test_damaged_tiles_are_rejected_by_name(tmp_path, entry):
    slide = write_svs(tmp_path / "a.svs", scene()[0], mpp=1.0)
    damage(slide, 4)  # the JPEG tile from 240 to 480 on both axes
    _, (tiled,) = tile(tmp_path, [replace(entry, slide=slide)])
    assert tiled.facts.rejected["unreadable"] == 8 * 8


def test_a_slide_without_pixel_size_stops_tiling_and_leaves_no_part(tmp_path, entry):
    with pytest.raises(SlideError, match=r"a\.png.*µm/px"):
        tile(tmp_path, [replace(entry, mpp=None)])
    assert not list((tmp_path / "tiles").iterdir())


def test_a_label_for_a_pixel_model_ends_at_the_glass(tmp_path, entry):
    Image.fromarray(scene()[0][8:-8, 8:-8]).save(entry.slide)  # so that tiles straddle the edge
    _, (slide,) = tile(tmp_path, [replace(entry, annotation=None, label="epithelium")], "pixels")
    assert counts(slide)[0] == pytest.approx(576 * 416, rel=0.04)
