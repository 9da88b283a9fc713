"""Write the synthetic cohort: slides, outlines, a manifest and the truth."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from steadyslide.core.errors import OutputError
from steadyslide.core.files import drafting, write_json
from steadyslide.core.geometry import Pixels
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
_STAINED_SHARE_OF_LYMPHOCYTES = {"cd3": 0.75, "cd8": 0.4}


def write_demo(folder: Path, seed: int = 0) -> None:
    """Write `manifest.csv`, `slides/*.ndpi` with their `.ndpa` outlines, and `truth.json`."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise OutputError(f"{folder} exists and is not an empty folder. Choose a new one.")
    with drafting(folder.resolve()) as draft:
        (draft / "slides").mkdir(parents=True)
        rows, truth = [("slide", "annotation", "patient", "domain", "split")], {}
        for number, split in enumerate(_SPLITS, start=1):
            rng = np.random.default_rng([seed, number])
            biopsy = grow_biopsy(rng, upside_down=number % 3 == 0)
            patient = f"synthetic_{number:02}"
            for domain, rgb, cells in _sections(biopsy, split, rng):
                name = f"slides/{patient}_{domain}.ndpi"
                _write_slide(draft / name, rgb, biopsy, rng)
                rows.append((name, f"{name}.ndpa", patient, f"synthetic-{domain}", split))
                truth[name] = _truth(biopsy, cells)
        with (draft / "manifest.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)
        write_json(draft / "truth.json", truth)


def _sections(
    biopsy: Biopsy, split: str, rng: np.random.Generator
) -> Iterator[tuple[str, Pixels, Numbers | None]]:
    """Yield each domain's name, its image, and its stained cells unless it shows p16."""
    p16 = stain_p16(biopsy, rng)
    yield "p16", scan(p16, _USUAL_SCANNER, rng), None
    if split != "test":
        return
    for domain, scanner in _SHIFTED_SCANNERS.items():
        yield domain, scan(p16, scanner, rng), None
    for marker, share in _STAINED_SHARE_OF_LYMPHOCYTES.items():
        cells = biopsy.lymphocytes[: round(share * len(biopsy.lymphocytes))]
        yield marker, scan(stain_cells(biopsy, cells, rng), _USUAL_SCANNER, rng), cells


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
