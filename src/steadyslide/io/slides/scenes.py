"""Files of several images: which of them are scans, and how a path names one, as `a.czi#2`."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from steadyslide.io.slides.backends.base import Scene, believable, covers, whole_factor

SCENE_NAME = re.compile(r"(.+)#(\d{1,6})")

_PREVIEW_NAME = re.compile(r"(?<![a-z])(label|macro|overview|thumbnail|preview)( ?image)?[\W\dx]*$")
# A scan at 10× beside one at 40× is a scene; an overview at 4× beside a scan at 20× is not.
_OVERVIEW_RATIO = 4.5


def split_scene(path: Path) -> tuple[Path, int | None]:
    """Return the file that a path leads to, and the number of the scene that it names, if any."""
    named = SCENE_NAME.fullmatch(path.name)
    if not named or os.path.lexists(path):
        return path, None
    return path.parent / named[1], int(named[2])


def scene_path(file: Path, number: int) -> Path:
    return Path(f"{file}#{number}")


def slide_exists(path: Path) -> bool:
    return os.path.exists(split_scene(path)[0])  # noqa: PTH110 - Path.exists raises on long names


def is_named_preview(scene: Scene) -> bool:
    return bool(_PREVIEW_NAME.search(scene.name.lower()))


def scan_numbers(scenes: Sequence[Scene]) -> list[int]:
    """Return the numbers, from 1, of the images that are neither previews nor reduced copies."""
    others = {n: scene for n, scene in enumerate(scenes, 1) if not is_named_preview(scene)}
    sizes = {n: mpp[0] for n, scene in others.items() if (mpp := believable(scene.mpp))}
    largest = max((scene.box.area for scene in others.values()), default=0)
    finest = min(sizes.values(), default=0)

    def is_copy(number: int, original: int) -> bool:
        scene, full, scale = others[number], others[original].box, sizes[number] / sizes[original]
        # Some converters give each level of a flattened pyramid the pixel size of the first.
        is_halved = number > original and whole_factor(full, scene.box) in (2, 4, 8, 16, 32, 64)
        is_coarser = scene.box.area < full.area and covers(full, scene.box, scale, scene.tile_size)
        return is_coarser or (is_halved and scale == 1)

    def is_scan(number: int, scene: Scene) -> bool:
        if number not in sizes:  # as converters leave labels and overviews
            return scene.box.area == largest or (not sizes and 3 * scene.box.area > largest)
        is_overview = sizes[number] > _OVERVIEW_RATIO * finest
        return not (is_overview or any(is_copy(number, original) for original in sizes))

    return [number for number, scene in others.items() if is_scan(number, scene)]
