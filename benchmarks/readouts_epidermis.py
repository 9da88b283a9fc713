"""`measure` on real stained epithelium: detached strips, whose base is marked with a line.

Run from the project's root, with the real data in ../shared, and look at OUT/index.html:
python -m benchmarks.readouts_epidermis OUT
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

from PIL import Image

from steadyslide.io.manifests.entry import Entry
from steadyslide.readouts.measure import measure_slides
from tests.readouts.real_stains import images

SHARED = Path("../shared")
# Model-labelled, in pixels, and rough on purpose.
BASES = {
    "flg": [(0, 880), (1000, 1070), (1936, 1110)],
    "flg_rep": [(660, 0), (1080, 650), (1390, 1460)],
    "hspa2": [(0, 1300), (650, 930), (1936, 570)],
    "hspa2_rep": [(0, 440), (900, 900), (1936, 1470)],
    "k10": [(720, 0), (1080, 650), (1520, 1460)],
    "k10_rep": [(570, 0), (1200, 720), (1730, 1460)],
    "ki67": [(0, 810), (700, 1160), (1460, 1430)],
    "ki67_rep": [(700, 0), (1180, 700), (1550, 1460)],
}


def annotated(entry, folder):
    """Take all tissue for epithelium."""
    width, height = Image.open(entry.slide).size
    frame = [[(0, 0), (width, 0), (width, height), (0, height), (0, 0)]]
    shapes = {"epithelium": ("Polygon", frame), "basal": ("LineString", BASES[entry.slide.stem])}
    features = [
        {"geometry": {"type": kind, "coordinates": xy}, "properties": {"classification": name}}
        for name, (kind, xy) in shapes.items()
    ]
    (path := folder / f"{entry.slide.stem}.geojson").write_text(json.dumps(features))
    return replace(entry, annotation=path)


def main(out):
    (out / "annotations").mkdir(parents=True, exist_ok=True)
    entries = [annotated(entry, out / "annotations") for entry in images(SHARED, "epidermis")]
    strip = SHARED / "faults/dab-strip.tif"
    entries.append(Entry(strip, strip.name, SHARED / "faults/dab-strip_mask.png"))
    print("image | mm² | DAB share | measurable | stained height | DAB by tenth, from the base")
    for outcome in measure_slides(entries, marker="p16", epithelium=None, out=out):
        summary = outcome.summary
        *measured, rest = summary["length_mm_by_third"].values()
        print(
            outcome.slide,
            f"{summary['area_mm2']['epithelium']:.3f}",
            f"{summary['dab_share'] or 0:.1%}",
            f"{sum(measured) / max(sum(measured) + rest, 1e-9):.0%}",
            summary["mean_stained_height"],
            [round(100 * share) for share in (summary["dab_share_by_tenth"] or {}).values()],
            sep=" | ",
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
