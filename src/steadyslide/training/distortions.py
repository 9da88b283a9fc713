"""The distortions of Stability Training.

Their parameters are drawn per image with NumPy, so that a step depends on its seed alone. They
are applied to the whole batch as tensor operations, on the device that trains.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

from steadyslide.core.stains import STAIN_MATRIX
from steadyslide.settings.training import Property, RunSettings

Tensor = Any
Draws = dict[str, NDArray[Any]]

THESIS_MPP = 0.2276
_PATCH_CELLS = 4
_MAX_BLUR_UM = 2.2
_MAX_SHARPEN, _SHARPEN_PX = 1.5, 0.8


@dataclass(frozen=True)
class Combination:
    """A column of the thesis's table 4.7; blur is in its pixels."""

    colour: tuple[float, float, float]
    contrast: tuple[float, float]
    brightness: tuple[float, float]
    blur_radius: int
    blur_sigma: float


COMBINATIONS = {
    "d1": Combination((5, 0, 5), (0.8, 1.2), (0.7, 1.3), 0, 0),
    "d2": Combination((5, 0, 5), (0.8, 1.2), (0.7, 1.3), 2, 1),
    "d3": Combination((20, 0, 20), (0.6, 1.6), (0.5, 1.5), 2, 5),
    "d4": Combination((20, 20, 20), (0.6, 1.6), (0.5, 1.5), 4, 5),
}


@dataclass(frozen=True)
class Distorter:
    run: RunSettings
    mpp: float
    size: int
    shifts: bool = False  # by a pixel, where an output value stands for several

    def draw(self, rng: np.random.Generator, count: int) -> Draws:
        """Return the parameters for `count` images; a property that is off has none."""
        family = self._draw_stain if self.run.distortion == "stain" else self._draw_thesis
        draws = {
            name: values
            for kind, drawn in family(rng, count).items()
            if self.run.only in (None, kind)
            for name, values in drawn.items()
        }
        if self.run.local:
            draws["where"] = rng.normal(0.5, 1.5, (count, _PATCH_CELLS, _PATCH_CELLS, 1))
        return {name: values.astype(np.float32) for name, values in draws.items()}

    def apply(self, rgb: Tensor, draws: dict[str, Tensor]) -> Tensor:
        """Distort float images with values from 0 to 255."""
        image = rgb
        if "mixing" in draws:
            density = -ops.log(ops.maximum(image, 1) / 255)
            density = ops.matmul(ops.reshape(density, (-1, self.size**2, 3)), draws["mixing"])
            density = ops.reshape(density, (-1, self.size, self.size, 3))
            # The extra stain binds to tissue, and leaves glass clear.
            tissue = ops.minimum(4 * ops.mean(density, -1, keepdims=True), 1)
            patches = ops.relu(self._smooth(draws["patches"])) * tissue
            image = 255 * ops.exp(-ops.relu(density + patches * draws["patch_stain"]))
        if "shift" in draws:
            image = image + draws["shift"]
        if "gamma" in draws:
            image = 255 * ops.exp(draws["gamma"] * ops.log(ops.maximum(image, 1) / 255))
        if "contrast" in draws:
            mean = ops.mean(image, (1, 2), keepdims=True)
            image = (image - mean) * draws["contrast"] + mean
        if "brightness" in draws:
            image = ops.clip(image * draws["brightness"], 0, 255)
        if "sigma" in draws:
            image = self._filter(image, self._kernels(draws))
        if "noise_rows" in draws:
            image = image + ops.sin(draws["noise_rows"] * draws["noise_columns"]) * draws["noise"]
        if "where" in draws:
            image = rgb + ops.clip(self._smooth(draws["where"]), 0, 1) * (image - rgb)
        return ops.clip(image, 0, 255)

    def _draw_thesis(self, rng: np.random.Generator, count: int) -> dict[Property, Draws]:
        limits = COMBINATIONS[self.run.distortion]
        scale = THESIS_MPP / self.mpp
        drawn: dict[Property, Draws] = {
            "colour": {"shift": rng.uniform(-1, 1, (count, 1, 1, 3)) * limits.colour},
            "contrast": {"contrast": rng.uniform(*limits.contrast, (count, 1, 1, 1))},
            "brightness": {"brightness": rng.uniform(*limits.brightness, (count, 1, 1, 1))},
        }
        if limits.blur_radius:
            drawn["blur"] = {
                "sigma": rng.uniform(0, limits.blur_sigma * scale, (count, 1, 1)),
                "radius": np.full((count, 1, 1), max(round(limits.blur_radius * scale), 1)),
            }
        return drawn

    def _draw_stain(self, rng: np.random.Generator, count: int) -> dict[Property, Draws]:
        def sometimes(share: float, dimensions: int) -> NDArray[np.bool_]:
            return rng.random((count,) + (1,) * (dimensions - 1)) < share

        vectors = np.abs(STAIN_MATRIX + rng.uniform(-0.2, 0.2, (count, 3, 3)))
        vectors /= np.linalg.norm(vectors, axis=-1, keepdims=True)
        strengths = np.exp(rng.uniform(-0.9, 0.5, (count, 3, 1)))
        patches = rng.normal(0, 0.4, (count, _PATCH_CELLS, _PATCH_CELLS, 1)) * sometimes(0.5, 4)
        sigma = rng.uniform(0, _MAX_BLUR_UM / self.mpp, (count, 1, 1)) * sometimes(0.6, 3)
        saturation = rng.uniform(0.4, 1.3, (count, 1, 1))
        fading = saturation * np.eye(3) + (1 - saturation) / 3
        tone = rng.uniform(-0.5, 0.4, (count, 1, 1, 1)) + rng.uniform(-0.2, 0.2, (count, 1, 1, 3))
        return {
            "colour": {
                "mixing": np.linalg.inv(STAIN_MATRIX) @ (strengths * vectors) @ fading,
                "patches": patches,
                "patch_stain": rng.uniform(0.2, 0.9, (count, 1, 1, 3)),
            },
            "contrast": {"gamma": np.exp(tone)},
            "brightness": {"brightness": rng.uniform(0.85, 1.1, (count, 1, 1, 1))},
            "blur": {
                "sigma": sigma,
                "radius": np.ceil(3 * sigma) + 2,
                "sharpen": rng.uniform(0, _MAX_SHARPEN, (count, 1, 1)) * sometimes(0.4, 3),
                "offset": rng.integers(-1, 2, (count, 1, 1)) * self.shifts,
            },
            # The sine of a large outer product is white noise, at a fraction of the draws.
            "noise": {
                "noise": rng.uniform(0, 8, (count, 1, 1, 1)),
                "noise_rows": rng.uniform(10, 50, (count, self.size, 1, 3)),
                "noise_columns": rng.uniform(10, 50, (count, 1, self.size, 3)),
            },
        }

    def _smooth(self, cells: Tensor) -> Tensor:
        return ops.image.resize(cells, (self.size, self.size), "bilinear")

    def _kernels(self, draws: dict[str, Tensor]) -> Tensor:
        """Return a banded matrix for each image, which filters one of its axes."""
        steps = np.arange(self.size, dtype=np.float32)
        centres = ops.clip(steps[:, None] + draws.get("offset", 0), 0, self.size - 1)
        distance = ops.abs(centres - steps)

        def gaussian(sigma: Tensor) -> Tensor:
            exponent = -0.5 * ops.square(distance / ops.maximum(sigma, 1e-3))
            band = ops.exp(ops.maximum(exponent, -30))
            band = ops.where(ops.less_equal(distance, draws["radius"]), band, 0)
            return band / ops.sum(band, -1, keepdims=True)

        band = gaussian(draws["sigma"])
        if "sharpen" not in draws:
            return band
        wider = gaussian(ops.sqrt(ops.square(draws["sigma"]) + _SHARPEN_PX**2))
        return band + draws["sharpen"] * (band - wider)

    def _filter(self, image: Tensor, band: Tensor) -> Tensor:
        for _ in range(2):
            rows = ops.matmul(band, ops.reshape(image, (-1, self.size, self.size * 3)))
            image = ops.transpose(ops.reshape(rows, (-1, self.size, self.size, 3)), (0, 2, 1, 3))
        return image
