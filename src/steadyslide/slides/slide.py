"""A slide or plain image, read as sRGB on any grid."""

from pathlib import Path
from typing import Self

from steadyslide.errors import PixelSizeError, SlideError
from steadyslide.geometry import Box, Grid, Pixels
from steadyslide.slides.backends.base import Level, Source
from steadyslide.slides.pyramid import Pyramid, covering_grid

__all__ = ["Level", "Slide", "open_slide"]


class Slide:
    """Reads are thread-safe."""

    def __init__(self, path: Path, source: Source, mpp: float | None) -> None:
        self.path = path
        self.format = source.format
        self.levels = source.levels
        self.width, self.height, _ = source.levels[0]
        self.mpp = (mpp, mpp) if mpp else source.mpp if source.mpp and source.mpp[0] < 40 else None
        self.bounds_origin = source.bounds_origin
        self.centre_offset_nm = source.centre_offset_nm
        self.fluorescence = source.fluorescence
        self._source = source
        self._pyramid = Pyramid(path, source)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._source.resources.close()

    @property
    def box(self) -> Box:
        return Box(0, 0, self.width, self.height)

    @property
    def unreadable(self) -> list[Box]:
        return sorted(self._pyramid.damaged)

    def require_mpp(self) -> tuple[float, float]:
        if self.mpp is None:
            raise PixelSizeError(
                f"{self.path} has no µm/px. Give it with --mpp, or in the manifest's mpp column."
            )
        return self.mpp

    def grid(self, mpp: float) -> Grid:
        mpp_x, mpp_y = self.require_mpp()
        return covering_grid(self.box, mpp / mpp_x, mpp / mpp_y)

    def overview_grid(self, longest_side: int) -> Grid:
        scale = max(max(self.width, self.height) / longest_side, 1.0)
        return covering_grid(self.box, scale, scale)

    def read(self, grid: Grid, box: Box) -> Pixels:
        return self._pyramid.read(grid, box)


def open_slide(path: Path, mpp: float | None = None) -> Slide:
    import openslide

    from steadyslide.slides.backends.image import open_image
    from steadyslide.slides.backends.openslide import open_with_openslide

    if not path.exists():
        raise SlideError(f"{path} does not exist. Check the path.")
    try:
        known = openslide.OpenSlide.detect_format(path)
        return Slide(path, open_with_openslide(path) if known else open_image(path), mpp)
    except (OSError, openslide.OpenSlideError) as error:
        raise SlideError(f"{path} is unreadable: {error}") from error
