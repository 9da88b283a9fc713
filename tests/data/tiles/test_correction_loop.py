"""What `segment` writes, corrected or not, is learnt as what it shows."""

import json
import re

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image

import steadyslide
from steadyslide.data.labels.base import LabelSource
from steadyslide.data.tiles.cohort import read_listing
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.slides.slide import open_slide
from steadyslide.models.card import PostProcessing
from steadyslide.settings.data import TileSettings
from steadyslide.settings.labels import LabelSettings
from steadyslide.tasks import find_task
from tests.io.annotations.files import feature, freehand, geojson, square
from tests.models import BROWN, PURPLE, THREE, dotted, purple_finder
from tests.tasks import tiler_of

TILE = TileSettings(size=32)
TWO = ["other", "purple"]
POINTS = PostProcessing(smooth_um=4, clear_um=12)
MODELS = {
    "pixels": ("pixels", TWO, PostProcessing()),
    "pixels, several": ("pixels", THREE, PostProcessing()),
    "objects": ("pixels", TWO, PostProcessing(objects=True)),
    "tiles": ("tiles", TWO, PostProcessing()),
    "tiles, several": ("tiles", THREE, PostProcessing()),
    "votes": ("tiles", THREE, PostProcessing(vote="count")),
    "points": ("points", TWO, POINTS),
    "points, several": ("points", THREE, POINTS),
}
ADDED = square(512, 352, 32)


def tissue(task):
    if task == "points":
        image, brown = dotted([(80, 48), (200, 200), (636, 100)])[0], dotted([(400, 400)])[1]
        image[brown > 0] = BROWN
        return image
    image = dotted([])[0]
    # A lone tile, a ring, two that touch at a corner, one on the edge, and another class.
    image[32:64, 64:96] = image[96:192, 96:256] = image[192:224, 256:288] = PURPLE
    image[128:160, 128:160] = image[0, 0]
    image[448:, 608:], image[96:256, 32:96] = PURPLE, BROWN
    return image


def corrected(path):
    """Delete the first shape, and add one. As QuPath may, leave measurements out."""
    if path.suffix == ".ndpa":
        added = freehand([(1000 * (x - 320), 1000 * (y - 240)) for x, y in ADDED], title="purple")
        text = re.sub("<ndpviewstate.*?</ndpviewstate>", "", path.read_text(), count=1, flags=re.S)
        return text.replace("</annotations>", f"{added}</annotations>")
    kept = json.loads(path.read_text())["features"][1:]
    for one in kept:
        one["properties"].pop("measurements", None)
    whole_image = feature([(0, 0), (640, 0), (640, 480), (0, 480)], objectType="annotation")
    return geojson(whole_image, *kept, feature(ADDED, name="purple", objectType="annotation"))


@pytest.mark.parametrize("model", MODELS)
def test_a_result_is_learnt_as_it_was_found_and_as_it_was_corrected(tmp_path, model):
    task, classes, after = MODELS[model]
    Image.fromarray(tissue(task)).save(image := tmp_path / "a.png")
    purple_finder(task, blur=1, classes=classes, post_processing=after).save(tmp_path / "model")
    (outcome,) = steadyslide.segment(
        image, model=tmp_path / "model", out=tmp_path / "out", mpp=1, export="ndpa"
    )
    labels = LabelSettings(classes={name: [] for name in classes[1:]})

    def learnt(path):
        """Return the points, or the class of each cell of the mask."""
        entry = Entry(image, "a.png", path, mpp=1.0)
        if task == "tiles":
            tiler_of(tmp_path / "tiles", find_task(task, after).name, TILE, labels).tile_cohort(
                [entry]
            )
            (tiled,) = read_listing(tmp_path / "tiles")
            index = np.load(tmp_path / "tiles" / tiled.shard / "index.npy")
            return index["label"].reshape(15, 20).repeat(4, 0).repeat(4, 1).tolist()
        with open_slide(image, 1) as slide:
            truth, cells = (
                find_task(task, after).labels(LabelSource(slide, labels, path, tile=TILE)),
                slide.grid(2),
            )
            if task == "points":
                return truth.points.round(1).tolist()
            return truth.window(cells, cells.box).tolist()

    if task == "points":
        rows = [row.split(",") for row in (outcome.folder / "objects.csv").read_text().split()[1:]]
        found = [[float(x), float(y), classes.index(name)] for name, x, y, _ in rows]
        assert len(found) == len(classes) + 1
        edited = [*found[1:], [528, 368, 1]]
    else:
        mask = tifffile.imread(outcome.folder / "mask.tif") // (255 if classes == TWO else 1)
        assert mask.max() == len(classes) - 1
        found, cell = mask.tolist(), 480 // len(mask)
        first = json.loads((outcome.folder / "regions.geojson").read_text())["features"][0]
        y, x = (np.indices(mask.shape) + 0.5) * cell
        mask[shapely.contains_xy(shapely.geometry.shape(first["geometry"]), x, y)] = 0
        mask[352 // cell : 384 // cell, 512 // cell : 544 // cell] = 1
        edited = mask.tolist()
    for path in (outcome.folder / "regions.geojson", outcome.folder / "regions.ndpa"):
        assert learnt(path) == found
        path.write_text(corrected(path))
        assert learnt(path) == edited
