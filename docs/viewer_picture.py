"""Draws the picture of the viewer: python -m docs.viewer_picture"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from benchmarks.speed.processes import run
from benchmarks.viewer import viewing

STROKES = {  # on the screen, for each class's key
    "1": [((385, 330), (450, 255)), ((690, 250), (840, 375))],
    "2": [((390, 460), (485, 360)), ((680, 520), (790, 425))],
}

with TemporaryDirectory() as data, sync_playwright() as playwright:
    run("steadyslide", "demo", data)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    slides = sorted(Path(data).glob("slides/*_p16.ndpi"))
    for outlines in Path(data).glob("slides/*.ndpa"):
        outlines.unlink()
    with viewing(browser, *slides, window={"width": 1280, "height": 720}) as viewer:
        page = viewer.page
        page.get_by_role("button", name="Rename").first.click()
        page.keyboard.type("Epithelium\n[[")
        for key, strokes in STROKES.items():
            page.keyboard.press(key)
            for start, end in strokes:
                viewer.drag(start, end)
        page.mouse.move(0, 0)
        viewer.rest()
        page.screenshot(path=Path(__file__).with_name("viewer.jpg"), quality=70)
