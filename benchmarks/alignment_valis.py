"""VALIS on the serial sections, with its VGG matcher: the default one must download weights.

Run in an environment with valis-wsi==1.2.0 and pyvips-binary: python benchmarks/alignment_valis.py
"""

import csv
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np

# Importing VALIS builds its default matcher, which isn't used here.
with (
    mock.patch("kornia.feature.DISK.from_pretrained"),
    mock.patch("kornia.feature.LightGlueMatcher"),
):
    from valis import feature_detectors, feature_matcher, registration, slide_io

SECTIONS = Path(__file__).parents[2] / "shared/data/sections"


def landmark_error(fixed, moving):
    files = [str(SECTIONS / row["slide"]) for row in (fixed, moving)]
    marks = [
        np.loadtxt(SECTIONS / r["landmarks"], delimiter=",", skiprows=1) for r in (fixed, moving)
    ]
    # JPEG needs no Bio-Formats, which VALIS would download.
    with TemporaryDirectory() as out, mock.patch.object(slide_io, "init_jvm", side_effect=OSError):
        valis = registration.Valis(
            str(SECTIONS / "images"),
            out,
            img_list=files,
            reference_img_f=files[0],
            align_to_reference=True,
            matcher=feature_matcher.Matcher(feature_detector=feature_detectors.VggFD()),
        )
        valis.register(reader_cls=slide_io.VipsSlideReader)
        source, target = map(valis.get_slide, files)
        carried = source.warp_xy_from_to(marks[0], target)
    return np.hypot(*(carried - marks[1]).T).mean() / np.hypot(*target.slide_dimensions_wh[0])


def main():
    with (SECTIONS / "manifest.csv").open() as file:
        rows = list(csv.DictReader(file))
    references = {row["block"]: row for row in rows if row["slide"].endswith("_he.jpg")}
    errors = []
    for row in rows:
        if row not in references.values():
            started = time.process_time()
            errors.append(landmark_error(references[row["block"]], row))
            print(f"{row['slide']}: {errors[-1]:.2%} in {time.process_time() - started:.0f} CPU s")
    print(f"Mean: {np.mean(errors):.2%}")


if __name__ == "__main__":
    main()
