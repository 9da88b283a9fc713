"""Slides, layers and their safety, through the real server."""

import os
import shutil
import signal
import socket

import cv2
import numpy as np
import psutil
import pytest
import tifffile

import steadyslide
from steadyslide.models.card import PostProcessing
from tests.commands import posix_only
from tests.commands import steadyslide as command
from tests.data.alignment import made
from tests.io.annotations.files import feature, geojson, square
from tests.io.slides.made import damage, difference, picture, write_svs
from tests.models import THREE, dotted, purple_finder, scene
from tests.readouts.phantoms import Phantom
from tests.viewer.serving import Refused, viewing

SIZE = 640, 480
CENTRES = [(x, y) for x in (100, 300, 511, 600) for y in (80, 250, 400)]
MODELS = {
    "pixels": purple_finder(),
    "classes": purple_finder(classes=THREE),
    "tiles": purple_finder("tiles"),
    "objects": purple_finder(blur=3, post_processing=PostProcessing(objects=True)),
    "points": purple_finder("points", classes=["other", "=cell"]),
}
KINDS = {"objects": "objects", "points": "objects"}


def slide_for(model):
    return "dots.svs" if model in KINDS else "ring.svs"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("looking")
    (slides := folder / "slides").mkdir()
    for name, pixels in {"ring": scene()[0], "dots": dotted(CENTRES)[0]}.items():
        write_svs(slides / f"{name}.svs", pixels, mpp=1, compression="zlib")
    point = feature((400, 100), name="<b>cell", kind="Point")
    (slides / "ring.geojson").write_text(geojson(feature(square(500, 40, 50), name="a"), point))
    write_svs(slides / "flat.svs", picture(4400, 700), downsamples=[1])
    damage(write_svs(slides / "holed.svs", picture(), downsamples=[1]), 0)
    (slides / "cut.svs").write_bytes((slides / "ring.svs").read_bytes()[:200])
    made.write_png(slides / "first.png", first := made.tissue())
    made.write_png(slides / "turned.png", np.rot90(first))
    (slides / "turned.geojson").write_text(geojson(feature(square(100, 200, 60), name="a")))
    for name, model in MODELS.items():
        model.save(folder / name)
        inputs = [slides / slide_for(name), *[slides / "cut.svs"] * (name == "pixels")]
        steadyslide.segment(inputs, model=folder / name, out=folder / "results" / name)
    return folder


@pytest.fixture(scope="module")
def live(folder):
    with viewing(folder, "slides", *(f"--model={name}" for name in MODELS)) as viewer:
        yield viewer


@pytest.fixture(scope="module")
def stored(folder):
    with viewing(folder, "slides", "--results", "results") as viewer:
        yield viewer


def test_tiles_show_the_slide_at_each_level_with_or_without_a_pyramid(live):
    assert difference(live.whole("ring.svs", "tiles", SIZE, mode="RGB"), scene()[0]).mean() < 2
    for level in 1, 4:
        shown = live.whole("flat.svs", "tiles", (4400, 700), level, mode="RGB")
        expected = cv2.resize(picture(4400, 700), shown.shape[1::-1], interpolation=cv2.INTER_AREA)
        assert shown.shape[:2] == (-(-700 // 2**level), 4400 / 2**level)
        grey = (cv2.cvtColor(one, cv2.COLOR_RGB2GRAY) for one in (shown, expected))
        assert difference(*grey).mean() < 4


def test_a_damaged_slide_names_its_fault_and_the_others_open(stored):
    def status(name):
        return stored.get(f"slides/{stored.ids[name]}/status")

    assert "cut.svs is unreadable" in status("cut.svs")["error"]
    assert "It is damaged" in status("holed.svs")["warnings"][0]
    assert "no µm/px" in status("first.png")["warnings"][0]
    assert status("ring.svs")["has"] == ["annotation", "segment"]


@pytest.mark.parametrize("model", MODELS)
def test_a_live_model_shows_what_segment_stores(folder, live, stored, model):
    slide, source = slide_for(model), f"sources/{live.models[model]}/layers"
    for level in 1, 0, -1:
        for kind in KINDS.get(model, "mask"), "probability":
            run, read = (
                one.whole(slide, f"{source}/{kind}", SIZE, level) for one in (live, stored)
            )
            # Stored maps of tiles have finer cells, whose edges are smoothed when enlarged.
            limit = 0.2 if model == "tiles" else 0
            assert (run != read).any(2).mean() <= limit
    shown = live.whole(slide, f"{source}/{KINDS.get(model, 'mask')}", SIZE, 0)[..., 3] > 0
    if model in KINDS:
        centres = cv2.connectedComponentsWithStats(shown.view(np.uint8))[3][1:] + 0.5
        assert len(centres) == len(CENTRES)
        assert np.abs(centres[:, None] - CENTRES).max(2).min(0).max() <= 2
    else:
        mask = tifffile.imread(folder / "results" / model / "ring" / "mask.tif") > 0
        step = SIZE[0] // mask.shape[1]
        assert mask.any()
        assert (shown[step // 2 :: step, step // 2 :: step] != mask).mean() < 0.005


def test_annotations_and_tissue_lie_where_they_are(live):
    own = "sources/slide/layers"
    legend = live.get(f"slides/{live.ids['ring.svs']}/{own}/annotations")["legend"]
    assert [(key["name"], key["is_point"]) for key in legend] == [("<b>cell", True), ("a", False)]
    shown = live.whole("ring.svs", f"{own}/annotations", SIZE)
    # Its outline has a pixel on either side of the edge, and none where two tiles meet.
    assert cv2.boundingRect(shown[:, 450:, 3]) == (49, 39, 52, 52)
    assert np.flatnonzero(shown[60, :, 3] == 255).tolist() == [499, 500, 549, 550]
    assert shown[100, 400].tolist() == [200, 0, 0, 38]
    assert not live.whole("ring.svs", f"{own}/annotations", SIZE, query="fill=false")[60, 520, 3]
    tissue = live.whole("ring.svs", f"{own}/tissue", SIZE)[..., 3]
    assert cv2.boundingRect(tissue) == pytest.approx((32, 32, 576, 416), abs=4)


def test_a_rescan_and_its_layers_are_shown_in_the_first_scans_frame(live):
    frame = f"frame={live.ids['first.png']}"
    assert live.get(f"slides/{live.ids['turned.png']}?{frame}")["alignment"]["rescan"]
    shown = live.whole("turned.png", "tiles", (480, 400), query=frame, mode="RGB")
    assert difference(shown, made.tissue()).mean() < 4
    outline = live.whole("turned.png", "sources/slide/layers/annotations", (480, 400), query=frame)
    assert cv2.boundingRect(outline[..., 3]) == pytest.approx((219, 99, 62, 62), abs=1)
    with pytest.raises(Refused, match=r"422.*doesn't match"):
        live.get(f"slides/{live.ids['dots.svs']}?{frame}")


def test_results_follow_a_moved_slide_and_never_a_changed_one(folder, tmp_path):
    def offered(viewer, name):
        (model,) = viewer.models.values()
        own = f"slides/{viewer.ids[name]}/sources"
        kinds = [layer["kind"] for layer in viewer.get(f"{own}/{model}/layers")]
        return kinds, viewer.get(f"{own}/slide/notes")["warnings"]

    slides = [shutil.copy(folder / "slides/ring.svs", tmp_path / f"{name}.svs") for name in "abc"]
    slides[2].write_bytes(b"not yet copied")
    steadyslide.segment(slides, model=folder / "pixels", out=tmp_path / "out")
    (tmp_path / "moved").mkdir()
    slides[0].rename(tmp_path / "moved" / "a.svs")
    for slide in slides[1:]:
        shutil.copy(folder / "slides/dots.svs", slide)
    with viewing(tmp_path, ".", "--results", "out") as viewer:
        assert offered(viewer, "a.svs") == (["probability", "mask"], [])
        kinds, (warning,) = offered(viewer, "b.svs")
        assert (kinds, "has changed since" in warning) == ([], True)
        assert offered(viewer, "c.svs")[1][0].startswith("`segment` failed: ")


def test_it_answers_only_on_loopback_with_the_token_and_its_own_host(live):
    listening = psutil.Process(live.process.pid).net_connections()
    assert {one.laddr.ip for one in listening} == {"127.0.0.1"}
    origin, slide = f"http://127.0.0.1:{live.port}", live.ids["ring.svs"]
    for path in "/", "/main.js", "/slides", f"/{'x' * 32}/slides", f"/%C3%A9/slides/{slide}":
        with pytest.raises(Refused, match="403 Open the whole address"):
            live.open(origin + path)
    with pytest.raises(Refused, match="403"):
        live.open(f"{origin}/slides/{slide}/strokes", b"{}")
    with pytest.raises(Refused, match="400"):
        live.open(live.address, Host=f"elsewhere.invalid:{live.port}")
    headers = live.open(live.address, Host="localhost:9").headers
    assert headers["Content-Security-Policy"].startswith("default-src 'self';")
    assert (headers["Referrer-Policy"], headers["Cache-Control"]) == ("no-referrer", "no-store")


def test_it_serves_only_its_inputs(live):
    slide = f"slides/{live.ids['ring.svs']}"
    paths = ["../server.py", "%2e%2e/server.py", "slides/ring.svs", "slides/slides%2Fring.svs"]
    paths += [f"{slide}/tiles/{tile}" for tile in ("0/2/0", "0/-1/0", "2/0/0", "-9/0/0")]
    for path in *paths, f"{slide}/sources/none/layers", f"{slide}/sources/slide/layers/mask":
        with pytest.raises(Refused, match="404"):
            live.get(path)


def test_bad_arguments_get_a_short_error(folder):
    def error(*arguments):
        return command("view", *arguments, "--no-browser", cwd=folder, status=1)

    assert "slides holds no results" in error("slides", "--results", "slides")
    assert "is not a model bundle" in error("slides", "--model", "slides")
    assert "slides is no encoder" in error("slides", "--encoder", "slides")
    assert "nowhere.svs does not exist" in error("nowhere.svs")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is in use" in error("slides", "--port", taken.getsockname()[1])


@posix_only
def test_read_outs_have_their_figures_and_ctrl_c_stops_it(tmp_path):
    cells = dotted(CENTRES, radius=4)[1] > 0
    stroma = np.pad(np.full((416, 640), -1.0), [(32, 32), (0, 0)], constant_values=np.nan)
    pixels = Phantom(stroma).image(dab=0.8 * cells)
    slide = write_svs(tmp_path / "a.svs", pixels, mpp=1, compression="zlib")
    (outlines := tmp_path / "half.geojson").write_text(geojson(feature(square(0, 0, 350))))
    (outcome,) = steadyslide.measure(slide, marker="cd3", epithelium=outlines, out=tmp_path / "out")
    with viewing(tmp_path, slide, "--results", outcome.folder) as viewer:
        own = f"slides/{viewer.ids['a.svs']}/sources/slide"
        assert viewer.get(f"{own}/notes")["lines"][0] == "12 CD3 cells"
        shown = viewer.whole("a.svs", "sources/slide/layers/readout-CD3", SIZE)
        assert shown[80, 106].tolist() == [0xE6, 0x9F, 0, 255]  # the ring around a cell
        os.kill(viewer.process.pid, signal.SIGINT)
        assert viewer.process.wait() == 0
