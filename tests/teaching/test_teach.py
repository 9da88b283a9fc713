"""`teach` on a ring whose area is known, and what its bundle says until it is checked."""

import json
import math

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image

import steadyslide
from steadyslide.models.bundle import load_bundle
from tests import commands
from tests.models import BROWN, scene

RING_MM2 = math.pi * (0.12**2 - 0.06**2)
UNVALIDATED = "The model is unvalidated"


def feature(geometry, name, **properties):
    classification = {"classification": {"name": name}} if name else {}
    geometry = shapely.geometry.mapping(geometry)
    return {"type": "Feature", "geometry": geometry, "properties": classification | properties}


def dab(x, y, name, **properties):
    return feature(shapely.Point(x, y).buffer(12), name, **properties)


RING = [dab(390, 240, "Ring"), dab(300, 150, "ring")]
REST = [dab(100, 100, "Stroma"), dab(300, 240, "Stroma"), dab(450, 330, "Stroma")]


def drawn(folder, name, features, seed=0):
    Image.fromarray(scene(504, 420, seed)[0]).save(folder / f"{name}.png")
    (folder / f"{name}.geojson").write_text(json.dumps(features))
    return folder / f"{name}.png"


def teach(inputs, **options):
    defaults = {"out": "model", "target": "Ring", "encoder": "builtin", "mpp": 1}
    return steadyslide.teach(inputs, **defaults | options)


def segment(slide):
    (outcome,) = steadyslide.segment(slide, model="model", out="results", mpp=1)
    return outcome.summary


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    teach(drawn(folder, "a", RING + REST), out=folder / "model")
    return load_bundle(folder / "model")


def test_with_no_download_the_command_uses_the_built_in_features_and_says_so(tmp_path, taught):
    drawn(tmp_path, "a", RING + REST)
    Image.fromarray(scene()[0]).save("bare.png")
    arguments = "teach", ".", "--target", "Ring", "--mpp", 1, "--out", "model"
    offline = {"HF_HUB_OFFLINE": 1, "HF_HUB_CACHE": tmp_path / ".empty"}
    printed = commands.steadyslide(*arguments, env=offline)
    for part in "Using the built-in features", "annotation: bare.png", "1 slide on", UNVALIDATED:
        assert part in printed
    assert load_bundle(tmp_path / "model").card.encoder == "builtin"


def test_it_finds_the_ring_on_another_slide_and_its_results_say_unvalidated(tmp_path, taught):
    taught.save(tmp_path / "model")
    summary = segment(slide := drawn(tmp_path, "b", [], seed=1))
    assert summary["target_area_mm2"] == pytest.approx(RING_MM2, rel=0.1)
    assert summary["model"]["unvalidated"] is True
    assert UNVALIDATED in (tmp_path / "results/index.html").read_text("utf-8")
    (tmp_path / "pink.yaml").write_text("stains: {max_eosin_share: 1}")
    options = {"marker": "cd3", "epithelium": "model", "settings": "pink.yaml", "mpp": 1}
    steadyslide.measure(slide, out="measured", **options)
    assert UNVALIDATED in (tmp_path / "measured/index.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("seed", "features", "checked", "warning"),
    [
        (1, RING + REST, {"lab": "holds"}, None),
        (1, [dab(100, 100, "Ring"), dab(390, 240, "Stroma")], {"lab": "fails"}, "failed `check`"),
        (0, RING + REST, {}, UNVALIDATED),
        (1, RING, {}, UNVALIDATED),
    ],
    ids=["another slide", "a failure", "the slide that it learnt from", "one class"],
)
def test_only_a_score_on_other_slides_validates_it(
    tmp_path, taught, seed, features, checked, warning
):
    taught.save(tmp_path / "model")
    segment(slide := drawn(tmp_path, "b", features, seed))
    (tmp_path / "rows.csv").write_text("slide,annotation,domain,mpp\nb.png,b.geojson,lab,1\n")
    (tmp_path / "bounds.yaml").write_text("bounds: {score: 0.9}")
    steadyslide.check("rows.csv", model="model", out="checked", settings="bounds.yaml")
    after = load_bundle(tmp_path / "model")
    assert (after.card.checked, after.digest) == (checked, taught.digest)
    said = segment(slide)["model"].get("warning")  # the earlier result is renewed
    assert warning in said if warning else said is None


def test_order_detections_and_reviewed_regions_change_nothing(tmp_path, taught, caplog):
    region = feature(shapely.box(40, 40, 460, 380), "Region*")
    detection = dab(100, 300, "Ring", objectType="detection")
    card = teach(drawn(tmp_path, "a", [region, *(RING + REST)[::-1], detection]))
    assert card.onnx_sha256 == taught.card.onnx_sha256
    assert "a program detected it" in caplog.text


def test_a_masks_stray_pixels_do_not_outvote_its_regions(tmp_path, caplog):
    image, ring = scene(504, 420)
    mask = np.where(ring, 2, 1).astype(np.uint8)
    mask[5::10, 5::10] = 3 - mask[5::10, 5::10]
    Image.fromarray(image).save("a.png")
    Image.fromarray(mask).save("a_mask.png")
    teach("a.png", target="2")
    assert segment("a.png")["target_area_mm2"] == pytest.approx(RING_MM2, rel=0.1)
    assert "shapes of 2, it learns from 1: the rest are specks" in caplog.text


def test_with_no_target_each_class_is_one_and_lines_and_points_count(tmp_path):
    strokes = [
        feature(shapely.LineString([(390, 220), (390, 260)]), "ring"),
        feature(shapely.LineString([(55, 60), (135, 60), (95, 130)]), "brown"),
        feature(shapely.MultiPoint([(300, 240), (100, 300), (440, 90), (190, 90)]), "Other"),
        feature(shapely.LineString([(200, 40), (464, 40), (464, 380), (40, 380)]), "background"),
    ]
    image = np.array(Image.open(slide := drawn(tmp_path, "a", strokes)))
    image[32:152, 32:152] = BROWN
    Image.fromarray(image).save(slide)
    assert teach(slide, target=None).classes == ["other", "brown", "ring"]
    summary = segment(slide)
    mask, scale = tifffile.imread("results/a/mask.tif"), 4
    # No stroke is at these places: pink tissue, the brown square, the ring's far side.
    assert [mask[y // scale, x // scale] for x, y in [(120, 250), (60, 120), (210, 240)]] == [
        0,
        1,
        2,
    ]
    assert summary["classes"]["ring"]["area_mm2"] == pytest.approx(RING_MM2, rel=0.1)


def test_a_masks_values_are_classes_and_its_background_is_unlabelled(tmp_path):
    image, _ = scene(504, 420)
    mask = np.zeros(image.shape[:2], np.uint8)
    mask[230:250, 380:400] = mask[140:160, 290:310] = 2
    mask[90:110, 90:110] = mask[230:250, 290:310] = mask[320:340, 440:460] = 1
    Image.fromarray(image).save("a.png")
    Image.fromarray(mask).save("a_mask.png")
    teach("a.png", target="2")
    assert segment("a.png")["target_area_mm2"] == pytest.approx(RING_MM2, rel=0.1)


@pytest.mark.parametrize(
    ("features", "options", "message"),
    [
        (RING, {}, "Only Ring is drawn"),
        (RING + REST, {"target": "tumour"}, "No shape is of the class tumour.*Ring, Stroma"),
        ([*RING, dab(100, 100, None)], {"target": None}, "a.geojson has shapes without a class"),
        ([dab(9000, 9000, "Ring"), dab(9000, 900, "Stroma")], {}, "a.geojson.*outside"),
        (RING + REST, {"mpp": None}, "a.png.*--mpp"),
        (RING + REST, {"model_mpp": 0}, "--model-mpp is 0"),
        (RING + REST, {"encoder": "nowhere"}, "nowhere is no encoder"),
        (None, {}, "No annotation was found for .*a.png"),
    ],
)
def test_what_cannot_be_learnt_is_refused_and_nothing_is_written(
    tmp_path, features, options, message
):
    slide = drawn(tmp_path, "a", features)
    if features is None:
        slide.with_suffix(".geojson").unlink()
    with pytest.raises(steadyslide.SteadyslideError, match=message):
        teach(slide, **options)
    assert not (tmp_path / "model").exists()


def test_a_model_is_never_overwritten(tmp_path, taught):
    taught.save(tmp_path / "model")
    with pytest.raises(steadyslide.SteadyslideError, match="holds a model already"):
        teach(drawn(tmp_path, "a", RING + REST, seed=1))
    assert load_bundle(tmp_path / "model").digest == taught.digest
