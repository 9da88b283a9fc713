"""Compare Steadyslide's tissue detector with the thesis's rule for background tiles.

Usage: python benchmarks/tissue.py FOLDER
Prints the tables of docs/slides.md, and draws both methods on the real slides into FOLDER.
"""

import csv
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image
from skimage.color import hed2rgb, rgb2hed

from steadyslide.core.geometry import Grid, Mask, Pixels
from steadyslide.data.tissue.background import mode_range_proportion, sharpest_edge
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.io.slides.slide import Slide, open_slide

SHARED = Path(__file__).resolve().parents[2] / "shared"
# no-mpp.svs is taken at its own pixels, so that the rule doesn't see an enlargement.
SLIDES = {"CMU-1-Small-Region.svs": None, "ihc-jpeg2000.svs": None, "no-mpp.svs": 1.0}
MPP, TILE = 1.0, 128
PICTURE_SIDE = 900


def restained(rgb: Pixels, mixing: list[list[float]]) -> Pixels:
    """Mix the amounts of haematoxylin, eosin and DAB anew."""
    return np.asarray(np.rint(hed2rgb(rgb2hed(rgb) @ np.array(mixing)) * 255), np.uint8)


VERSIONS: dict[str, Callable[[Pixels], Pixels]] = {
    "as scanned": lambda rgb: rgb,
    "simulated blur": lambda rgb: np.asarray(cv2.GaussianBlur(rgb, (0, 0), 6), np.uint8),
    "simulated pale": lambda rgb: restained(rgb, (np.eye(3) / 4).tolist()),
    "simulated DAB only": lambda rgb: restained(rgb, [[0, 0, 0.5], [0, 0, 0], [0, 0, 0]]),
}
# Each set with its versions, and the step between the images that are taken from it.
SETS = {"epithelium": (list(VERSIONS), 3), "tubules": (["as scanned"], 1)}
SETS |= {"t_cells": (["as scanned"], 1), "nuclei": (["as scanned"], 1)}


def both_masks(slide: Slide) -> tuple[Grid, Mask, Mask]:
    """Return a 1 µm/px grid with the detector's mask and the thesis's kept tiles on it."""
    grid = slide.grid(MPP)
    kept = np.zeros((grid.height, grid.width), bool)
    for box in grid.box.blocks(TILE):
        tile = slide.read(grid, box)
        kept[box.within(grid.box)] = (
            mode_range_proportion(tile) <= 0.85 and sharpest_edge(tile) >= 40
        )
    return grid, find_tissue(slide).window(grid, grid.box), kept


def draw(slide: Slide, masks: list[Mask], target: Path) -> None:
    grid = slide.overview_grid(PICTURE_SIDE)
    panels = [slide.read(grid, grid.box) for _ in masks]
    for panel, mask in zip(panels, masks, strict=True):
        small = cv2.resize(mask.view(np.uint8), (grid.width, grid.height))
        outlines, _ = cv2.findContours(small, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(panel, outlines, -1, (0, 130, 0), 1)
    Image.fromarray(np.hstack(panels)).save(target)


def compare_on_slides(folder: Path) -> None:
    print("| Slide | Kept by the detector | By the rule | Detector's tissue that the rule drops |")
    print("|---|--:|--:|--:|")
    for name, mpp in SLIDES.items():
        with open_slide(SHARED / "formats/slides" / name, mpp) as slide:
            _, ours, thesis = both_masks(slide)
            draw(slide, [ours, thesis], folder / f"{Path(name).stem}.png")
        areas = " | ".join(f"{mask.mean():.1%}" for mask in (ours, thesis))
        print(f"| `{name}` | {areas} | {1 - thesis[ours].mean():.1%} |")


def count_labelled(data: Path, row: dict[str, str], version: str, scratch: Path) -> list[int]:
    """Return the labelled pixels of an image: all, and those that each method calls glass."""
    rgb = VERSIONS[version](np.asarray(Image.open(data / row["slide"]).convert("RGB")))
    Image.fromarray(rgb).save(scratch / "image.bmp")
    with open_slide(scratch / "image.bmp", float(row["mpp"])) as slide:
        grid, ours, thesis = both_masks(slide)
    labels = Image.open(data / row["annotation"])
    labelled = np.asarray(labels.resize((grid.width, grid.height), Image.Resampling.NEAREST)) > 0
    return [int(mask.sum()) for mask in (labelled, labelled & ~ours, labelled & ~thesis)]


def compare_on_labels(scratch: Path) -> None:
    print("| Labelled pixels called glass | Images | Detector | Thesis's rule |")
    print("|---|--:|--:|--:|")
    for name, (versions, step) in SETS.items():
        data = SHARED / "data" / name
        rows = list(csv.DictReader((data / "manifest.csv").read_text().splitlines()))[::step]
        for version in versions:
            counts = [count_labelled(data, row, version, scratch) for row in rows]
            total, ours, thesis = np.sum(counts, axis=0)
            print(
                f"| `{name}`, {version} | {len(rows)} | {ours / total:.2%} | {thesis / total:.2%} |"
            )


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if not SHARED.is_dir():
        sys.exit("Skipped: this needs the real slides and labels in ../shared.")
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    compare_on_slides(folder)
    print()
    with TemporaryDirectory() as scratch:
        compare_on_labels(Path(scratch))


if __name__ == "__main__":
    main()
