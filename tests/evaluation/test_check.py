"""`check` on scenes whose overlap is known from their geometry."""

import csv
import json

import cv2
import numpy as np
import pytest

import steadyslide
from steadyslide.evaluation.results import Agreement
from steadyslide.evaluation.verdicts import by_rescans
from steadyslide.io.manifests.draft import write_manifest
from steadyslide.models.card import PostProcessing
from steadyslide.settings.checking import Bounds
from tests import commands
from tests.browser import DESKTOP, NARROW, check_page
from tests.data.alignment.made import similarity, transformed, write_png
from tests.models import PINK, PURPLE, purple_finder

SIZE = (480, 400)
DISCS = [(120, 120), (340, 130), (130, 280), (350, 290)]
ROW = dict.fromkeys(["slide", "annotation", "patient", "section", "domain"], "") | {"mpp": 1}


def glass(seed, discs):
    """Return discs of 40 px radius on tissue whose texture tells it from any other, and a mask."""
    mask = np.zeros(SIZE[::-1], np.uint8)
    for centre in discs:
        cv2.circle(mask, centre, 40, 1, -1)
    noise = np.random.default_rng(seed).normal(size=SIZE[::-1])
    grain = sum(cv2.GaussianBlur(noise, (0, 0), sigma) * sigma for sigma in (1, 2, 4))[..., None]
    rgb = np.where(mask[..., None], PURPLE, PINK) + grain * (6, 40, 20)
    return rgb.clip(0, 255).astype(np.uint8), mask


def rescanned(rgb):
    return transformed(rgb, similarity(92, 1, True, (245, 196), SIZE[::-1]), SIZE[::-1])


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    scans = {
        ("a", "old"): glass(0, DISCS)[0],
        ("a", "same"): rescanned(glass(0, DISCS)[0]),
        ("a", "<b>other</b>"): rescanned(glass(0, DISCS[:2])[0]),
        ("b", "old"): glass(1, DISCS[:2])[0],
        ("b", "<b>other</b>"): rescanned(glass(1, DISCS)[0]),
        ("c", "lone"): glass(2, DISCS)[0],
    }
    rows = []
    for number, ((patient, domain), rgb) in enumerate(scans.items()):
        write_png(folder / f"{number}.png", rgb)
        rows.append({"slide": f"{number}.png", "patient": patient, "section": 1, "domain": domain})
    for domain, discs in ("right", DISCS), ("half", DISCS[:1]):
        write_png(folder / f"{domain}.png", glass(3, discs)[0])
        write_png(folder / f"{domain}_mask.png", glass(3, DISCS)[1] * 255)
        paths = {"slide": f"{domain}.png", "annotation": f"{domain}_mask.png"}
        rows.append(paths | {"patient": domain, "domain": domain})
    write_manifest(folder / "manifest.csv", [ROW | row for row in rows])
    purple_finder(post_processing=PostProcessing(objects=True)).save(folder / "purple")
    purple_finder(name="blind", threshold=0.99999).save(folder / "blind")
    (folder / "mine.yaml").write_text("bounds: {score: 0.95}")
    return folder


@pytest.fixture(scope="module")
def checked(cohort):
    models = "--model", "purple", "--model", "blind"
    commands.steadyslide(
        "check", "manifest.csv", *models, "--settings", "mine.yaml", "--out", "out", cwd=cohort
    )
    result = json.loads((cohort / "out" / "check.json").read_bytes())
    return {model["name"]: model["domains"] for model in result["models"]}


def test_a_turned_and_mirrored_rescan_holds(checked):
    same = checked["purple"]["same"]
    assert (same["verdict"], same["scores"]) == ("holds", None)
    assert same["agreement"]["dice"] > 0.97
    assert (same["agreement"]["count"], same["agreement"]["count_change"]) == (4, 0)
    assert same["agreement"]["area_mm2"] == pytest.approx(4 * np.pi * 0.04**2, rel=0.03)


def test_a_loss_in_one_section_and_a_gain_in_another_do_not_cancel(checked):
    other = checked["purple"]["<b>other</b>"]
    assert other["verdict"] == "fails"
    # Four discs become two, and two become four: four of six are shared, and four change.
    found = [other["agreement"][key] for key in ("dice", "area_change", "count_change")]
    assert found == pytest.approx([2 / 3, 2 / 3, 2 / 3], abs=0.02)


def test_labels_are_held_against_the_expected_score(checked):
    right, half = (checked["purple"][name] for name in ("right", "half"))
    assert (right["verdict"], half["verdict"], half["agreement"]) == ("holds", "fails", None)
    assert half["scores"]["f1"] == pytest.approx(2 / 5, abs=0.02)


def test_nothing_holds_without_evidence_or_without_a_finding(checked):
    assert checked["purple"]["lone"]["verdict"] == checked["purple"]["old"]["verdict"] == "unknown"
    assert "holds" not in {domain["verdict"] for domain in checked["blind"].values()}


def test_the_page_opens_with_the_verdict_and_the_table_has_every_slide(checked, cohort):
    text = check_page(cohort / "out" / "index.html", DESKTOP)
    assert "Don't rely on “purple” for slides from <b>other</b>, half." in text[:120]
    assert text.index("The worst slides") < text.index("What to do next")
    check_page(cohort / "out" / "index.html", NARROW)
    with (cohort / "out" / "slides.csv").open(encoding="utf-8-sig") as table:
        assert len(list(csv.DictReader(table))) == 2 * 8


def test_the_reference_can_be_chosen(cohort, tmp_path):
    given = {"model": cohort / "purple", "out": tmp_path}
    (model,) = steadyslide.check(cohort / "manifest.csv", reference="SAME", **given).models
    assert model.domains["old"].agreement.references == ["same"]
    assert model.domains["same"].agreement is None
    with pytest.raises(steadyslide.SteadyslideError, match="No slide is of the domain sane"):
        steadyslide.check(cohort / "manifest.csv", reference="sane", **given)


def test_other_glass_under_one_section_is_named_and_the_rest_is_checked(cohort, tmp_path):
    rows = [
        ROW | {"slide": cohort / f"{number}.png", "patient": "a", "section": 1, "domain": domain}
        for number, domain in [(0, "old"), (1, "same"), (5, "wrong")]
    ]
    write_manifest(tmp_path / "a.csv", rows)
    result = steadyslide.check(tmp_path / "a.csv", model=cohort / "purple", out=tmp_path / "out")
    (error,) = result.errors
    assert "5.png" in error
    assert "must show the same glass" in error
    domains = result.models[0].domains
    assert (domains["same"].verdict, domains["wrong"].agreement) == ("holds", None)


def test_a_page_of_the_users_is_not_overwritten(cohort, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(steadyslide.SteadyslideError, match="Choose another --out"):
        steadyslide.check(cohort / "manifest.csv", model=cohort / "purple", out=tmp_path)
    assert (tmp_path / "index.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("dice", "area", "count", "word"),
    [
        (0.95, 0.05, None, "holds"),
        (0.949, 0, None, "doubtful"),
        (1, 0.051, None, "doubtful"),
        (1, 0, 0.051, "doubtful"),
        (0.8, 0.25, 0.25, "doubtful"),
        (0.799, 0, None, "fails"),
        (1, 0, 0.251, "fails"),
        (0, None, None, "fails"),
        (None, None, None, "unknown"),
    ],
)
def test_the_bounds_of_a_verdict(dice, area, count, word):
    fields = dict.fromkeys(Agreement.model_fields) | {"references": ["old"], "sections": 1}
    found = Agreement(**fields | {"dice": dice, "area_change": area, "count_change": count})
    assert by_rescans(found, Bounds()).word == word


def test_the_released_model_fails_on_a_real_change_of_scanner(shared, tmp_path):
    """The figures of an earlier trial, which aligned by phase correlation alone."""
    with (shared / "data/rescans/manifest.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if "mitos" in row["domain"]]
    rows = [row | {"slide": shared / "data/rescans" / row["slide"]} for row in rows]
    write_manifest(tmp_path / "a.csv", rows)
    model = shared / "released/7116509/epithelium"
    result = steadyslide.check(tmp_path / "a.csv", model=model, out=tmp_path / "out")
    found = result.models[0].domains["mitos-hamamatsu"]
    assert found.verdict == "fails"
    assert (found.agreement.dice, found.agreement.area_change) == pytest.approx((0.826, 0.4), 0.03)
