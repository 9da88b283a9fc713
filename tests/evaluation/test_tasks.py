import json

import numpy as np
import pytest
from PIL import Image

from steadyslide.evaluation.evaluating import Evaluator
from steadyslide.evaluation.results import domain_results
from steadyslide.io.manifests.entry import Entry
from steadyslide.models.card import PostProcessing
from steadyslide.settings.params import Params
from tests.io.annotations.files import feature, geojson, square
from tests.models import BROWN, GLASS, PURPLE, THREE, dotted, purple_finder

CENTRES = [(40 + 60 * n, 50 + 37 * n) for n in range(10)]


def scored(bundle, entries, labels, stress=(), **evaluate):
    fields = {"name": "a", "task": bundle.card.task, "runs": {"a": {}}, "tile": {"size": 32}}
    evaluate["stress"] = list(stress)
    params = Params.model_validate(fields | {"labels": labels, "evaluate": evaluate})
    scores = Evaluator(entries, params).score(bundle, "test", stressed=True)
    return {name: result.model_dump() for name, result in domain_results(scores).items()}


def entry(path, image, annotation=None, label=None):
    Image.fromarray(image).save(path)
    return Entry(path, path.name, annotation, label, path.name, "d", "test", 1.0)


def in_small_blocks(bundle):
    return bundle.with_card(window=bundle.card.window.model_copy(update={"block": 96}))


def test_points_are_matched_within_the_radius_and_one_to_one(tmp_path):
    (x, y), off = CENTRES[6], [(x + 9, y) for x, y in CENTRES[7:9]]
    shapes = {"cell": [*CENTRES[:6], (x + 3, y), (x - 3, y), *off], "doubt": CENTRES[9:]}
    features = [
        {
            "geometry": {"type": "MultiPoint", "coordinates": xy},
            "properties": {"classification": name},
        }
        for name, xy in shapes.items()
    ]
    (tmp_path / "a.json").write_text(json.dumps(features))
    entries = [entry(tmp_path / "a.png", dotted(CENTRES)[0], tmp_path / "a.json")]
    bundle = purple_finder("points", post_processing=PostProcessing(smooth_um=4, clear_um=12))
    labels = {"name": "cell", "unlabelled": ["doubt"]}
    for match_um, counts in ((6, [[0, 2], [3, 7]]), (12, [[0, 0], [1, 9]])):
        found = scored(in_small_blocks(bundle), entries, labels, match_um=match_um)["d"]
        assert found["counts"] == counts
    assert (found["f1"], found["auc"]) == (pytest.approx(18 / 19), None)


def test_objects_are_scored_whole_across_blocks_and_two_merged_ones_are_missed(tmp_path):
    image, numbers = dotted([*CENTRES, (300, 50), (322, 50)], radius=14)
    Image.fromarray(numbers).save(tmp_path / "mask.png")
    entries = [entry(tmp_path / "a.png", image, tmp_path / "mask.png")]
    for split_um, f1, count in ((0, 20 / 23, 11 / 12), (28, 1, 1)):
        bundle = purple_finder(
            blur=1, post_processing=PostProcessing(objects=True, split_um=split_um)
        )
        found = scored(in_small_blocks(bundle), entries, {"target": ["*"]})["d"]
        assert (found["object_f1"], found["count_ratio"]) == pytest.approx((f1, count), abs=1e-6)
        assert found["area_ratio"] == pytest.approx(1, abs=0.05)


def test_images_are_scored_by_their_vote_and_close_ones_are_flagged(tmp_path):
    entries = []
    for purple_columns, label in ((10, "purple"), (1, "brown"), (8, "brown"), (6, "brown")):
        image = np.full((64, 320, 3), BROWN, np.uint8)
        image[:, : 32 * purple_columns] = PURPLE
        entries.append(entry(tmp_path / f"{purple_columns}.png", image, label=label))
    vote = PostProcessing(vote="count", close_vote=0.3)
    bundle = purple_finder("tiles", classes=THREE, post_processing=vote)
    found = scored(bundle, entries, {"classes": {"purple": [], "brown": []}})["d"]
    assert found["counts"] == [[0, 0, 0], [0, 1, 0], [0, 2, 1]]
    assert (found["accuracy"], found["balanced_accuracy"]) == pytest.approx((1 / 2, 2 / 3))
    assert (found["auc"], found["close_votes"], found["errors_flagged"]) == (1, 1 / 4, 1 / 2)


def test_only_the_outlined_tiles_of_a_labelled_image_vote(tmp_path):
    image = np.full((64, 320, 3), BROWN, np.uint8)
    image[:, :64] = PURPLE
    (tmp_path / "a.json").write_text(geojson(feature(square(0, 0, 64))))
    entries = [entry(tmp_path / "a.png", image, tmp_path / "a.json", "purple")]
    bundle = purple_finder("tiles", classes=THREE, post_processing=PostProcessing(vote="count"))
    found = scored(bundle, entries, {"classes": {"purple": [], "brown": []}})["d"]
    assert found["counts"] == [[0, 0, 0], [0, 1, 0], [0, 0, 0]]


def test_sparse_points_are_hit_from_beside_their_disc_and_only_examples_count(tmp_path):
    near = [(x + 5, y) for x, y in CENTRES[:3]]
    marks = [
        feature([*near, (600, 50)], kind="MultiPoint", name="cell"),
        feature(CENTRES[3], kind="Point", name="other"),
    ]
    (tmp_path / "a.json").write_text(geojson(*marks))
    entries = [entry(tmp_path / "a.png", dotted(CENTRES)[0], tmp_path / "a.json")]
    bundle = purple_finder("points", post_processing=PostProcessing(smooth_um=4, clear_um=12))
    found = scored(bundle, entries, {"name": "cell", "sparse": True}, match_um=8)["d"]
    assert found["counts"] == [[0, 1], [1, 3]]


def test_a_sparse_object_is_not_matched_by_a_blot_that_covers_it(tmp_path):
    image = dotted([])[0]
    image[20:40, 20:40] = image[20:40, 100:120] = image[100:300, 100:300] = PURPLE
    examples = [feature(square(*at, 20), name="epithelium") for at in ((20, 20), (200, 200))]
    (tmp_path / "a.json").write_text(geojson(*examples))
    entries = [entry(tmp_path / "a.png", image, tmp_path / "a.json")]
    bundle = purple_finder(blur=1, post_processing=PostProcessing(objects=True))
    found = scored(bundle, entries, {"sparse": True})["d"]
    assert (found["object_f1"], found["count_ratio"]) == pytest.approx((2 / 3, 1 / 2), abs=1e-6)


def test_an_image_of_one_tile_is_scored_though_it_is_glass_or_a_scanner_shrinks_it(tmp_path):
    entries = [
        entry(tmp_path / f"{name}.png", np.full((32, 32, 3), colour, np.uint8), label="idc")
        for name, colour in (("tissue", (60, 20, 120)), ("glass", GLASS))
    ]
    test = scored(purple_finder("tiles"), entries, {"name": "idc"}, ["scanner"])
    assert [domain["counts"] for domain in test.values()] == [[[0, 0], [1, 1]]] * 4
