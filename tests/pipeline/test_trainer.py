import h5py
import numpy as np

from steadyslide.data.tiles.cohort import read_listing
from steadyslide.data.tiles.shards import PIXELS
from steadyslide.pipeline.stages.split import split
from steadyslide.pipeline.stages.tile import tile
from steadyslide.pipeline.stages.train import train
from steadyslide.pipeline.stages.validate import validate
from tests.cohorts import project_of, write_images
from tests.projects import read


def test_the_weights_owe_nothing_to_validation_tiles_and_test_tiles_are_never_read(tmp_path):
    # Each patient has an unlabelled slide too, which a stability run learns from.
    rows = [row | {"patient": f"p{n % 12}"} for n, row in enumerate(write_images(tmp_path, 24))]
    project = project_of(
        tmp_path,
        rows[:12] + [row | {"label": ""} for row in rows[12:]],
        folds=2,
        split={"only_fold": 1},
        train={"width": 4, "epochs": 1, "steps_per_epoch": 6, "batch_size": 8, "patch": 32},
        runs={"stability": {"alpha": 1, "distortion": "stain"}},
    )
    for stage in (split, tile, validate):
        stage(project)
    folder = project.trained(*project.replicates("stability"))

    def pixel_files(name):
        listing = read_listing(project.tiles)
        return [project.tiles / one.shard / PIXELS for one in listing if one.splits[1] == name]

    def trained():
        train(project, "stability")
        with h5py.File(folder / "network.weights.h5") as file:
            names = []
            file.visit(names.append)
            arrays = [np.ravel(file[n]) for n in names if isinstance(file[n], h5py.Dataset)]
        return np.concatenate(arrays), read(folder / "training.json")["history"][0]["val_bce"]

    assert [len(pixel_files(name)) for name in ("train", "val", "test")] == [8, 4, 12]
    for path in pixel_files("test"):
        path.unlink()
    weights, val_bce = trained()
    for path in pixel_files("val"):
        (255 - np.fromfile(path, np.uint8)).tofile(path)
    other_weights, other_val_bce = trained()
    assert other_val_bce != val_bce
    np.testing.assert_array_equal(other_weights, weights)
