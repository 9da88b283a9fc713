"""The viewer's speed and memory, in Chromium: python -m benchmarks.viewer WORK [PART]...

WORK keeps a 61,440 × 65,024 px slide, and the nuclei that `segment` finds on it. The parts are
look, builtin, encoder, live and nuclei.
"""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from benchmarks.speed import slides
from benchmarks.speed.processes import BIN, ROOT, run
from steadyslide.models.encoders.filters import BUILT_IN
from steadyslide.models.encoders.loading import DEFAULT

MODELS = ROOT.parent / "shared/released/7116509"
WINDOW = {"width": 1920, "height": 1080}
REPEATS = 7
TISSUE = np.array([(0.66, 0.72), (0.24, 0.3), (0.68, 0.22)]) * slides.SIZES["large"]

# Notes when each picture is first drawn in the pane, and counts the requests that are open.
PROBE = """
const [seen, { drawImage }] = [new WeakSet(), CanvasRenderingContext2D.prototype];
window.drawn = [];
CanvasRenderingContext2D.prototype.drawImage = function (image, ...rest) {
  const isInPane = this.canvas.closest?.(".pane") && !this.canvas.closest(".navigator");
  if (isInPane && !seen.has(image)) seen.add(image), drawn.push(Date.now());
  return drawImage.call(this, image, ...rest);
};
addEventListener("pointerup", () => (window.started = Date.now()), true);
"""
FRAMES = """() => {
  window.times = [];
  const note = (time) => times.push(time) && requestAnimationFrame(note);
  requestAnimationFrame(note);
}"""


class Viewer:
    def __init__(self, page, server):
        self.page, self.server, self._open = page, psutil.Process(server.pid), set()
        page.on("request", lambda request: self._open.add(request))
        for event in "requestfinished", "requestfailed":
            page.on(event, lambda request: self._open.discard(request))

    def rest(self):
        quiet = 0
        while quiet < 6:
            self.page.wait_for_timeout(100)
            quiet = 0 if self._open else quiet + 1

    @property
    def cpu_seconds(self):
        """The server's, and Chromium's, which draws without a GPU."""
        browser = [p for p in psutil.Process().children(recursive=True) if "chrom" in p.name()]
        used = [sum(process.cpu_times()[:2]) for process in (self.server, *browser)]
        return np.array([used[0], sum(used[1:])])

    @property
    def peak_mib(self):
        status = Path(f"/proc/{self.server.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024

    def timed(self, act):
        """Return the seconds until the last new tile is drawn, and the CPU seconds."""
        cpu = self.cpu_seconds
        self.page.evaluate("drawn.length = 0")
        act()
        self.rest()
        return self.page.evaluate("drawn.at(-1) - started") / 1000, *(self.cpu_seconds - cpu)

    def go(self, x, y, zoom):
        script = """(place) => {
          const given = new URLSearchParams(location.hash.slice(1));
          Object.entries(place).forEach((entry) => given.set(...entry));
          [window.started, location.hash] = [Date.now(), given];
        }"""
        return self.timed(lambda: self.page.evaluate(script, {"x": x, "y": y, "zoom": zoom}))

    def drag(self, start, end, steps=5):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=steps)
        self.page.mouse.up()


@contextmanager
def viewing(browser, *arguments, window=WINDOW):
    page = browser.new_page(viewport=window)
    page.add_init_script(PROBE)
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    command = [BIN / "steadyslide", "view", *arguments, "--no-browser", "--port", "0"]
    started = time.time()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=environment
    ) as server:
        try:
            viewer = Viewer(page, server)
            before = viewer.cpu_seconds * (0, 1)
            page.goto(server.stdout.readline().strip())
            viewer.rest()
            wall = page.evaluate("drawn.at(-1)") / 1000 - started
            viewer.first = wall, *(viewer.cpu_seconds - before)
            yield viewer
        finally:
            page.close()
            server.terminate()


def report(title, timings, extra=""):
    # Where every tile had been seen, there was nothing to wait for.
    wall, *cpu = np.transpose([one for one in timings if not np.isnan(one[0])])
    figures = " | ".join(
        f"{one:.2f} s" for one in (np.median(wall), wall.max(), *np.median(cpu, 1))
    )
    print(f"| {title} | {figures} | {os.getloadavg()[0]:.1f} | {extra}", flush=True)


def places(zoom):
    """Each lies on tissue, and apart from the others."""
    rng = np.random.default_rng(round(100 * zoom))
    for number in range(REPEATS):
        offset = (number // len(TISSUE) - 1) * 3500 * np.ones(2) + rng.uniform(-500, 500, 2)
        yield (*(TISSUE[number % len(TISSUE)] + offset).tolist(), zoom)


def look(browser, work):
    for suffix in "svs", "ndpi":
        slide, firsts = slides.slide(work, "large", "sparse", suffix), []
        for _ in range(REPEATS):
            with viewing(browser, slide) as viewer:
                firsts.append(viewer.first)
        report(f"First picture, {suffix}", firsts)
        with viewing(browser, slide) as viewer:
            for zoom in 1, 0.5, 0.25:
                timings = [viewer.go(*place) for place in places(zoom)]
                report(f"New screenful at {20 * zoom:g}×, {suffix}", timings)


def builtin(browser, work):
    teach(browser, work, BUILT_IN)


def encoder(browser, work):
    teach(browser, work, str(DEFAULT))


def teach(browser, work, features):
    name = "built-in" if features == BUILT_IN else "encoder"
    (folder := work / "drawn").mkdir(exist_ok=True)
    for old in folder.iterdir():
        old.unlink()
    (slide := folder / "slide.svs").symlink_to(slides.slide(work, "large", "sparse"))
    with viewing(browser, slide, "--encoder", features) as viewer:

        def stroke(number):
            viewer.page.keyboard.press(str(number % 2 + 1))
            x, y = 300 + 70 * number, 250 + 130 * (number % 5)
            viewer.drag((x, y), (x + 40, y + 60))

        for round_, zoom in enumerate((1, 0.5)):
            viewer.go(*TISSUE[round_].tolist(), zoom)
            stroke(0)
            first = viewer.timed(lambda: stroke(1))
            if not round_:
                report(f"First prediction at 20×, {name}", [first])
            timings = [viewer.timed(lambda n=n: stroke(n)) for n in range(2, 2 + REPEATS)]
            title = f"Stroke to prediction at {20 * zoom:g}×, {name}"
            report(title, timings, f"{viewer.peak_mib:.0f} MiB")


def live(browser, work):
    slide = slides.slide(work, "large", "sparse")
    with viewing(browser, slide, "--model", MODELS / "epithelium") as viewer:
        timings = [viewer.go(*place) for place in places(1)]
        report("New screenful at 20×, with a live model", timings, f"{viewer.peak_mib:.0f} MiB")


def nuclei(browser, work):
    slide, out = slides.slide(work, "large", "sparse"), work / "nuclei"
    if not (out / "index.html").exists() or not list(out.glob("*/summary.json")):
        run("steadyslide", "segment", slide, "--model", MODELS / "nuclei", "--out", out)
    with viewing(browser, slide, "--results", out) as viewer:
        print(viewer.page.inner_text("#notes"), file=sys.stderr)
        for zoom in 1, 0.25, 0.06:
            timings = [viewer.go(*place) for place in places(zoom)]
            viewer.page.evaluate(FRAMES)
            for _ in range(4):
                viewer.drag((1300, 800), (400, 300), steps=40)
            gaps = np.diff(np.unique(viewer.page.evaluate("times")))
            frames = f"frames {np.median(gaps):.0f} ms, 95% within {np.percentile(gaps, 95):.0f} ms"
            title = f"New screenful at {20 * zoom:g}×, with nuclei"
            report(title, timings, f"{viewer.peak_mib:.0f} MiB; {frames}")


def main(work, *parts):
    if not MODELS.exists():
        sys.exit(f"Skipped: {MODELS} is absent.")
    print("| | Median | Slowest | Server | Browser | Load | |\n|---|--:|--:|--:|--:|--:|---|")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for part in look, builtin, encoder, live, nuclei:
            if not parts or part.__name__ in parts:
                part(browser, Path(work).resolve())


if __name__ == "__main__":
    main(*sys.argv[1:])
