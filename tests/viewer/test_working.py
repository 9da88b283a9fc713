"""Strokes, and the model that follows them."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from huggingface_hub.constants import HF_HUB_CACHE

import steadyslide
from steadyslide.io.slides.slide import open_slide
from steadyslide.models.bundle import load_bundle
from steadyslide.models.encoders.filters import BUILT_IN
from steadyslide.models.encoders.loading import DEFAULT, choose_encoder
from steadyslide.viewer.drawings import Draw, edit_drawing, load_drawing, with_drawings
from tests.io.annotations.files import feature, geojson, square
from tests.io.slides.made import write_svs
from tests.models import scene
from tests.viewer.serving import Refused, stroke, viewing


@pytest.fixture
def slide(tmp_path):
    (tmp_path / "slides").mkdir()
    return write_svs(tmp_path / "slides" / "a.svs", scene()[0], mpp=1, compression="zlib")


def names_in(path):
    features = json.loads(path.read_bytes())["features"]
    return [one["properties"]["classification"]["name"] for one in features]


def draw(path, name):
    with open_slide(path) as slide:
        return edit_drawing(slide, Draw(action="draw", stroke=stroke(name, (50, 50))))


def test_two_viewers_at_once_lose_no_stroke_and_edits_may_be_repeated(tmp_path, slide):
    file = slide.with_name("a.svs.strokes.geojson")
    with viewing(tmp_path, slide) as one, viewing(tmp_path, slide) as other:
        with ThreadPoolExecutor(4) as pool:
            dabs = [((one, other)[n % 2], (20 + 25 * n, 50)) for n in range(20)]
            list(pool.map(lambda dab: dab[0].draw("a.svs", "a", dab[1]), dabs))
        assert names_in(file) == ["a"] * 20

        def edit(**change):
            for viewer in one, other:
                viewer.post(f"slides/{viewer.ids['a.svs']}/strokes", edit=change)
            return names_in(file)[20:]

        last = stroke("b", (99, 99))
        assert edit(action="draw", stroke=last) == ["b"]
        assert edit(action="undo", id=last["id"]) == []
        assert edit(action="rename", old="b", new=" c  d") == []
        assert edit(action="redo", id=last["id"]) == ["c d"]
        for bad in {"points": []}, {"radius": -1}, {"name": " "}, {"points": [(np.nan, 0)]}:
            with pytest.raises(Refused, match="400"):
                edit(action="draw", stroke=stroke("b", (9, 9)) | bad)
        assert len(names_in(file)) == 21


def test_a_file_that_somebody_else_wrote_or_changed_is_never_overwritten(slide):
    first, second, third = (slide.with_name(f"a.svs.strokes{n}.geojson") for n in ("", "-2", "-3"))
    first.write_text(theirs := geojson(feature(square(0, 0, 9), name="theirs")))
    assert draw(slide, "mine")[::2] == (second, [first])
    second.write_text(edited := second.read_text().replace("mine", "edited", 1))
    assert draw(slide, "later")[::2] == (third, [first, second])
    assert (first.read_text(), second.read_text(), names_in(third)) == (theirs, edited, ["later"])


def test_strokes_on_a_read_only_slide_go_to_the_home_folder(tmp_path, slide, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    beside = draw(slide, "before").path
    with monkeypatch.context() as patched:  # root may write anywhere
        patched.setattr(os, "access", lambda path, mode: path != slide.parent)
        spare = draw(slide, "after").path
    assert (spare.parent.name, names_in(beside)) == ("steadyslide-strokes", ["before"])
    beside.unlink()
    assert with_drawings([slide, slide.with_name("b.svs")]) == {slide}
    assert draw(slide, "last").path == spare
    with open_slide(slide) as opened:
        assert [one.name for one in load_drawing(opened).strokes] == ["before", "after", "last"]


@pytest.mark.parametrize("encoder", [False, True])
def test_segment_with_the_saved_model_gives_what_was_on_screen(tmp_path, slide, encoder):
    if encoder and not choose_encoder():
        pytest.skip("needs the default encoder")
    cache = {"HF_HUB_CACHE": HF_HUB_CACHE} if encoder else {}
    features = {"mpp": 1, "encoder": encoder}
    lesson = {"targets": [{"name": "Ring", "colour": "#00c88c"}], "features": features}

    def mask(viewer, model):
        return viewer.whole("a.svs", f"sources/{model}/layers/mask", (640, 480))

    with viewing(tmp_path, "slides", **cache) as viewer:
        assert viewer.get("encoder") == {"name": DEFAULT.name, "is_at_hand": encoder}
        viewer.draw("a.svs", "Ring", (210, 240), (230, 180))
        with pytest.raises(Refused, match="422"):
            viewer.post("learn", lesson=lesson)
        viewer.draw("a.svs", "Other", (80, 80), (500, 80), (500, 400))
        viewer.draw("a.svs", "Other", (280, 240), (320, 240), radius=30)
        assert viewer.get("drawn") == {viewer.ids["a.svs"]: {"Ring": "#00c88c", "Other": "#2f7bff"}}
        model = viewer.post("learn", lesson=lesson)["model"]
        on_screen = mask(viewer, model)
        viewer.post(f"models/{model}", folder="model")
        with pytest.raises(Refused, match="exists already"):
            viewer.post(f"models/{model}", folder="slides")
        assert viewer.get("places")["model"] == str(tmp_path / "model-2")
    found, ring = on_screen[..., 3] > 0, scene()[1]
    assert 2 * (found & ring).sum() / (found.sum() + ring.sum()) > 0.8
    steadyslide.segment(slide, model=tmp_path / "model", out=tmp_path / "out")
    assert load_bundle(tmp_path / "model").card.encoder == (DEFAULT.name if encoder else BUILT_IN)
    with viewing(tmp_path, "slides", "--results", "out", "--encoder", BUILT_IN) as viewer:
        assert np.array_equal(mask(viewer, model), on_screen)
        notes = viewer.get(f"slides/{viewer.ids['a.svs']}/sources/{model}/notes")
        assert ("unvalidated" in notes["warnings"][0], viewer.get("encoder")) == (True, None)
