"""Which real images are refused as H&E, what DAB share the others get, and the margin between.

Run from the project's root, with the real data in ../shared:
python -m benchmarks.readouts_stains [SET]...
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import skimage.data
from PIL import Image

from steadyslide.evaluation.stress import SIMULATIONS, Scanner
from steadyslide.readouts.estimation import MAX_PINK_DEGREES
from tests.readouts.real_cells import tone_alone
from tests.readouts.real_stains import images, is_ihc, pink_and_share

SHARED = Path("../shared")
IHC = "t_cells", "epidermis", "sections"
HE = "epithelium nuclei tubules lymphocytes mitoses lymphoma rescans protocols sections idc"
# The last one turns brown red and blue purple.
SCANNERS = *map(tone_alone, SIMULATIONS["test"]["scanner"]), Scanner((1, 1.15, 1), 1, 90, 1)


def report(name, slides, ihc):
    pink, share = np.array([pink_and_share(*slide) for slide in slides]).T
    refused, brown = pink > MAX_PINK_DEGREES, share > 0.01
    line = f"{name} | {len(slides)} images | {refused.sum()} refused"
    if ihc:
        print(f"{line} | pinkest {pink.max():.1f}°", flush=True)
        return
    print(
        f"{line} | largest share of the rest {share[~refused].max(initial=0):.2%} | least pink of "
        f"those that would pass 1%: {np.sort(pink[brown])[:3].round(1)}",
        flush=True,
    )
    for at in np.flatnonzero(brown & ~refused):
        print(f"  over 1%: {slides[at][0].name}, {share[at]:.1%}, {pink[at]:.1f}°")


def rescanned(entries, folder):
    for entry in entries:
        pixels = np.asarray(Image.open(entry.slide).convert("RGB"))
        for number, scanner in enumerate(SCANNERS):
            path = folder / f"{entry.slide.stem}_{number}.png"
            Image.fromarray(scanner(pixels, None, entry.mpp)).save(path, compress_level=0)
            yield path, entry.mpp


def main(folder, names):
    for name in names:
        for ihc in True, False:
            if own := [one for one in images(SHARED, name) if is_ihc(one) == ihc]:
                slides = [(one.slide, one.mpp) for one in own]
                report(f"{name}, {'IHC' if ihc else 'H&E'}", slides, ihc)
                if ihc:
                    report(f"{name}, simulated scanners", list(rescanned(own, folder)), ihc)
    # Images that no threshold was chosen on.
    Image.fromarray(skimage.data.immunohistochemistry()).save(folder / "colon.png")
    report("scikit-image's IHC", [(folder / "colon.png", 0.5)], True)
    report("ihc-jpeg2000.svs", [(SHARED / "formats/slides/ihc-jpeg2000.svs", None)], True)
    report("CMU-1, H&E", [(SHARED / "formats/slides/CMU-1-Small-Region.svs", None)], False)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary), sys.argv[1:] or dict.fromkeys([*IHC, *HE.split()]))
