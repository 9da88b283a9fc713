"""Draws the README's picture, after `make run`: python docs/picture.py"""

from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure
from PIL import Image

import steadyslide

TITLES = {"p16": "As trained", "defocus": "Out of focus", "scanner": "Another scanner"}
TITLES |= {"cd3": "Another stain"}

figure = Figure((12, 2.75), layout="constrained")
slides = [f"data/slides/synthetic_11_{domain}.ndpi" for domain in TITLES]
with TemporaryDirectory() as out:
    outcomes = steadyslide.segment(slides, model="models/best", out=out)
    for axes, title, outcome in zip(figure.subplots(1, 4), TITLES.values(), outcomes, strict=True):
        axes.imshow(Image.open(outcome.folder / "overlay.jpg").copy())
        axes.set_title(f"{title} (synthetic)")
        axes.set_axis_off()
figure.savefig(Path(__file__).with_name("demo.jpg"), dpi=130)
