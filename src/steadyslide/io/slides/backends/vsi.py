"""Olympus VSI, through slideio. The file itself is a TIFF of previews; .ets files hold the scan."""

import threading
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from steadyslide.core.geometry import Box, Pixels
from steadyslide.io.slides.backends.base import (
    DamagedTileError,
    Layer,
    Level,
    Scene,
    SlideFormat,
    Source,
    multichannel,
    needs_extra,
    unsupported,
)
from steadyslide.io.slides.colour import to_rgb

DRIVER = "VSI"
TILE_SIZE = 512, 512


def _recognises(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(12)
    return path.suffix.lower() == ".vsi" or (head[:4], head[8:]) == (b"II*\0", b"\x18\0IS")


def _files(path: Path) -> list[Path]:
    return [path, *sorted(path.with_name(f"_{path.stem}_").glob("*/*.ets"))]


def _open(path: Path, resources: ExitStack) -> list[Scene]:
    if len(_files(path)) == 1:
        cause = f"it holds only previews, and its scan's .ets files are not in _{path.stem}_"
        advice = "Copy that folder beside it, or convert the original to OME-TIFF with QuPath"
        raise unsupported(path, cause, advice)
    if not find_spec("slideio"):
        raise needs_extra(path, "vsi")
    import slideio

    slide, scenes = resources.enter_context(slideio.open_slide(str(path), DRIVER)), []
    for index in range(slide.num_scenes):
        scene = resources.enter_context(slide.get_scene(index))
        x, y = scene.resolution
        mpp = (x * 1e6, y * 1e6) if x and y else None
        box = Box(0, 0, *scene.size)
        scenes.append(Scene(scene.name, box, mpp, partial(_source, path, scene, mpp)))
    return scenes


def _source(path: Path, scene: Any, mpp: tuple[float, float] | None) -> Source:
    if scene.num_channels not in (1, 3):
        raise multichannel(path, scene.num_channels)
    # slideio gives uncompressed samples in their stored order, and doesn't say which that is.
    if scene.get_channel_data_type(0) != np.uint8 or scene.compression.name == "Uncompressed":
        raise unsupported(path, "only compressed 8-bit scans are read from VSI")
    lock = threading.Lock()

    def decode(index: int, tile: Box) -> Pixels:
        try:
            with lock:
                return to_rgb(np.atleast_3d(scene.read_block_from_level(index, tile)), 255)
        except RuntimeError as error:
            raise DamagedTileError from error

    stored = map(scene.get_zoom_level_info, range(scene.num_zoom_levels))
    levels = [Level(one.size.width, one.size.height, float(round(1 / one.scale))) for one in stored]
    levels[0] = Level(scene.size[0], scene.size[1], 1.0)  # without the padding of its last tiles
    layers = [Layer(level, TILE_SIZE, partial(decode, n)) for n, level in enumerate(levels)]
    return Source("olympus", levels, layers, mpp, scene.get_color_profile())


FORMAT = SlideFormat("Olympus VSI", (".vsi",), _recognises, _open, _files, has_scenes=True)
