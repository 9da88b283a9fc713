"""A read-out drawn over the slide: the whole of it, and close-ups of its strongest regions."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from steadyslide.core.drawing import tinted
from steadyslide.core.geometry import Box, Grid, Microns, MicronsPerPx, Pixels, Points
from steadyslide.core.rasterize import Rasterizer
from steadyslide.data.tissue.mask import Tissue
from steadyslide.inference.pictures import thumbnail
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.slides.slide import Slide
from steadyslide.readouts.readout import Measurement, Readout

_OVERVIEW_SIDE = 1400
_CLOSE_UPS = 3
_CLOSE_UP_SIDE = 560
_CELL_RING_UM = 6


@dataclass(frozen=True)
class View:
    plain: Pixels
    marked: Pixels
    area_um: tuple[float, float, float, float]  # x, y, width and height

    @property
    def scale_bar_um(self) -> int:
        """Return the longest of 1, 2 or 5 times a power of ten within a quarter of the width."""
        room = max(self.area_um[2] / 4, 1)
        power: int = 10 ** math.floor(math.log10(room))
        return max(step * power for step in (1, 2, 5) if step * power <= room)


def draw_views(slide: Slide, tissue: Tissue, readout: Readout, measured: Measurement) -> list[View]:
    """Return the overview, and then the close-ups."""
    marks = _Marks(measured.shapes, slide)
    image, coarse = thumbnail(slide, tissue, _OVERVIEW_SIDE)
    views = [marks.over(image, coarse, coarse.box, readout.opacity)]
    mpp = readout.close_up / _CLOSE_UP_SIDE
    fine = slide.grid(MicronsPerPx(mpp))
    for centre in _strongest(measured.hotspots, readout.close_up):
        last = np.maximum((fine.width - _CLOSE_UP_SIDE, fine.height - _CLOSE_UP_SIDE), 0)
        x, y = np.clip(centre / mpp - _CLOSE_UP_SIDE / 2, 0, last).astype(int).tolist()
        box = Box(x, y, _CLOSE_UP_SIDE, _CLOSE_UP_SIDE).clipped(fine.box)
        views.append(marks.over(slide.read(fine, box), fine, box, 0))
    return views


def _strongest(hotspots: Points, field: Microns) -> list[Points]:
    """Return the centres of the heaviest squares that hardly overlap."""
    squares, members = np.unique(hotspots[:, :2] // (field / 2), axis=0, return_inverse=True)
    weights = np.bincount(members, hotspots[:, 2], len(squares))
    centres: list[Points] = []
    while len(centres) < _CLOSE_UPS and weights.any():
        best = weights.argmax()
        inside = hotspots[members == best]
        centres.append(np.average(inside[:, :2], 0, inside[:, 2]))
        weights[(np.abs(squares - squares[best]) <= 1).all(axis=1)] = 0
    return centres


class _Marks:
    def __init__(self, shapes: list[Shape], slide: Slide) -> None:
        self._mpp_x, self._mpp_y = slide.require_mpp()
        self._regions, self._cells = {}, {}
        for colour in sorted({str(shape.colour) for shape in shapes}):
            red, green, blue = bytes.fromhex(colour[1:])
            own = [shape for shape in shapes if shape.colour == colour]
            regions = [shape.geometry for shape in own if not shape.is_detection]
            cells = [shape.geometry for shape in own if shape.is_detection]
            self._regions[red, green, blue] = Rasterizer([(region, 1) for region in regions])
            self._cells[red, green, blue] = shapely.get_coordinates(cells)

    def over(self, image: Pixels, grid: Grid, box: Box, opacity: float) -> View:
        across, down = grid.scale_x * self._mpp_x, grid.scale_y * self._mpp_y
        marked = image.copy()
        for colour, painter in self._regions.items():
            inside = np.zeros(image.shape[:2], np.uint8)
            painter.paint(inside, grid, box)
            marked = tinted(marked, inside > 0, colour, opacity)
        radius = round(_CELL_RING_UM / across)
        for colour, cells in self._cells.items():
            places = (grid.from_level0(cells) - box[:2]).astype(int)
            shown = ((places >= 0) & (places < (box.width, box.height))).all(axis=1)
            for place in np.unique(places[shown], axis=0).tolist():
                cv2.circle(marked, place, radius, colour, 2 if radius > 3 else -1, cv2.LINE_AA)
        area = box.x * across, box.y * down, box.width * across, box.height * down
        return View(image, marked, area)
