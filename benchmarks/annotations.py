"""CPU time to read, paint and write outlines, and to read a huge mask.

Run from the project's root: python -m benchmarks.annotations
"""

import json
import multiprocessing
import resource
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely
import tifffile

from steadyslide.core.geometry import Grid
from steadyslide.io.annotations.geojson import write_geojson
from steadyslide.io.annotations.ndpa import write_ndpa
from steadyslide.io.annotations.shapes import Shape
from steadyslide.settings.labels import LabelSettings
from tests.io.annotations import files
from tests.io.annotations.files import labels_of

COUNTS = (10_000, 100_000)
SPACING = 100
VERTICES = 16
MASK_SIDE = 50_000
CELLS = 500_000

seconds: dict[str, list[float]] = {}


@contextmanager
def timed(name):
    start = time.process_time()
    yield
    seconds.setdefault(name, []).append(time.process_time() - start)


def paint_all(truth, slide):
    grid = Grid(slide.width, slide.height, 1, 1)
    for box in grid.box.blocks(2048):
        truth.window(grid, box)


def ring_grid(count):
    across = int(np.ceil(np.sqrt(count)))
    angles = np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
    circle = 30 * np.column_stack([np.cos(angles), np.sin(angles)])
    centres = (np.column_stack(np.divmod(np.arange(count), across)) + 0.5) * SPACING
    return files.slide_of(across * SPACING, across * SPACING), (centres[:, None] + circle).round(2)


def write_cells(path):
    slide, rings = ring_grid(CELLS)
    with path.open("w") as file:
        file.write("[" + json.dumps(files.feature(files.square(0, 0, slide.width), name="target")))
        for number, ring in enumerate(rings):
            name = ("Tumor", "Stroma", "Immune cells")[number % 3]
            cell = files.feature(ring.tolist(), name=name, objectType="cell")
            file.write("," + json.dumps(cell, separators=(",", ":")))
        file.write("]")


def time_cells(path):
    with timed("cells"):
        labels_of(path, files.slide_of(10**5, 10**5), LabelSettings(target=["target"]))
    size_mb, (spent,) = path.stat().st_size / 1e6, seconds.pop("cells")
    print(f"GeoJSON of {CELLS:,} cells, {size_mb:.0f} MB: {spent:.1f} s, {peak_mb():.0f} MB")


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def in_own_process(function, path):
    """So that its peak memory is its own."""
    process = multiprocessing.get_context("spawn").Process(target=function, args=[path])
    process.start()
    process.join()


def time_outlines(count, folder):
    slide, rings = ring_grid(count)
    circles = shapely.polygons(rings)
    shapes = [Shape(polygon, "epithelium") for polygon in circles]
    sieve = [Shape(shapely.Polygon(files.square(0, 0, slide.width), rings), "epithelium")]

    for name, write in ("GeoJSON", write_geojson), ("NDPA", write_ndpa):
        with timed(f"write {name}"):
            write(folder / name, shapes, slide)
    with timed("write NDPA, as holes of one outline"):
        write_ndpa(folder / "NDPA, as holes of one outline", sieve, slide)
    listed = rings.tolist()
    (folder / "ASAP").write_text(files.asap(*map(files.asap_shape, listed)))
    (folder / "ImageScope").write_text(files.imagescope(files.layer(*map(files.region, listed))))
    del listed, shapes

    for name in "NDPA, as holes of one outline", "ImageScope", "ASAP", "NDPA", "GeoJSON":
        with timed(f"read {name}"):
            truth = labels_of(folder / name, slide, LabelSettings())
    with timed("paint the whole slide at level 0"):
        paint_all(truth, slide)


def time_mask(path):
    rng, count = np.random.default_rng(0), (-(-MASK_SIDE // 512)) ** 2
    # No two tiles are alike, so that none comes from a cache.
    tiles = (rng.integers(0, 2, (16, 16), "u1").repeat(32, 0).repeat(32, 1) for _ in range(count))
    shape = MASK_SIDE, MASK_SIDE
    tifffile.imwrite(path, tiles, shape=shape, dtype="u1", tile=(512, 512), compression="zlib")
    slide = files.slide_of(*shape)
    with timed("load"):
        truth = labels_of(path, slide, LabelSettings())
    with timed("read whole"):
        paint_all(truth, slide)
    (load,), (read,) = seconds.pop("load"), seconds.pop("read whole")
    print(f"{MASK_SIDE:,}² px mask: load {load:.1f} s, read whole {read:.1f} s, {peak_mb():.0f} MB")


def main():
    with TemporaryDirectory() as folder:
        in_own_process(time_mask, Path(folder, "mask.tif"))
        in_own_process(write_cells, Path(folder, "cells"))
        in_own_process(time_cells, Path(folder, "cells"))
        time_outlines(100, Path(folder))  # Imports happen here.
        for count in COUNTS:
            time_outlines(count, Path(folder))
    print(f"| CPU seconds | {COUNTS[0]:,} | {COUNTS[1]:,} | Ratio |\n|---|--:|--:|--:|")
    for name, (_, few, many) in seconds.items():
        print(f"| {name} | {few:.2f} | {many:.1f} | {many / few:.1f} |")


if __name__ == "__main__":
    main()
