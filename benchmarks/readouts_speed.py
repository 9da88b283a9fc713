"""CPU time and peak memory of `measure` against `segment`, as whole processes.

Run from the project's root, with the real data in ../shared:
python -m benchmarks.readouts_speed MODEL
"""

import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from steadyslide.data.demo.cohort import write_demo
from steadyslide.data.demo.ndpi import write_ndpi
from steadyslide.io.slides.slide import open_slide

SIDE = 12_288


def build(folder):
    """Repeat a demo biopsy; and real tumour, whose epithelium is many islands."""
    write_demo(folder / "demo")
    for marker in "p16", "cd3":
        with open_slide(folder / f"demo/slides/synthetic_11_{marker}.ndpi") as slide:
            biopsy = slide.read(grid := slide.grid(0.5), grid.box)
        write_ndpi(folder / f"{marker}.ndpi", np.tile(biopsy, (12, 8, 1)), 0.5)
    images = sorted(Path("../shared/data/epithelium/images").glob("vgh*"))
    mosaic = Image.new("RGB", (SIDE, SIDE))
    for number, (row, column) in enumerate(np.ndindex(18, 11)):
        mosaic.paste(Image.open(images[number % len(images)]), (1120 * column, 704 * row))
    write_ndpi(folder / "tumour.ndpi", np.asarray(mosaic), 0.5)
    (folder / "any_stain.yaml").write_text("stains: {max_eosin_share: 1}")


def run(call, slide, **options):
    with TemporaryDirectory() as out:
        options = {name: str(value) for name, value in options.items()} | {"out": out}
        code = (
            f"import steadyslide; assert steadyslide.{call}({str(slide)!r}, **{options})[0].summary"
        )
        with subprocess.Popen([sys.executable, "-c", code]) as process:
            _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(folder, model):
    # Built elsewhere, because a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(build, folder).result()
    print("slide | marker | segment s, MiB | measure s, MiB | ratio")
    for name, marker in (
        ("demo/slides/synthetic_11_p16.ndpi", "p16"),
        ("p16.ndpi", "p16"),
        ("cd3.ndpi", "cd3"),
        ("tumour.ndpi", "p16"),
        ("tumour.ndpi", "cd3"),
    ):
        slide, settings = folder / name, folder / "any_stain.yaml"
        base, base_mib = run("segment", slide, model=model)
        time, mib = run("measure", slide, marker=marker, epithelium=model, settings=settings)
        print(
            f"{name} | {marker} | {base:.1f}, {base_mib:.0f} | {time:.1f}, {mib:.0f} | "
            f"{time / base:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary), *sys.argv[1:])
