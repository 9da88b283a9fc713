import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import distance_transform_edt
from skimage.feature import graycomatrix, graycoprops

from steadyslide.core.errors import TrainingError
from steadyslide.data.patches.batches import Batches
from steadyslide.data.patches.pools import PoolFiller
from steadyslide.data.patches.texture import co_occurrence_features
from steadyslide.data.tiles.cohort import read_listing
from steadyslide.data.tiles.shards import TileStore
from steadyslide.io.manifests.entry import Entry
from steadyslide.settings.data import TileSettings
from steadyslide.settings.labels import LabelSettings
from steadyslide.settings.sampling import Sampler
from steadyslide.settings.training import TrainSettings
from tests.models import dotted
from tests.tasks import examples_of, tiler_of

PAPER = {"network": "alexnet", "patch": 32}
NEAR, FAR = 3, 4  # discs that look like the first two, but are not annotated
IMAGE, DISCS = dotted([(40, 40), (170, 100), (62, 40), (100, 150)], 10, 256, 192)
IMAGE[150:170, 200:220] = 250
TARGET = np.isin(DISCS, (1, 2))


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """Two slides with the same picture."""
    folder = tmp_path_factory.mktemp("pools")
    Image.fromarray(IMAGE).save(folder / "a.png")
    Image.fromarray(TARGET).convert("L").save(folder / "mask.png")
    entry = Entry(folder / "a.png", "a", folder / "mask.png", mpp=1.0)
    tiler_of(folder, "pixels", TileSettings(size=64), LabelSettings()).tile_cohort([entry])
    store = TileStore.open([folder / read_listing(folder)[0].shard] * 2, 64)
    return examples_of(store, "pixels", TrainSettings(**PAPER))


def drawn(examples, weights=(1, 1), white=None, first_model=None, **sampler):
    """Return the slides, rows and columns of 2,000 draws."""
    settings = TrainSettings(drop_white=white, samplers=[{}], **PAPER)
    places = PoolFiller(examples_of(examples.store, "pixels", settings), weights, 0).fill(
        Sampler(**sampler), first_model
    )
    rng = np.random.default_rng(0)
    tiles, spots = map(np.array, zip(*(places.draw(rng) for _ in range(2000)), strict=True))
    x, y = (examples.places[tiles, 1:3] * 64 + spots).T
    return examples.places[tiles, 0], (y, x)


def test_target_edge_and_pale_lie_where_their_names_say(examples):
    assert TARGET[drawn(examples, pool="target")[1]].all()
    distances = distance_transform_edt(~TARGET)[drawn(examples, pool="edge", reach=3)[1]]
    assert 1 == distances.min() < 3 <= distances.max() < 4
    assert not DISCS[drawn(examples, pool="pale")[1]].any()
    assert DISCS[drawn(examples, pool="other")[1]].any()


def test_the_blue_ratio_finds_unannotated_nuclei(examples):
    assert np.isin(DISCS[drawn(examples, pool="blue-ratio", reach=0)[1]], (NEAR, FAR)).all()


def test_naive_bayes_on_colour_prefers_false_positives_far_from_the_truth(examples):
    discs = DISCS[drawn(examples, pool="bayes-colour")[1]]
    assert np.isin(discs, (NEAR, FAR)).all()
    assert (discs == FAR).sum() > 3 * (discs == NEAR).sum() > 0


def test_naive_bayes_on_texture_passes_over_plain_tissue(examples):
    at = drawn(examples, pool="bayes-texture")[1]
    unusual = distance_transform_edt((DISCS == 0) & (IMAGE[..., 1] < 250)) <= 6
    assert unusual.mean() < 0.1 < 0.8 < unusual[at].mean()


def test_a_first_models_false_positives_are_drawn_by_its_confidence(examples):
    def first_model(pixels):
        return np.float32(0.6 * (pixels[..., 1] == 250) + 0.2 * (pixels[..., 1] == 60))

    at = drawn(examples, first_model=first_model, pool="false-positives")[1]
    assert not TARGET[at].any()
    odds = (IMAGE[at][:, 1] == 250).sum() / (DISCS[at] == FAR).sum()
    assert odds == pytest.approx(0.6 * 400 / (0.2 * (DISCS == FAR).sum()), rel=0.15)


def test_white_is_dropped_and_slides_are_weighted(examples):
    slides, at = drawn(examples, weights=(2, 1), white=0.8, pool="any")
    assert IMAGE[at].max() < 250 == IMAGE[drawn(examples, pool="any")[1]].max()
    assert (slides == 0).mean() == pytest.approx(2 / 3, abs=0.03)
    with pytest.raises(TrainingError, match="nothing for the pool any"):
        drawn(examples, white=0.01, pool="any")


def test_a_batch_keeps_the_shares_and_a_window_is_labelled_by_its_centre(examples):
    samplers = [{"pool": "target", "angles": [0, 45]}, {"pool": "pale", "share": 3}]
    settings = TrainSettings(batch_size=128, samplers=samplers, **PAPER)
    batches = Batches(examples_of(examples.store, "pixels", settings), 0, False)
    batches.pools = [PoolFiller(examples, (1, 1), 0).fill(one) for one in settings.samplers]
    rgb, targets = batches.at(0)
    share, is_purple = targets[:, 0, 0, 1], rgb[:, 15:17, 15:17, 0].mean((1, 2)) < 170
    assert (rgb.shape, targets.shape) == ((128, 32, 32, 3), (128, 1, 1, 2))
    assert share[:32].mean() > 0.9 > 0.01 > share[32:].mean()
    assert is_purple[share == 1].all()


def test_texture_is_that_of_scikit_images_co_occurrence_matrix():
    grey = np.random.default_rng(0).integers(0, 256, (20, 20), np.uint8)
    matrix = graycomatrix(grey[6:15, 4:14] // 32, [1], [0], 8, normed=True)
    gaps = np.abs(np.subtract.outer(range(8), range(8)))
    expected = [graycoprops(matrix, name).item() for name in ("contrast", "correlation", "ASM")]
    expected.append((matrix[..., 0, 0] / (1 + gaps)).sum())  # MATLAB's homogeneity
    assert co_occurrence_features(grey)[10, 8] == pytest.approx(expected, abs=1e-4)
