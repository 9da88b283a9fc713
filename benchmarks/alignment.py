"""How well and how fast `align` registers real rescans, serial sections and a whole slide.

Run from the project's root, with the real data in ../shared:
python -m benchmarks.alignment rescans|refusals|crops|sections|warp|slide [FOLDER for its slides]
"""

import csv
import json
import sys
import time
from itertools import combinations, permutations, product
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image

from benchmarks.speed.processes import ROOT, run
from steadyslide.core.errors import AlignmentError
from steadyslide.core.geometry import Box, Grid
from steadyslide.core.transforms import Field, Transform
from steadyslide.data.alignment.patches import Pair
from steadyslide.data.alignment.record import Alignment
from steadyslide.data.alignment.registration import register
from steadyslide.data.alignment.rescans import MIN_SHARE, fit_rescan
from steadyslide.data.alignment.sections import MIN_LEAD, choose_start
from steadyslide.data.alignment.starts import rough_starts
from steadyslide.data.alignment.views import view_tissue
from steadyslide.data.alignment.warping import warp
from steadyslide.data.tiles.fingerprints import band_pass
from steadyslide.io.slides.slide import open_slide
from tests.data.alignment.made import similarity, transformed
from tests.io.slides.made import write_svs

DATA = ROOT.parent / "shared/data"
SIDE = 20_000


def rows_of(name, by):
    groups = {}
    with (DATA / name / "manifest.csv").open() as file:
        for row in csv.DictReader(file):
            groups.setdefault(row[by], []).append(row | {"slide": DATA / name / row["slide"]})
    return list(groups.values())


def opened(row):
    return open_slide(row["slide"], float(row["mpp"]) if row.get("mpp") else None)


def pair_of(*rows):
    return Pair(*(view_tissue(opened(row)).in_grey() for row in rows))


def pixels(path):
    return np.asarray(Image.open(path).convert("RGB"))


def left_over(alignment, fixed, moving):
    """Return the mean shift that plain cross-correlation still finds in tiles of level 0."""
    grid = fixed.grid(None)
    # A lens that is out of focus inverts fine detail, which then matches best on a ring.
    scale = 3 if "out-of-focus" in moving.path.name else 1.5
    images = fixed.read(grid, grid.box), warp(alignment, moving, grid, grid.box)[0]
    first, second = (band_pass(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), scale) for rgb in images)
    shifts = []
    for tile in grid.box.expanded(-16).blocks(96):
        patch, area = first[tile.within(grid.box)], second[tile.expanded(12).within(grid.box)]
        if patch.shape == (96, 96) and patch.std() > 1.5:
            peak = cv2.minMaxLoc(cv2.matchTemplate(area, patch, cv2.TM_CCOEFF_NORMED))[3]
            shifts.append(np.hypot(*np.subtract(peak, 12)))
    return np.mean(shifts)


def rescans():
    seconds, shifts, shares, fits, bent, called_rescan = [], [], [], [], 0, 0
    for first, row in (
        (rows[0], row) for rows in rows_of("rescans", "section") for row in rows[1:]
    ):
        with opened(first) as fixed, opened(row) as moving:
            started = time.process_time()
            alignment = register(fixed, moving, same_glass=True)
            seconds += [time.process_time() - started] * (fixed.width == 512)
            shifts.append(left_over(alignment, fixed, moving))
            called_rescan += register(fixed, moving).same_glass
        pair = pair_of(first, row)
        shares.append(fit_rescan(pair, next(rough_starts(pair))).share)
        fits.append(alignment.fit)
        bent += alignment.transform.field is not None
    print(f"{len(shifts)} aligned, {bent} with a field, {called_rescan} told to be rescans")
    print(f"Lowest share {min(shares):.2f}, of {MIN_SHARE} needed; lowest fit {min(fits):.2f}")
    print(f"Shift left: mean {np.mean(shifts):.2f} px, worst pair {max(shifts):.2f} px")
    print(f"CPU s at 512 px: median {np.median(seconds):.3f}, most {max(seconds):.3f}")


def refusals():
    sections, blocks = rows_of("rescans", "section"), rows_of("sections", "block")
    fields = rows_of("protocols", "patient")
    groups = {
        "Other sections": [
            (a[0], b[n % len(b)]) for n, (a, b) in enumerate(permutations(sections, 2))
        ],
        "Other blocks": [*product(*blocks), *product(*blocks[::-1])],
        "Serial sections": [pair for block in blocks for pair in permutations(block, 2)],
        "Serial fields of 112 µm": [(field[0], field[7]) for field in fields],
    }
    for name, pairs in groups.items():
        shares, leads = [], []
        for rows in pairs:
            pair = pair_of(*rows)
            starts = list(rough_starts(pair))
            shares.append(max(fit_rescan(pair, start).share for start in starts))
            leads.append(choose_start(pair, starts).score)
        as_rescan, as_sections = np.array(shares) >= MIN_SHARE, np.array(leads) >= MIN_LEAD
        print(
            f"{name}, {len(pairs)} pairs: {as_rescan.sum()} pass as rescans (highest share "
            f"{max(shares):.2f}), {as_sections.sum()} as sections (leads {min(leads):.3f} to "
            f"{max(leads):.3f}, of {MIN_LEAD} needed)",
            flush=True,
        )


def crops(work):
    """Turn, mirror, scale and crop one scan of a real pair; the pair as it is gives the truth."""
    rng = np.random.default_rng(0)
    pairs = [rows for rows in rows_of("rescans", "section") if "mitos" in rows[0]["section"]]
    for kept in 1, 1 / 2, 1 / 4, 1 / 6:
        errors = []
        for first, second in pairs * 4:
            zoom, side = 2 ** rng.uniform(-1, 1), 1024 * kept
            centre = rng.uniform((340, 212), (940, 812))
            size = (round(side * zoom),) * 2
            matrix = similarity(rng.uniform(0, 360), zoom, rng.random() < 0.5, centre, size)
            Image.fromarray(transformed(pixels(second["slide"]), matrix, size)).save(work / "a.png")
            with open_slide(first["slide"]) as fixed, open_slide(work / "a.png") as moving:
                points = centre + rng.uniform(-side / 5, side / 5, (50, 2))
                truth = Transform.of(matrix).forward(
                    register(fixed, opened(second)).to_moving(points)
                )
                try:
                    found = register(fixed, moving).to_fixed(truth)
                    errors.append(np.hypot(*(found - points).T).mean())
                except AlignmentError:
                    continue
        print(f"A crop of {side:.0f} px: {len(errors)} of 16 aligned, worst {max(errors):.1f} px")


def sections():
    errors, others = [], []
    for block in rows_of("sections", "block"):
        block.sort(key=lambda row: not row["slide"].stem.endswith("_he"))
        for rows in combinations(block, 2):
            files = (DATA / "sections" / row["landmarks"] for row in rows)
            marks, truth = (np.loadtxt(file, delimiter=",", skiprows=1) for file in files)
            with opened(rows[0]) as fixed, opened(rows[1]) as moving:
                started = time.process_time()
                there = register(fixed, moving)
                seconds, back = time.process_time() - started, register(moving, fixed)
            terms = np.c_[marks, np.ones(len(marks))]
            best_affine = terms @ np.linalg.lstsq(terms, truth)[0]
            misses = (
                there.to_moving(marks) - truth,
                back.to_moving(truth) - marks,
                best_affine - truth,
            )
            error = [np.hypot(*m.T).mean() / np.hypot(moving.width, moving.height) for m in misses]
            (errors if rows[0] is block[0] else others).append(error)
            names = " to ".join(row["slide"].stem for row in rows)
            print(f"{names}: {error[0]:.2%}, back {error[1]:.2%}, fit {there.fit}, {seconds:.1f} s")
    for name, some in ("H&E and each stain", errors), ("Two IHC stains", others):
        there, back, best_affine = np.mean(some, axis=0)
        print(f"{name}: {there:.3%}, back {back:.3%}; the landmarks' own affine {best_affine:.3%}")


def whole_slides(work):
    """Return a mosaic of real images, its rescan in a Hamamatsu's colours, and the true map."""
    matrix = similarity(97.3, 0.5 / 0.46, True, (SIDE / 2 + 310.4, SIDE / 2 - 220.7), (SIDE, SIDE))
    paths = work / "fixed.svs", work / "moving.svs"
    if paths[1].exists():
        return *paths, Transform.of(matrix)
    rng, images = np.random.default_rng(0), sorted(DATA.glob("epithelium/images/[nv]*"))
    rgb = np.full((SIDE, SIDE, 3), 243, np.uint8)
    for tile in Box(0, 0, SIDE, SIDE).blocks(700):
        if np.hypot(tile.x + 350 - SIDE / 2, tile.y + 350 - SIDE / 2) < 0.46 * SIDE:
            image = np.rot90(pixels(images[rng.integers(len(images))]), rng.integers(4))
            rgb[tile.y : tile.bottom, tile.x : tile.right] = image[: tile.height, : tile.width]
    write_svs(paths[0], rgb, 0.5, (1, 4, 16))
    aperio, hamamatsu = (
        cv2.resize(pixels(path), None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA)
        for path in sorted(DATA.glob("rescans/images/mitos_03*"))
    )
    terms = np.c_[aperio.reshape(-1, 3), np.ones(aperio.size // 3)]
    colours = np.linalg.lstsq(terms, hamamatsu.reshape(-1, 3))[0].T
    rgb = cv2.transform(transformed(rgb, matrix, (SIDE, SIDE)), colours)
    write_svs(paths[1], cv2.GaussianBlur(rgb, (0, 0), 0.8), 0.46, (1, 4, 16))
    return *paths, Transform.of(matrix)


def slide(work):
    fixed, moving, truth = whole_slides(work)
    points = np.random.default_rng(0).uniform(0.2 * SIDE, 0.8 * SIDE, (1000, 2))
    marks, out = work / "points.geojson", work / "out"
    marks.write_text(json.dumps({"type": "MultiPoint", "coordinates": points.tolist()}))
    for _ in range(3):
        cost = run("steadyslide", "align", fixed, moving, "--out", out, "--annotation", marks)
        (feature,) = json.loads((out / "annotation.geojson").read_text())["features"]
        errors = 0.46 * np.hypot(*(feature["geometry"]["coordinates"] - truth.forward(points)).T)
        print(
            f"Mean {errors.mean():.3f} µm, most {errors.max():.3f} µm; {cost.seconds:.1f} s, "
            f"{cost.cpu_seconds:.1f} CPU s, {cost.gib:.2f} GiB"
        )


def warp_speed(work):
    _, path, truth = whole_slides(work)
    shifts = np.random.default_rng(0).normal(0, 5, (16, 16, 2))
    bent = Transform(truth.affine, Field.of(np.zeros(2), np.full(2, SIDE / 15), shifts))

    def speed(job, *arguments):
        with open_slide(path) as moving:  # with no tiles in its cache
            started = time.process_time()
            job(moving, *arguments)
        return box.area / 1e6 / (time.process_time() - started)

    def of_pixels(moving, alignment):
        warp(alignment, moving, grid, box)

    def of_classes(_, alignment):
        warp(alignment, lambda _, at: np.zeros((at.height, at.width), np.uint8), grid, box, grid)

    for scale in 1, 2, 4:
        grid = Grid.spanning(Box(0, 0, SIDE, SIDE), scale, scale)
        box = Box(grid.width // 2, grid.height // 2, 0, 0).expanded(1536)
        direct = speed(
            lambda moving, *place: moving.read(*place),
            Grid(0, 0, *np.divide(grid.scale, 0.46 / 0.5)),
            box,
        )
        print(f"At {scale} px, Mpx per CPU s: a direct read {direct:.0f}")
        for name, transform in ("affine", truth), ("with a field", bent):
            alignment = Alignment(transform, Box(0, 0, SIDE, SIDE), True, 1, 0)
            speeds = speed(of_pixels, alignment), speed(of_classes, alignment)
            print("  {}: pixels {:.0f}, classes {:.0f}".format(name, *speeds))


def main(part, folder=None):
    if not DATA.exists():
        sys.exit(f"Skipped: {DATA} is absent.")
    if plain := {"rescans": rescans, "refusals": refusals, "sections": sections}.get(part):
        return plain()
    with TemporaryDirectory() as scratch:
        return {"crops": crops, "slide": slide, "warp": warp_speed}[part](Path(folder or scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
