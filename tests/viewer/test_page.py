"""The page, in Chromium, as a user works with it."""

import json
import re

import numpy as np
import pytest

from steadyslide.io.manifests.manifest import read_manifest
from steadyslide.models.bundle import load_bundle
from tests.browser import chromium
from tests.cohorts import project_of, write_images
from tests.commands import kill
from tests.data.alignment import made
from tests.io.slides.made import write_svs
from tests.models import PURPLE, purple_finder, scene
from tests.viewer.serving import viewing

NAME = "<img src=x onerror=alert(1)>"
ON_RING, ON_RING_TOO, OFF_RING = (210, 240), (390, 240), (500, 380)
COLOUR_AT = """([selector, x, y]) => {
  const canvas = document.querySelector(selector);
  const { left, top } = canvas.getBoundingClientRect();
  return [...canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data];
}"""
SLIDE, LAYERS = ".image > * > .openseadragon-canvas > canvas", ".overlay"


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def context(browser):
    with browser.new_context(viewport={"width": 1280, "height": 820}) as context:
        context.errors, context.addresses = [], []
        context.on("weberror", lambda error: context.errors.append(error.error.message))
        context.on("console", lambda one: "Policy" in one.text and context.errors.append(one.text))
        context.on("request", lambda request: context.addresses.append(request.url))
        yield context
    assert context.errors == []
    assert {re.match(r"data:|http://[^:/]*", one)[0] for one in context.addresses} <= {
        "http://127.0.0.1",
        "data:",
    }


@pytest.fixture
def slide(tmp_path):
    (tmp_path / "slides").mkdir()
    return write_svs(tmp_path / "slides" / f"{NAME}.svs", scene()[0], mpp=1, compression="zlib")


class Tab:
    """Places are the slide's pixels, found on the screen from the address."""

    def __init__(self, context, address):
        self.page = context.new_page()
        self.page.goto(address)
        self.page.wait_for_url(re.compile("zoom="))

    @property
    def place(self):
        fields = dict(re.findall(r"(\w+)=([^&]*)", self.page.evaluate("location.hash")))
        return tuple(float(fields[key]) for key in ("x", "y", "zoom"))

    def on_screen(self, x, y, pane=1):
        box = self.page.locator(f".pane:nth-child({pane})").bounding_box()
        centre_x, centre_y, zoom = self.place
        left, top = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        return left + (x - centre_x) * zoom, top + (y - centre_y) * zoom

    def until(self, condition):
        for _ in range(600):
            if condition():
                return
            self.page.wait_for_timeout(50)
        raise AssertionError(f"waited in vain; the page says: {self.page.inner_text('body')}")

    def colour(self, canvas, point, pane=1):
        selector = f".pane:nth-child({pane}) {canvas}"
        return self.page.evaluate(COLOUR_AT, [selector, *self.on_screen(*point, pane)])

    def is_marked(self, point, pane=1):
        return self.colour(LAYERS, point, pane)[3] > 0

    def drag(self, *points):
        self.page.mouse.move(*self.on_screen(*points[0]))
        self.page.mouse.down()
        for point in points[1:]:
            self.page.mouse.move(*self.on_screen(*point))
        self.page.mouse.up()

    def says(self, selector, text):
        self.until(lambda: text in self.page.inner_text(selector))


def drawn_on(slide):
    """Return each saved shape's class and the middle of its bounds, to the nearest ten pixels."""
    file = slide.with_name(f"{slide.name}.strokes.geojson")
    return sorted(
        (
            one["properties"]["classification"]["name"],
            *(
                round((min(a) + max(a)) / 2, -1)
                for a in zip(*one["geometry"]["coordinates"][0], strict=True)
            ),
        )
        for one in (json.loads(file.read_bytes())["features"] if file.exists() else [])
    )


def test_looking_and_comparing(context, tmp_path, slide):
    (tmp_path / "slides" / "cut.svs").write_bytes(slide.read_bytes()[:200])
    purple_finder(classes=["other", NAME]).save(tmp_path / "eager")
    purple_finder(threshold=0.9999).save(tmp_path / "shy")
    with viewing(tmp_path, "slides", "--model", "eager", "--model", "shy") as viewer:
        page = (tab := Tab(context, viewer.address)).page
        tab.until(lambda: tab.colour(SLIDE, ON_RING)[:3] == pytest.approx(PURPLE, abs=30))
        tab.until(lambda: tab.is_marked(ON_RING))
        assert not tab.is_marked(OFF_RING)
        tab.says(".legend", NAME)
        assert page.inner_text("h1") == f"{NAME}.svs"
        assert page.locator("img").count() == 0
        assert page.locator(".navigator").is_visible()
        tab.until(page.locator(".thumbnail[style*='data:image/jpeg']").count)

        wash = tab.colour(LAYERS, ON_RING)[3]
        page.get_by_label("Opacity").fill("0.5")
        tab.until(lambda: tab.colour(LAYERS, ON_RING)[3] == pytest.approx(wash / 2, abs=1))
        page.get_by_label("Tissue").first.check()
        tab.says(".legend", "Tissue")
        page.keyboard.press("t")
        page.keyboard.press("Shift+C")
        tab.says(".legend", "Probability")
        page.keyboard.press("Shift+C")

        whole = tab.place
        page.mouse.move(*tab.on_screen(*ON_RING))
        page.mouse.wheel(0, -100)
        tab.until(lambda: tab.place[2] > 1.2 * whole[2])
        length = float(re.match(r"(\d+) µm", page.inner_text(".scale"))[1])
        bar = page.locator(".scale i").first.bounding_box()["width"]
        assert bar == pytest.approx(length * tab.place[2], abs=1)
        place = tab.place
        page.keyboard.press("c")
        tab.until(lambda: not tab.is_marked(ON_RING))
        page.reload()
        page.get_by_label("Mask").check()
        tab.until(lambda: tab.is_marked(ON_RING))
        assert tab.place == place

        page.get_by_role("button", name="Compare").click()
        tab.says(".pane:nth-child(2) .caption", "shy")
        tab.until(lambda: tab.colour(SLIDE, ON_RING, 2)[3] and not tab.is_marked(ON_RING, 2))
        page.mouse.move(*tab.on_screen(*ON_RING, pane=2))
        page.mouse.down()
        page.mouse.move(*tab.on_screen(ON_RING[0] + 60, ON_RING[1], pane=2), steps=3)
        page.mouse.up()
        tab.until(lambda: tab.place[0] == pytest.approx(place[0] - 60, abs=2))
        for pane in 1, 2:
            assert tab.colour(SLIDE, ON_RING, pane)[:3] == pytest.approx(PURPLE, abs=30)

        tab.says("#slides", "Can't be opened")
        page.keyboard.press("PageDown")
        tab.says(".message", "cut.svs is unreadable")


def test_a_rescan_lies_over_the_first_scan(context, tmp_path):
    made.write_png(tmp_path / "a.png", first := made.tissue())
    made.write_png(tmp_path / "b.png", np.rot90(first))
    with viewing(tmp_path, "a.png", "b.png") as viewer:
        page = (tab := Tab(context, viewer.address)).page
        page.get_by_role("button", name="Compare").click()
        page.select_option("#other-slide", label="b.png")
        tab.says("#other-notes", "Aligned as a rescan")

        def greys(pane):
            return [sum(tab.colour(SLIDE, (x, 200), pane)[:3]) / 3 for x in range(120, 360, 20)]

        tab.until(lambda: np.ptp(greys(1)) > 30 and greys(2) == pytest.approx(greys(1), abs=15))


def test_drawing_teaching_and_saving(context, tmp_path, slide):
    project = project_of(tmp_path / "project", write_images(tmp_path / "project", 2), task="pixels")
    with viewing(tmp_path, slide, HF_HUB_OFFLINE=1) as viewer:
        page = (tab := Tab(context, viewer.address)).page
        page.get_by_role("button", name="Rename").first.click()
        page.keyboard.type("Epithelium\n")
        tab.drag((210, 220), (210, 260))
        page.keyboard.press("2")
        page.keyboard.press("p")
        for corner in (60, 60), (560, 60), (560, 100), (60, 100):
            tab.drag(corner)
        page.keyboard.press("Enter")
        tab.until(lambda: tab.is_marked(ON_RING_TOO) and not tab.is_marked(OFF_RING))
        both = [("Epithelium", 210, 240), ("Other", 310, 80)]
        assert drawn_on(slide) == both

        page.get_by_label("Features").select_option(label="Encoder (download)")
        tab.says("#lesson", "Cannot download")
        assert page.get_by_role("button", name="Save model").is_disabled()
        page.get_by_label("Features").select_option("builtin")
        tab.says("#lesson", "unvalidated")

        page.keyboard.press("e")
        tab.drag((210, 200), (210, 280))
        tab.drag((205, 200), (205, 280), (215, 280), (215, 200))
        tab.until(lambda: drawn_on(slide) == both[1:] and not tab.is_marked(ON_RING_TOO))
        page.reload()
        tab.until(page.get_by_label("Undo").is_enabled)
        for key in "Control+z", "Control+z", "Control+z", "Control+Shift+z":
            page.keyboard.press(key)
        tab.until(lambda: drawn_on(slide) == both and tab.is_marked(ON_RING_TOO))

        page.get_by_role("button", name="Save model").click()
        page.get_by_role("button", name="Save", exact=True).click()
        tab.says("#save-dialog", "Saved.")
        assert load_bundle(tmp_path / "model").card.classes == ["other", "Epithelium"]
        page.keyboard.press("Escape")
        page.get_by_role("button", name="Add to project").click()
        page.get_by_label("Project folder").fill("project")
        page.get_by_role("textbox", name=NAME).fill("patient 7")
        page.keyboard.press("Enter")
        tab.says("#project-dialog", "dvc repro")
        assert read_manifest(project.manifest)[-1].patient == "patient 7"


def test_strokes_outlive_a_second_tab_and_a_crash(context, tmp_path, slide):
    with viewing(tmp_path, slide) as viewer:
        tabs = Tab(context, viewer.address), Tab(context, viewer.address)
        for tab, x in zip(tabs, (100, 200), strict=True):
            tab.page.keyboard.press("b")
            tab.drag((x, 100))
        for tab in tabs:
            tab.until(lambda tab=tab: tab.is_marked((100, 100)) and tab.is_marked((200, 100)))
        tab.until(lambda: len(drawn_on(slide)) == 2)
        kill(viewer.process)
        tab.drag((300, 100))
        tab.says("#alert", "1 edit is not saved yet")
        for tab in tabs:
            tab.page.close()
    with viewing(tmp_path, slide, port=viewer.port) as viewer:
        expected = [("Target", x, 100) for x in (100, 200, 300)]
        Tab(context, viewer.address).until(lambda: drawn_on(slide) == expected)
