"""Write the synthetic cohort: slides, outlines, a manifest and the truth."""

import csv
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from steadyslide.core.errors import OutputError
from steadyslide.core.files import drafting, write_json
from steadyslide.core.geometry import Floats, Pixels
from steadyslide.data.demo.biopsy import MPP, Biopsy, Numbers, grow_biopsy
from steadyslide.data.demo.ndpi import write_ndpi
from steadyslide.data.demo.staining import Scanner, scan, stain_cells, stain_p16
from steadyslide.io.annotations.ndpa import write_ndpa
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.slides.slide import open_slide

_SPLITS = ("train",) * 8 + ("val",) * 2 + ("test",) * 2
_USUAL_SCANNER = Scanner()
_SHIFTED_SCANNERS = {
    "defocus": Scanner(blur_px=3.5),
    "scanner": Scanner(glass=(236, 229, 221), blur_px=1.2, noise=6, gains=(1.15, 1.55, 1.4)),
}
# Scanned again, and not outlined: three sections to train on, one to validate and one to test.
_RESCANNED = {1, 2, 3, 9, 11}
_NEW_SCANNER = Scanner(glass=(231, 220, 236), blur_px=3, noise=3, gains=(0.55, 1.1, 0.6))
_STAINED_SHARE_OF_LYMPHOCYTES = {"cd3": 0.75, "cd8": 0.4}


def write_demo(folder: Path, seed: int = 0) -> None:
    """Write `manifest.csv`, `slides/*.ndpi` with their `.ndpa` outlines, and `truth.json`."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise OutputError(f"{folder} exists and is not an empty folder. Choose a new one.")
    with drafting(folder.resolve()) as draft:
        (draft / "slides").mkdir(parents=True)
        rows, truth = [("slide", "annotation", "patient", "section", "domain", "split")], {}
        for number, split in enumerate(_SPLITS, start=1):
            rng = np.random.default_rng([seed, number])
            biopsy = grow_biopsy(rng, upside_down=number % 3 == 0)
            patient, p16 = f"synthetic_{number:02}", stain_p16(biopsy, rng)
            for domain, rgb, cells in _sections(biopsy, p16, split, rng):
                name = f"slides/{patient}_{domain}.ndpi"
                _write_slide(draft / name, rgb, biopsy, rng)
                section = "p16" * (domain == "p16")
                rows.append((name, f"{name}.ndpa", patient, section, f"synthetic-{domain}", split))
                truth[name] = _truth(biopsy, cells)
            if number in _RESCANNED:
                name = f"slides/{patient}_rescan.ndpi"
                write_ndpi(draft / name, scan(_moved(p16, rng), _NEW_SCANNER, rng), MPP, (0, 0))
                rows.append((name, "", patient, "p16", "synthetic-rescan", split))
        with (draft / "manifest.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)
        write_json(draft / "truth.json", truth)


def _sections(
    biopsy: Biopsy, p16: Floats, split: str, rng: np.random.Generator
) -> Iterator[tuple[str, Pixels, Numbers | None]]:
    """Yield each domain's name, its image, and its stained cells unless it shows p16."""
    yield "p16", scan(p16, _USUAL_SCANNER, rng), None
    if split != "test":
        return
    for domain, scanner in _SHIFTED_SCANNERS.items():
        yield domain, scan(p16, scanner, rng), None
    for marker, share in _STAINED_SHARE_OF_LYMPHOCYTES.items():
        cells = biopsy.lymphocytes[: round(share * len(biopsy.lymphocytes))]
        yield marker, scan(stain_cells(biopsy, cells, rng), _USUAL_SCANNER, rng), cells


def _moved(amounts: Floats, rng: np.random.Generator) -> Floats:
    """No slide lies in the same place twice."""
    size = amounts.shape[1::-1]
    matrix = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), rng.uniform(-2, 2), 1)
    shift = np.c_[np.zeros((2, 2)), rng.uniform(-20, 20, 2)]
    return np.asarray(cv2.warpAffine(amounts, matrix + shift, size))


def _write_slide(path: Path, rgb: Pixels, biopsy: Biopsy, rng: np.random.Generator) -> None:
    x_nm, y_nm = rng.integers(1_000_000, 9_000_000, 2).tolist()
    write_ndpi(path, rgb, MPP, (x_nm, -y_nm))
    with open_slide(path) as slide:
        outline = Shape(biopsy.outline, name="epithelium")
        write_ndpa(path.with_name(f"{path.name}.ndpa"), [outline], slide)


def _truth(biopsy: Biopsy, cells: Numbers | None) -> dict[str, object]:
    """Describe a slide in level-0 pixels."""
    if cells is not None:
        return {"stained_cells": cells.round(1).tolist()}
    stretches = [
        {"stained_height": round(height, 3), "mid_line": np.round(line.coords, 1).tolist()}
        for line, height in biopsy.stretches
    ]
    return {"stretches": stretches}
