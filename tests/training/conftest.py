import pytest
from PIL import Image

from steadyslide.data.tiles.cohort import read_listing
from steadyslide.data.tiles.shards import TileStore
from steadyslide.io.manifests.entry import Entry
from steadyslide.settings.data import TileSettings
from steadyslide.settings.labels import LabelSettings
from tests.models import scene
from tests.tasks import tiler_of


@pytest.fixture(scope="session")
def store_of(tmp_path_factory):
    """Return the tiles of the ring scene, and of an unlabelled one if asked."""

    def make(task, size=32, unlabelled=False):
        folder = tmp_path_factory.mktemp("store")
        image, ring = scene()
        Image.fromarray(image).save(folder / "a.png")
        Image.fromarray(ring).convert("L").save(folder / "mask.png")
        entries = [Entry(folder / "a.png", "a", folder / "mask.png", mpp=size / 32)]
        entries += [Entry(folder / "a.png", "b", mpp=1.0)] * unlabelled
        tiler_of(folder / "tiles", task, TileSettings(size=size), LabelSettings()).tile_cohort(
            entries
        )
        return TileStore.open(
            [folder / "tiles" / s.shard for s in read_listing(folder / "tiles")], size
        )

    return make
