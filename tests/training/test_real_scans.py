import numpy as np
import pytest

from steadyslide.data.patches.batches import Batches
from steadyslide.data.patches.real_scans import RealScans, transfer_colours
from steadyslide.data.tiles.pairs import FIELDS, cut_pair
from steadyslide.io.manifests.entry import Entry
from steadyslide.settings.data import TileSettings
from steadyslide.settings.training import RunSettings, TrainSettings
from steadyslide.training.distortions import Distorter
from steadyslide.training.feeding import Feed
from tests.data.alignment.made import similarity, tissue, transformed, write_png
from tests.tasks import TASKS, layout_of

SETTINGS = TrainSettings(batch_size=8, recoloured_share=0.5)


@pytest.fixture(scope="module")
def fields(tmp_path_factory):
    """The rescan is turned, mirrored and twice as fine, and has half of the reference's red."""
    folder, rgb = tmp_path_factory.mktemp("pair"), tissue()
    rescan = transformed(rgb, similarity(30, 2, True, (240, 200), (1000, 1000)), (1000, 1000))
    reference = Entry(write_png(folder / "a.png", rgb), "a", mpp=1.0)
    rescan = Entry(write_png(folder / "b.png", rescan // np.uint8([2, 1, 1])), "b", mpp=0.5)
    cut_pair(reference, rescan, TileSettings(size=32), folder / "shard")
    return folder / "shard" / FIELDS


def fed(store, sections, **run):
    layout = layout_of("pixels", 32, SETTINGS)
    examples, run = TASKS["pixels"].examples(store, layout, SETTINGS), RunSettings(**run)
    batches, scans = Batches(examples, 0, False), RealScans(examples, sections)
    return Feed(batches, scans, Distorter(run, 1, 32), SETTINGS, 0, range(10))[3]


def test_pairs_join_a_stability_batch_aligned_and_without_labels(store_of, fields):
    inputs, targets = fed(store_of("pixels"), [[fields]], alpha=1, distortion="stain")
    assert inputs["is_pair"].tolist() == [0] * 8 + [1] * 2
    assert {len(values) for values in inputs.values()} == {10}
    assert (targets[:8].any(), targets[8:].any()) == (True, False)
    first, second = (np.float32(inputs[key][8:]) for key in ("rgb", "real"))
    assert np.abs(first - second)[..., 1].mean() < 2 < first[..., 1].std()
    assert np.abs(np.log2(first / second))[..., 0].mean() == pytest.approx(1, abs=0.05)


def test_augmentation_gets_the_same_colours_but_no_pairs_and_a_plain_run_neither(store_of, fields):
    store = store_of("pixels")
    inputs, _ = fed(store, [[fields]], supervise="both", distortion="stain")
    changed = (inputs["rgb"] != inputs["real"]).any((1, 2, 3))
    assert (len(changed), "is_pair" in inputs) == (8, False)
    assert 0 < changed.sum() < 8
    assert np.array_equal(changed, inputs["is_real"])
    assert fed(store, [[fields]])[0].keys() == {"rgb", "alpha"}
    assert "real" not in fed(store, [], alpha=1, distortion="stain")[0]


def test_colours_are_transferred_and_the_picture_stays():
    def mixed(seed, mean, stains):  # three stains, so that any covariance can be reached
        logs = mean + np.random.default_rng(seed).normal(size=(200, 200, 3)) @ np.array(stains)
        return (np.exp(logs) - 12).round().clip(0, 255).astype(np.uint8)

    ours = mixed(0, (5, 4.6, 4.9), [(0.1, 0.15, 0.05), (0, 0.05, 0.02), (0.02, 0, 0.05)])
    like = mixed(1, (4.8, 4.7, 4.2), [(0.12, 0.2, 0.2), (0.05, 0, 0), (0, 0.02, 0.1)])
    moved = transfer_colours(ours, like)
    found, wanted = (np.log(one.reshape(-1, 3) + 12.0) for one in (moved, like))
    assert found.mean(0) == pytest.approx(wanted.mean(0), abs=0.01)
    assert np.cov(found.T) == pytest.approx(np.cov(wanted.T), abs=0.002)
    # The picture stays: each pixel's logarithms are one affine function of those that it had.
    before = np.c_[np.log(ours.reshape(-1, 3) + 12.0), np.ones(len(found))]
    assert (np.linalg.lstsq(before, found)[1] / len(found) < 0.01 * found.var(0)).all()
    assert np.abs(transfer_colours(ours, ours) - np.int16(ours)).max() <= 1
