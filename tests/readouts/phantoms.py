"""Slides drawn from formulas, at 1 µm/px. They share no code with the demo or the product."""

import csv
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from steadyslide.io.manifests.entry import Entry
from steadyslide.readouts.measure import measure_slides

BLUE, BROWN = np.array([0.65, 0.70, 0.29]), np.array([0.27, 0.57, 0.78])


@dataclass
class Phantom:
    height: np.ndarray  # below 0 in stroma, above 1 or NaN on glass
    reach: np.ndarray | float = 0.0  # the true stained height
    length_um: float = 0.0  # of the mid-line

    @property
    def epithelium(self):
        return (self.height >= 0) & (self.height <= 1)

    def image(self, dab=None, nuclei=0, glass=(242, 240, 243)):
        rng = np.random.default_rng(0)
        grain = cv2.GaussianBlur(rng.standard_normal(self.height.shape, np.float32), (0, 0), 1.5)
        if dab is None:
            dab = 0.45 * (self.epithelium & (self.height < self.reach)) * (1 + grain)
        blue = np.maximum((self.height <= 1) * 0.2 * (1 + grain), nuclei)
        rgb = glass * 10 ** -(blue[..., None] * BLUE + dab[..., None] * BROWN)
        return cv2.GaussianBlur(rgb.round().clip(0, 255).astype(np.uint8), (3, 3), 0.5)

    def save(self, folder, image=None, mask=None, name="phantom"):
        slide, annotation = folder / f"{name}.png", folder / f"{name}_mask.png"
        Image.fromarray(self.image() if image is None else image).save(slide, compress_level=0)
        mask = self.epithelium if mask is None else mask
        Image.fromarray(mask * np.uint8(255)).save(annotation)
        return Entry(slide, slide.name, annotation, mpp=1.0)


def plane(side, degrees=0):
    """Return positions from the centre as complex numbers, turned."""
    y, x = np.mgrid[:side, :side] + 0.5 - side / 2
    return (x + 1j * y) * np.exp(-1j * np.radians(degrees))


def strip(degrees=0, thickness=150, swell=0.0, wave=0, ridges=0, reach=0.5, half=280, side=800):
    """A band over stroma. `swell` varies its thickness, `wave` bends it, `ridges` its base."""

    def sides(along):
        surface = -thickness + wave * np.sin(along / 130)
        depth = thickness * (1 + swell * np.sin(along / 110 + 1))
        return surface + depth + ridges * np.sin(along / 16), surface

    at = plane(side, degrees)
    base, surface = sides(at.real)
    height = (base - at.imag) / (base - surface)
    height[(np.abs(at.real) > half) | (at.imag > 220)] = np.nan
    along = np.linspace(-half, half, 500)
    middle = np.mean(sides(along), axis=0) - ridges * np.sin(along / 16) / 2
    length = np.hypot(np.diff(along), np.diff(middle)).sum()
    return Phantom(height, reach(at.real) if callable(reach) else reach, length)


def arc(radius=250, thickness=120, swell=0.0, degrees=360, turn=0, reach=0.5, lumen=False):
    """A band around a core of stroma, or around a lumen inside stroma."""
    at = plane(800, turn)
    angle = np.angle(at)
    height = 0.5 + (np.abs(at) - radius) / (thickness * (1 + swell * np.sin(2 * angle)))
    height = 1 - height if lumen else height
    height[(np.abs(angle) > np.radians(degrees) / 2) | (np.abs(at) > 390)] = np.nan
    return Phantom(
        height, reach(radius * angle) if callable(reach) else reach, radius * np.radians(degrees)
    )


def lymphocytes(phantom, seed, nucleus=None):
    """Return an image with cells of 6 to 10 µm, alone or touching in twos and threes, and them.

    A cell is solid brown, or a brown ring around a nucleus of the given density.
    """
    rng, side, centres = np.random.default_rng(seed), len(phantom.height), []
    dab, nuclei = np.zeros((2, 4 * side, 4 * side), np.float32)
    for first in (np.mgrid[20:side:40, 20:side:40].reshape(2, -1).T @ (1, 1j)).tolist():
        x, y = int(first.real), int(first.imag)
        if not (phantom.height[y - 20 : y + 20, x - 20 : x + 20] <= 1).all():
            continue
        radius, turn = rng.uniform(3, 5), np.exp(2j * np.pi * rng.random())
        first += complex(*rng.uniform(-4, 4, 2))
        for offset in (0, 1, np.exp(1j * np.pi / 3))[: rng.integers(1, 4)]:
            centres.append(first + 2 * radius * turn * offset)
            place = round(4 * centres[-1].real), round(4 * centres[-1].imag)
            cv2.circle(dab, place, round(4 * radius), rng.uniform(0.5, 1), -1)
            if nucleus:
                cv2.circle(dab, place, round(2.5 * radius), 0.08, -1)
                cv2.circle(nuclei, place, round(2.5 * radius), nucleus, -1)
        # An unstained nucleus, as dark as the stained cells.
        cv2.circle(nuclei, (4 * x + 72, 4 * y + 72), 12, 0.9, -1)
    dab, nuclei = (
        cv2.resize(one, (side, side), interpolation=cv2.INTER_AREA) for one in (dab, nuclei)
    )
    return phantom.image(dab, nuclei), np.c_[np.real(centres), np.imag(centres)]


def dark_discs(radius):
    """Return tissue with 120 separate, dark cells, some of which blue nuclei overlap."""
    rng, phantom = np.random.default_rng(0), Phantom(np.full((600, 600), -1.0))
    phantom.height[:, 560:] = np.nan
    dab, nuclei = np.zeros((2, 2400, 2400), np.float32)
    for x, y in 45 * np.mgrid[1:11, 1:13].reshape(2, -1).T + rng.uniform(-5, 5, (120, 2)):
        cv2.circle(dab, (round(4 * x), round(4 * y)), round(4 * radius), 0.9, -1)
    for place in rng.integers(0, (2200, 2400), (1000, 2)).tolist():
        cv2.circle(nuclei, place, 13, 0.8, -1)
    planes = (cv2.resize(one, (600, 600), interpolation=cv2.INTER_AREA) for one in (dab, nuclei))
    return phantom, phantom.image(*planes)


def measure(entry, marker="p16", **options):
    options = {"epithelium": None, "out": entry.slide.parent / "out"} | options
    (outcome,) = measure_slides([entry], marker=marker, **options)
    return outcome


def height_errors(phantom, outcome):
    """Return each measured column's stained height less the truth at its middle."""
    with (outcome.folder / "heights.csv").open(encoding="utf-8") as file:
        rows = [(row["x_px"], row["y_px"], row["stained_height"]) for row in csv.DictReader(file)]
    x, y, heights = np.array(rows, float).T
    return (
        heights - np.broadcast_to(phantom.reach, phantom.height.shape)[y.astype(int), x.astype(int)]
    )
