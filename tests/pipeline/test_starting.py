"""`train.start_from`."""

import numpy as np
import pytest

from steadyslide.core.errors import TrainingError
from steadyslide.data.tiles.cohort import read_listing
from steadyslide.models.bundle import load_bundle
from steadyslide.models.card import SeenSlides, short_hashes
from steadyslide.pipeline.stages.split import split
from steadyslide.pipeline.stages.tile import tile
from steadyslide.pipeline.stages.train import train
from steadyslide.pipeline.stages.validate import validate
from steadyslide.pipeline.starting import start_model
from steadyslide.settings.training import TrainSettings
from steadyslide.tracking.store import connect
from steadyslide.training.restoring import restore
from tests.cohorts import project_of, write_images
from tests.models import purple_finder, scene
from tests.training.test_networks import built

SPLITS = ["train"] * 4 + ["val"] * 2 + ["test"] * 2
SMALL = {"network": "five-conv", "width": 4, "epochs": 2, "steps_per_epoch": 10}


def prepared(root, **settings):
    rows = [row | {"split": to} for row, to in zip(write_images(root, 8), SPLITS, strict=True)]
    project = project_of(root, rows, train=SMALL | settings)
    for stage in split, tile:
        stage(project)
    return project


def test_an_adapted_model_begins_where_the_other_ended_and_inherits_its_slides(tmp_path):
    first = prepared(tmp_path)
    validate(first)
    train(first, "plain")
    folder = first.trained(first.replicates("plain")[0])
    before = load_bundle(folder)
    seen = before.card.seen_slides
    before.with_card(seen_slides=SeenSlides(trained=["elsewhere"], tuned=[])).save(tmp_path / "old")
    second = prepared(tmp_path, start_from="old", learning_rate=1e-7, seeds=[0])
    assert "epoch 1 is best" in train(second, "plain")
    after, images = load_bundle(folder), scene()[0][None, 150:182, 200:232]
    assert after.logits(images) == pytest.approx(before.logits(images), abs=1e-3)
    assert after.card.seen_slides.trained == sorted([*seen.trained, "elsewhere"])
    assert second.read(folder / "training.json")["history"][-1]["steps"] == 4


@pytest.mark.parametrize(
    ("card", "seen", "message"),
    [
        ({"mpp": 0.5}, {}, "its mpp is 0.5, and this project's is 1.0"),
        ({"classes": ["other", "stroma"]}, {}, "its classes"),
        ({"encoder": "builtin"}, {}, "it is a head on frozen features"),
        ({}, {"trained": "4.png"}, "patients 4.png, whom val would score it on"),
        ({}, {"tuned": "7.png"}, "patients 7.png, whom test would score it on"),
    ],
)
def test_a_model_of_something_else_or_one_that_saw_held_out_slides_is_refused(
    tmp_path, card, seen, message
):
    project = prepared(tmp_path, start_from="old")
    hashes = {slide.name: short_hashes(slide.hashes) for slide in read_listing(project.tiles)}
    record = SeenSlides(**{key: hashes.get(seen.get(key), []) for key in ("trained", "tuned")})
    purple_finder("tiles", seen_slides=record, **card).save(tmp_path / "old")
    with pytest.raises(TrainingError, match=message):
        start_model(project, None, project.params.train, 0)


def test_no_champion_is_no_start(tmp_path):
    project = prepared(tmp_path, start_from="champion")
    with pytest.raises(TrainingError, match="Register a model first"):
        start_model(project, connect(tmp_path), project.params.train, 0)


def test_a_run_with_another_network_starts_afresh():
    settings = TrainSettings(start_from="champion")
    assert settings.varied({"network": "alexnet"}).start_from is None
    assert settings.varied({"network": "compact", "epochs": 3}).start_from == "champion"


def test_a_released_bundle_is_restored_and_another_network_is_refused(shared):
    bundle, image = (
        load_bundle(shared / "released/7116509/epithelium"),
        scene()[0][None, 96:224, :256],
    )
    restore(network := built(size=128)[0], bundle)
    raw = bundle.raw_logits(image)
    assert np.asarray(network(np.float32(image))) == pytest.approx(raw, abs=1e-3)
    for other in {"width": 8}, {"local_norm": False}, {"coarsest": 8}:
        with pytest.raises(TrainingError, match="not the network that params"):
            restore(built(size=128, **other)[0], bundle)
