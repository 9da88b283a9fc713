"""Measure tissue detection and the blur flag on real images.

Usage: python benchmarks/tissue.py FOLDER [TABLE...]
Prints the tables of docs/tissue.md, and draws the masks of each set into FOLDER.
Tables: faults, labels, rescans, scanners, pens, flags.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import shapely
from PIL import Image
from skimage.color import hed2rgb, rgb2hed

from steadyslide.data.tissue.background import mode_range_proportion, sharpest_edge
from steadyslide.data.tissue.detection import detect_tissue
from steadyslide.data.tissue.focus import MAX_BLURRED_SHARE, check_focus
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.io.annotations.reading import read_annotation
from steadyslide.io.slides.slide import open_slide

SHARED = Path(__file__).resolve().parents[2] / "shared"
GUESSED_MPP = {"lymphoma": 1, "epidermis": 0.2, "sections": 3.5}
FAULTS = {"dab-strip.tif": 0.5, "warm-glass.png": 1, "pale-fat.jpg": 1, "red-pen.png": 16}
SLIDES = {"CMU-1-Small-Region.svs": None, "ihc-jpeg2000.svs": None}
THESIS_TILE = 128  # at 1 µm/px
SHEET_SIDE, SHEET_COLUMNS, SHEET_ROWS = 150, 10, 6
PENS = {
    "red": (205, 40, 65),
    "green": (20, 150, 120),
    "blue": (30, 60, 190),
    "black": (35, 33, 32),
    "purple": (110, 40, 160),
    "orange": (240, 130, 30),
    "navy": (40, 45, 110),
    "pink": (240, 60, 160),
    "brown": (110, 70, 40),
}


def as_pixels(values):
    return np.rint(values).clip(0, 255).astype(np.uint8)


def restained(rgb, mixing):
    """Mix the amounts of haematoxylin, eosin and DAB anew."""
    return as_pixels(hed2rgb(rgb2hed(rgb) @ np.array(mixing)) * 255)


def vignetted(rgb, _):
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in rgb.shape[:2]), indexing="ij")
    return rgb * (1 - (x**2 + y**2)[..., None] / 2 * (0.2, 0.14, 0.1))


VERSIONS = {
    "simulated blur": lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 6),
    "simulated pale": lambda rgb: restained(rgb, np.eye(3) / 4),
    "simulated DAB only": lambda rgb: restained(rgb, [[0, 0, 0.5], [0, 0, 0], [0, 0, 0]]),
}
# Each changes an overview, given its glass.
SCANNERS = {
    "Yellow glass": lambda rgb, glass: rgb / glass * (250, 225, 170),
    "Green glass": lambda rgb, glass: rgb / glass * (215, 228, 185),
    "Cyan glass": lambda rgb, glass: rgb / glass * (200, 250, 250),
    "Pink glass": lambda rgb, glass: rgb / glass * (245, 225, 235),
    "Dim glass": lambda rgb, glass: rgb / glass * (175, 175, 170),
    "Corners 10 to 20% darker": vignetted,
    "Half the density": lambda rgb, glass: glass * (rgb / glass) ** 0.5,
    "JPEG of quality 80": lambda rgb, _: cv2.imdecode(
        cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 80])[1], cv2.IMREAD_COLOR
    )[..., ::-1],
}


def rows_of(name):
    folder = SHARED / "data" / name
    for row in csv.DictReader((folder / "manifest.csv").read_text().splitlines()):
        paths = {key: folder / row[key] for key in ("slide", "annotation") if key in row}
        yield row | paths | {"mpp": float(row.get("mpp") or GUESSED_MPP[name])}


def tissue_of(path, mpp):
    with open_slide(path, mpp) as slide:
        return find_tissue(slide)


def dice(one, other):
    return 2 * (one & other).sum() / max(one.sum() + other.sum(), 1)


def print_table(columns, rows):
    print("|", " | ".join(columns), "|\n|---|" + "--:|" * (len(columns) - 1))
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()


def draw_sheet(path, tissues):
    """Outline the masks, those with the least tissue first."""
    sheet = Image.new("RGB", (SHEET_SIDE * SHEET_COLUMNS, SHEET_SIDE * SHEET_ROWS))
    ordered = sorted(tissues, key=lambda tissue: tissue.mask.mean())
    for tissue, (row, column) in zip(ordered, np.ndindex(SHEET_ROWS, SHEET_COLUMNS), strict=False):
        zoom = (SHEET_SIDE - 2) / max(tissue.mask.shape)
        panel, mask = (
            cv2.resize(each, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
            for each in (tissue.overview, tissue.mask.view(np.uint8))
        )
        panel[mask == 0] = panel[mask == 0] // 2 + np.uint8([0, 100, 0])
        sheet.paste(Image.fromarray(panel), (column * SHEET_SIDE, row * SHEET_SIDE))
    sheet.save(path)


def faults(_):
    def rows():
        photograph = {"../data/epidermis/images/hspa2_rep.jpg": 0.2}
        for name, mpp in (FAULTS | photograph).items():
            path = SHARED / "faults" / name
            with open_slide(path, mpp) as slide:
                found = find_tissue(slide).window(slide.grid(mpp), slide.box)
            mask = path.with_name(f"{path.stem}_mask.png")
            marked = mask.exists() and found[np.asarray(Image.open(mask).convert("L")) > 0].mean()
            areas = f"{found.sum() * mpp**2 / 1e6:.3f}", f"{found.mean():.1%}"
            yield f"`{path.name}`", *areas, "" if marked is False else f"{marked:.1%}"

    print_table(["File", "mm²", "Of the image", "Of its mask"], rows())


def count_labelled(row, version, scratch):
    """Return the labelled pixels or points: all, and those that each method calls glass."""
    path = row["slide"]
    if version:
        path = scratch / "simulated.bmp"
        Image.fromarray(VERSIONS[version](np.asarray(Image.open(row["slide"])))).save(path)
    with open_slide(path, row["mpp"]) as slide:
        grid = slide.grid(1)
        ours = find_tissue(slide).window(grid, grid.box)
        thesis = np.zeros_like(ours)
        for box in grid.box.blocks(THESIS_TILE):
            tile = slide.read(grid, box)
            is_kept = mode_range_proportion(tile) <= 0.85 and sharpest_edge(tile) >= 40
            thesis[box.within(grid.box)] = is_kept
        if row["annotation"].suffix == ".png":
            mask = Image.open(row["annotation"]).resize(ours.shape[::-1], Image.Resampling.NEAREST)
            at = np.nonzero(np.asarray(mask))
        else:
            shapes = [shape.geometry for shape in read_annotation(row["annotation"], slide).shapes]
            x, y = grid.from_level0(shapely.get_coordinates(shapes)).astype(int).T
            at = y.clip(0, grid.height - 1), x.clip(0, grid.width - 1)
    return len(at[0]), np.sum(~ours[at]), np.sum(~thesis[at])


def labels(folder):
    def rows():
        sets = ["tubules", "t_cells", "nuclei", "lymphocytes", "mitoses", "epithelium"]
        cases = [(name, None) for name in sets] + [("epithelium", each) for each in VERSIONS]
        for name, version in cases:
            chosen = list(rows_of(name))[:: 3 if version else 1]
            counts = [count_labelled(row, version, folder) for row in chosen]
            total, *lost = np.sum(counts, axis=0)
            title = ", ".join(filter(None, [f"`{name}`", version]))
            yield title, len(chosen), *(f"{count / total:.2%}" for count in lost)

    print_table(["Labels called glass", "Images", "Detector", "Thesis's rule"], rows())


def rescans(_):
    first, scores = {}, []
    for row in rows_of("rescans"):
        mask = tissue_of(row["slide"], row["mpp"]).mask
        if first.setdefault(row["section"], mask) is not mask:
            scores.append(dice(first[row["section"]], mask))
    print_table(["Rescans", "Mean Dice", "Lowest"], [summarised(len(scores), scores, ".4f")])


def summarised(title, values, style):
    return title, format(np.mean(values), style), format(min(values), style)


def scanners(_):
    inputs = [(SHARED / "faults" / name, mpp) for name, mpp in FAULTS.items()]
    inputs += [(SHARED / "formats/slides" / name, mpp) for name, mpp in SLIDES.items()]
    inputs += [(row["slide"], row["mpp"]) for n in ("epidermis", "sections") for row in rows_of(n)]
    scores = defaultdict(list)
    for path, mpp in inputs:
        tissue = tissue_of(path, mpp)
        coarse = tissue.grid.scale_x * (mpp or 0.5)
        for name, change in SCANNERS.items():
            changed = as_pixels(change(tissue.overview, np.array(tissue.glass_rgb)))
            found = detect_tissue(changed, coarse, tissue.grid.scale_x)
            scores[name].append(dice(tissue.mask, found.mask))
    rows = (summarised(name, values, ".3f") for name, values in scores.items())
    print_table([f"Simulated on {len(inputs)} images", "Mean Dice", "Lowest"], rows)


def pens(_):
    """Draw the real red pen's streaks in other colours, beside and across other tissue."""
    green = np.asarray(Image.open(SHARED / "faults/red-pen.png"))[..., 1]
    real = np.log(242 / (green + 1.0)) / 1.8
    amount = np.zeros((600, 900))
    amount[20:390, 800:880], amount[300:380, 280:650] = (part := real[230:600, 60:140]), part.T
    amount[430:495, 670:880] = real[80:145, 430:640]
    amount[amount < 0.05] = 0
    is_far = cv2.dilate(np.uint8(amount > 0), np.ones((15, 15))) == 0
    slides = []
    for row in list(rows_of("sections"))[:2]:
        tissue = tissue_of(row["slide"], row["mpp"])
        slide = np.full((*amount.shape, 3), tissue.glass_rgb)
        slide[100 : 100 + tissue.grid.height, : tissue.grid.width] = tissue.overview
        slides.append((slide, detect_tissue(as_pixels(slide), 16).mask & is_far))

    def cells(colour):
        for slide, clean in slides:
            drawn = as_pixels(slide * np.divide(colour, 242) ** amount[..., None])
            mask = detect_tissue(drawn, 16).mask
            yield from (f"{mask[amount > 0.3].mean():.0%}", f"{1 - mask[clean].mean():.1%}")

    columns = ["Simulated pen", "Kept on H&E", "H&E lost", "Kept on IHC", "IHC lost"]
    print_table(columns, ([name, *cells(colour)] for name, colour in PENS.items()))


def flags(folder):
    def rows():
        for name in sorted(path.parent.name for path in SHARED.glob("data/*/manifest.csv")):
            tissues, shares = [], {}
            for row in list(rows_of(name))[:: 10 if name == "idc" else 1]:
                with open_slide(row["slide"], row["mpp"]) as slide:
                    tissues.append(find_tissue(slide))
                    if focus := check_focus(slide, tissues[-1]):
                        shares[row["slide"].stem] = focus.share
            draw_sheet(folder / f"{name}.png", tissues)
            blurred = [stem for stem, share in shares.items() if share > MAX_BLURRED_SHARE]
            print(*blurred, file=sys.stderr)
            inked = sum(tissue.ink.any() for tissue in tissues)
            empty = sum(not tissue.mask.any() for tissue in tissues)
            yield f"`{name}`", len(tissues), len(blurred) if shares else "too coarse", inked, empty

    print_table(["Set", "Images", "Blur", "Pen", "Empty"], rows())


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if not SHARED.is_dir():
        sys.exit("Skipped: this needs the real slides and labels in ../shared.")
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for table in (faults, labels, rescans, scanners, pens, flags):
        if table.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            table(folder)


if __name__ == "__main__":
    main()
