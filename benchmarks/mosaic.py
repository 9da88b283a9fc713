"""Do `segment`'s files agree with each other, and its accuracy on a slide with `evaluate`'s?

Run from the project's root, with the real data in ../shared: python -m benchmarks.mosaic MODEL
"""

import json
import sys
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile
from PIL import Image

from benchmarks.speed.comparison import segment
from benchmarks.speed.pictures import DATA
from benchmarks.speed.slides import FACTORS, write_svs
from steadyslide.core.geometry import Box
from steadyslide.evaluation.scoring import Scorer
from steadyslide.io.manifests.manifest import read_manifest
from steadyslide.models.bundle import load_bundle
from steadyslide.settings.labels import LabelSettings
from steadyslide.settings.params import Params
from steadyslide.settings.training import RunSettings

SIDE = 20_000
GLASS = (243, 243, 243)
STROMA, EPITHELIUM = 1, 2


class Mosaic:
    """Every image equally often, edge to edge; glass fills the rest."""

    width = height = SIDE

    def __init__(self, entries):
        images = [Image.open(entry.slide) for entry in entries]
        width, height = images[0].size
        corners = [(x * width, y * height) for y, x in np.ndindex(SIDE // height, SIDE // width)]
        corners = corners[: len(corners) - len(corners) % len(entries)]
        self.placed = list(zip(corners, cycle(entries)))
        self.image = Image.new("RGB", (SIDE, SIDE), GLASS)
        for corner, image in zip(corners, cycle(images)):
            self.image.paste(image, corner)

    def components(self, factor, width, height, encode):
        level = self.image.reduce(factor)
        for y in range(0, level.height, height):
            boxes = [Box(x, y, width, height) for x in range(0, level.width, width)]
            yield [encode(np.asarray(level.crop((b.x, b.y, b.right, b.bottom)))) for b in boxes]

    def f1(self, mask, scale):
        """Score every labelled pixel of level 0."""
        tp = fp = fn = 0
        for (x, y), entry in self.placed:
            labels = np.asarray(Image.open(entry.annotation))
            rows = ((y + np.arange(labels.shape[0]) + 0.5) / scale["y"]).astype(int)
            columns = ((x + np.arange(labels.shape[1]) + 0.5) / scale["x"]).astype(int)
            called = mask[rows][:, columns]
            tp += np.count_nonzero(called & (labels == EPITHELIUM))
            fp += np.count_nonzero(called & (labels == STROMA))
            fn += np.count_nonzero(~called & (labels == EPITHELIUM))
        return 2 * tp / (2 * tp + fp + fn)


def rasterised(geojson, shape, scale):
    """A pixel is inside if an odd number of edges cross its row to the left of its centre."""
    features = json.loads(geojson.read_bytes())["features"]
    rings = [np.array(ring) for one in features for ring in one["geometry"]["coordinates"]]
    edges = np.concatenate([np.hstack([ring[:-1], ring[1:]]) for ring in rings])
    x0, y0, x1, y1 = (edges / ([scale["x"], scale["y"]] * 2) - 0.5).T
    first, last = np.ceil(np.sort([y0, y1], axis=0)).astype(int)
    counts = last - first
    edge = np.repeat(np.arange(len(edges)), counts)
    rows = np.arange(len(edge)) + (last - counts.cumsum())[edge]
    columns = x0[edge] + (rows - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    crossings = np.zeros((shape[0], shape[1] + 1), np.uint8)
    np.add.at(crossings, (rows, np.ceil(columns).astype(int)), 1)
    return crossings.cumsum(1, np.uint8)[:, :-1] % 2 == 1


def checked_mask(work, slide, model):
    _, folder, summary = segment(work, slide, model)
    mask, scale = tifffile.imread(folder / "mask.tif") > 0, summary["map_scale"]
    drawn = rasterised(folder / "regions.geojson", mask.shape, scale)
    iou = np.count_nonzero(mask & drawn) / np.count_nonzero(mask | drawn)
    print(f"{slide.name}: IoU of mask and {summary['regions']:,} regions {iou:.4f}", flush=True)
    return mask, scale


def evaluated_f1(entries, model):
    labels = LabelSettings(target=[EPITHELIUM], other=[STROMA], unlabelled=[0])
    params = Params(name="mosaic", task="pixels", labels=labels, runs={"plain": RunSettings()})
    scorer = Scorer(load_bundle(model), params)
    scores = [score for entry in entries for score in scorer.score(entry)]
    _, fp, fn, tp = sum(score["confusion"] for score in scores)
    return 2 * tp / (2 * tp + fp + fn)


def main(model):
    if not DATA.exists():
        sys.exit(f"Skipped: {DATA} is absent.")
    entries = [entry for entry in read_manifest(DATA / "manifest.csv") if entry.domain == "vgh"]
    with TemporaryDirectory() as folder:
        work = Path(folder)
        checked_mask(work, DATA.parents[1] / "formats/slides/CMU-1-Small-Region.svs", model)
        mosaic = Mosaic(entries)
        write_svs(work / "mosaic.svs", mosaic, FACTORS)
        on_slide = mosaic.f1(*checked_mask(work, work / "mosaic.svs", model))
    print(f"F1 on the mosaic of {len(mosaic.placed)} images: {on_slide:.4f}")
    print(f"F1 of `evaluate` on its {len(entries)} images: {evaluated_f1(entries, model):.4f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
