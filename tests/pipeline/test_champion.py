"""The trained project's model against champions with a known history."""

from dataclasses import replace

import pytest

from steadyslide.data.tiles.cohort import read_listing
from steadyslide.evaluation.results import ModelResult
from steadyslide.models.bundle import load_bundle
from steadyslide.models.card import Calibration, SeenSlides, short_hashes
from steadyslide.pipeline.champion import Challenge
from steadyslide.pipeline.project import METRICS, Project
from steadyslide.pipeline.scores import read_scores
from steadyslide.tracking.registry import Release
from steadyslide.tracking.verdict import Verdict


@pytest.fixture
def challenge(trained):
    project = Project(trained)
    bundle = load_bundle(project.best)
    folder = project.evaluated(project.shipped(bundle.card.run, bundle.card.seed))
    files = {path.name: path.read_bytes() for path in (trained / "params.yaml", project.metrics)}
    test = project.load(ModelResult, folder / METRICS).test
    return Challenge(
        project, bundle, read_scores(project, folder), test, Release("1", bundle, files)
    )


def verdict(challenge, params=None, **card):
    champion = challenge.champion
    files = champion.files | ({"params.yaml": params} if params else {})
    champion = Release("1", champion.bundle.with_card(**card), files)
    return Verdict("m", replace(challenge, champion=champion).findings())


def hashes(challenge, *names):
    slides = read_listing(challenge.project.tiles)
    return short_hashes(one.sha256 for one in slides if any(name in one.name for name in names))


def test_a_bundle_records_the_slides_that_trained_or_tuned_it_and_no_other(challenge):
    seen = set(challenge.candidate.card.seen_slides.hashes)
    assert seen >= set(hashes(challenge, "_0", "_10"))
    assert seen.isdisjoint(hashes(challenge, "_11", "_12"))


def test_only_patients_whom_the_champion_never_saw_are_compared(challenge):
    some = verdict(challenge, seen_slides=SeenSlides(trained=hashes(challenge, "11_p16"), tuned=[]))
    assert some.passed
    assert "2 of 4 test slides are new to both" in some.markdown()
    assert "(+0.0000)" in some.markdown()
    none = verdict(
        challenge, seen_slides=SeenSlides(trained=hashes(challenge, "11_p16", "12_p16"), tuned=[])
    )
    assert not none.passed
    assert "Add slides of new patients" in none.markdown()
    assert verdict(challenge, seen_slides=None).headline.endswith("the comparison is unchecked")


def test_a_change_of_meaning_needs_another_name(challenge):
    swapped = verdict(challenge, b"labels: {name: stroma, other: [epithelium]}")
    reversed_masks = verdict(
        challenge, calibration=Calibration.model_construct(slope=-1, intercept=0)
    )
    for one in (swapped, reversed_masks):
        assert not one.passed
        assert "give params.yaml another name" in one.markdown()
    assert verdict(challenge, b"labels: {name: Epithel, target: [epithelium]}").passed
