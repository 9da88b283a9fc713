"""Open a page in headless Chromium, as a reader would."""

import shutil
from contextlib import contextmanager

import pytest

DESKTOP, NARROW = 1280, 360
_PROGRAMS = "chromium", "chromium-browser", "google-chrome"


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if program is None:
        pytest.skip("needs Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def check_page(path, width, screenshot=None):
    """Assert that the page is whole, quiet, self-contained and fits; return its visible text."""
    address, errors, requests = path.resolve().as_uri(), [], []
    with chromium() as browser:
        # Offline, so that a faulty page's request is seen but goes nowhere.
        page = browser.new_page(viewport={"width": width, "height": 900}, offline=True)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        broken = page.evaluate("[...document.images].filter(image => !image.naturalWidth).length")
        overflow = page.evaluate("document.documentElement.scrollWidth - innerWidth")
        text = page.inner_text("body")
        if screenshot:
            page.screenshot(path=screenshot, full_page=True)
    outside = [url for url in requests if url != address and not url.startswith("data:")]
    assert not outside, f"{path} requests {outside}"
    assert not errors, f"{path} logs {errors}"
    assert not broken, f"{path} has {broken} broken images"
    assert overflow <= 0, f"{path} is {overflow} px too wide at {width} px"
    return text
