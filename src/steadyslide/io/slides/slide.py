"""A slide or plain image, read as sRGB on any grid."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np
from openslide import OpenSlideError

from steadyslide.core.errors import PARSER_ERRORS, PixelSizeError, SlideError, name_some
from steadyslide.core.geometry import Box, Grid, Level0Px, Mask, MicronsPerPx, Pixels
from steadyslide.io.slides.backends.base import (
    MIN_MPP,
    PixelSize,
    Scene,
    Source,
    believable,
    unreadable,
    unsupported,
)
from steadyslide.io.slides.colour import Profile, load_profile
from steadyslide.io.slides.files import main_file
from steadyslide.io.slides.formats import slide_format
from steadyslide.io.slides.pyramid import Pyramid
from steadyslide.io.slides.scenes import is_named_preview, scan_numbers, scene_path, split_scene

log = logging.getLogger(__name__)

MAX_ENLARGEMENT = 16
MAX_GRID_PIXELS = 4e10
MAX_SLIDE_MICRONS = 250_000
MPP_TOLERANCE = 0.05
MPP_ADVICE = "with --mpp, or in the manifest's mpp column"
OVERRIDE_ADVICE = "with --override-mpp, or in the manifest's mpp column"


class Slide:
    """Reads are thread-safe. `mpp` is level 0's (x, y), or None when absent or not believable."""

    def __init__(self, path: Path, source: Source, mpp: float | None, resources: ExitStack) -> None:
        self.path = path
        self.format = source.format
        self.levels = source.levels
        self.box = source.levels[0].box
        self.width, self.height = Level0Px(self.box.width), Level0Px(self.box.height)
        self.bounds = source.bounds or self.box  # what QuPath shows as the image
        self.stored_mpp = believable(source.mpp)
        self.mpp = (MicronsPerPx(mpp), MicronsPerPx(mpp)) if mpp else self.stored_mpp
        self.centre_offset_nm = source.centre_offset_nm
        self._source = source
        self._profile = _profile(path, source.icc_profile)
        self._pyramid = Pyramid(path, source.layers)
        self._resources = resources

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._pyramid.clear_caches()
        self._resources.close()

    @property
    def unreadable(self) -> list[Box]:
        """The level-0 boxes that have failed to decode so far, and were read as glass."""
        return sorted(self._pyramid.damaged)

    def unreadable_on(self, grid: Grid, box: Box) -> Mask:
        """Return the pixels of a box that touch what has failed to decode; read the box first."""
        mask = np.zeros((box.height, box.width), bool)
        for damaged in self.unreadable:
            part = grid.covering(damaged).clipped(box)
            if not part.is_empty:
                mask[part.within(box)] = True
        return mask

    @cached_property
    def fluorescence(self) -> str | None:
        """Why this seems not to be a brightfield slide, if it does."""
        if self._source.fluorescence:
            return self._source.fluorescence
        scale = self.levels[-1].downsample
        grid = Grid.spanning(self.box, scale, scale)
        xs, ys = (np.arange(1, 12, 2) * side // 12 for side in (grid.width, grid.height))
        patches = [
            Box(int(x), int(y), 0, 0).expanded(32).clipped(grid.box) for x, y in product(xs, ys)
        ]
        sample = np.concatenate([self.read(grid, patch).reshape(-1, 3) for patch in patches])
        is_black, is_light = sample.max(axis=1) < 40, sample.min(axis=1) > 150
        # Black padding around a brightfield scan comes with plenty of light glass or stroma.
        if is_black.mean() > 0.3 and is_light.sum() <= 0.1 * (~is_black).sum():
            return "its background is black, as in a fluorescence scan"
        return None

    def require_mpp(self) -> PixelSize:
        if self.mpp is None:
            stored = self._source.mpp
            found = (
                f" (its header says {stored[0]:.4g}, which is no microscope's)" if stored else ""
            )
            raise PixelSizeError(f"{self.path} has no µm/px{found}. Give it {MPP_ADVICE}.")
        return self.mpp

    def pixel_size(self, mpp: MicronsPerPx | None) -> PixelSize:
        """Return level 0's for a model at `mpp`; at native pixels, one stands for a micrometre."""
        return self.require_mpp() if mpp else (MicronsPerPx(1), MicronsPerPx(1))

    def grid(self, mpp: MicronsPerPx | None, zoom: float = 1) -> Grid:
        """Return the grid that spans the slide: of `zoom` × `mpp`, or × its own pixels if None."""
        if mpp is None:
            return Grid.spanning(self.box, zoom, zoom)
        mpp = MicronsPerPx(mpp * zoom)
        mpp_x, mpp_y = self.require_mpp()
        grid = Grid.spanning(self.box, mpp / mpp_x, mpp / mpp_y)
        microns = max(self.width * mpp_x, self.height * mpp_y)
        if max(mpp_x, mpp_y) > MAX_ENLARGEMENT * mpp:
            fault = f"be enlarged more than {MAX_ENLARGEMENT} times to reach {mpp:.4g} µm/px"
        elif microns > MAX_SLIDE_MICRONS:
            fault = f"be {microns / 1000:,.0f} mm long"
        elif grid.width * grid.height > MAX_GRID_PIXELS:
            fault = f"have {grid.width:,} × {grid.height:,} px at {mpp:.4g} µm/px"
        else:
            return grid
        raise PixelSizeError(
            f"At {max(mpp_x, mpp_y):.4g} µm/px, {self.path} would {fault}. "
            f"Give its true pixel size {OVERRIDE_ADVICE}."
        )

    def overview_grid(self, longest_side: int) -> Grid:
        """Return a grid that shows the slide undistorted, and is never finer than level 0."""
        mpp_x, mpp_y = self.mpp or (1.0, 1.0)
        longest = max(self.width * mpp_x, self.height * mpp_y)
        mpp = max(longest / longest_side, mpp_x, mpp_y)
        return Grid.spanning(self.box, mpp / mpp_x, mpp / mpp_y)

    def read(self, grid: Grid, box: Box) -> Pixels:
        """Return sRGB, white beyond the slide. A pixel is the same whichever box it is read in."""
        inside = box.clipped(Grid.spanning(self.box, grid.scale_x, grid.scale_y).box)
        if inside.is_empty:
            return np.full((box.height, box.width, 3), 255, np.uint8)
        pixels = self._pyramid.read(grid.scale_x, grid.scale_y, inside)
        if self._profile:
            pixels = self._profile.to_srgb(pixels)
        if inside == box:
            return pixels
        padded = np.full((box.height, box.width, 3), 255, np.uint8)
        padded[inside.within(box)] = pixels
        return padded


def open_slide(path: Path, mpp: float | None = None) -> Slide:
    """Open a file, a scene as FILE#N, or a folder of one DICOM slide; `mpp` overrides its own."""
    if mpp is not None and not MIN_MPP <= mpp <= MAX_SLIDE_MICRONS:
        raise PixelSizeError(
            f"{mpp} can't be the µm/px of {path}. Give micrometres, such as 0.5, {MPP_ADVICE}."
        )
    with ExitStack() as resources, _naming_faults(path):
        file = main_file(path)
        opened = slide_format(file).open(file, resources)
        source = _chosen(path, opened).open() if isinstance(opened, list) else opened
        if source is opened and split_scene(path)[1] not in (None, 1):
            raise SlideError(f"{path} does not exist: {file} holds one image. Give the file alone.")
        return Slide(path, source, mpp, resources.pop_all())


def list_scenes(path: Path) -> list[Scene]:
    """Return the images of a slide's file, or none if its format holds only one."""
    with ExitStack() as resources, _naming_faults(path):
        found = slide_format(file := main_file(path))
        opened = found.open(file, resources) if found.has_scenes else []
        return opened if isinstance(opened, list) else []


def scans_of(path: Path) -> list[Path]:
    """Return a path for each scan of a file that has several; else the path, even a bad one."""
    with suppress(SlideError):
        scenes = [] if split_scene(path)[1] is not None else list_scenes(path)
        if len(numbers := scan_numbers(scenes)) > 1:
            _warn_of_others(path, scenes, numbers)
            return [scene_path(path, number) for number in numbers]
    return [path]


def _chosen(path: Path, scenes: list[Scene]) -> Scene:
    file, number = split_scene(path)
    if number is not None and 1 <= number <= len(scenes):
        return scenes[number - 1]
    numbers = scan_numbers(scenes)
    if number is None and len(numbers) == 1:
        _warn_of_others(path, scenes, numbers)
        return scenes[numbers[0] - 1]
    if not numbers:
        raise SlideError(
            f"{file} holds only a label or a preview. If that is the scan, give it as {file}#1."
        )
    names = name_some(scene_path(file, n).name for n in numbers)
    raise SlideError(
        f"{path} doesn't name one scene of the file. Give one of these in its place, each with "
        f"its own row in a manifest: {names}."
    )


def _warn_of_others(path: Path, scenes: list[Scene], scans: list[int]) -> None:
    if others := [
        f"{scene_path(path, number).name} ({scene.box.width:,} × {scene.box.height:,} px)"
        for number, scene in enumerate(scenes, 1)
        if number not in scans and not is_named_preview(scene)
    ]:
        message = "%s: left out %s, as overviews or reduced copies. To read one, give that name."
        log.warning(message, path, name_some(others))


@contextmanager
def _naming_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:  # as tifffile says it too
        raise unsupported(path, error) from error
    except (OpenSlideError, *PARSER_ERRORS) as error:
        raise unreadable(path, error) from error


def require_one_mpp(mpp: float | None, override_mpp: float | None) -> None:
    if mpp is not None and override_mpp is not None:
        raise PixelSizeError(
            "Give either --mpp, for files that state no pixel size, or --override-mpp, for all."
        )


def fallback_mpp(path: Path, mpp: float | None) -> float | None:
    """Return `mpp` if the file states none, and None if the file's own agrees with it."""
    if mpp is None:
        return None
    with open_slide(path) as slide:
        stated = slide.mpp
    if stated is None:
        return mpp
    if all(abs(mpp - size) <= MPP_TOLERANCE * size for size in stated):
        return None
    shown = " × ".join(dict.fromkeys(f"{size:.4g}" for size in stated))
    raise PixelSizeError(
        f"{path} states {shown} µm/px, but --mpp is {mpp:g}. If the file is right, run it "
        f"without --mpp; if not, give its pixel size {OVERRIDE_ADVICE}."
    )


def _profile(path: Path, icc: bytes | None) -> Profile | None:
    try:
        return load_profile(icc) if icc else None
    except (OSError, ValueError):
        log.warning("%s has a damaged ICC profile; its colours are read as stored.", path)
        return None
