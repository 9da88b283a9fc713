"""The result files of `tissue`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from steadyslide.core.drawing import TARGET_COLOUR, tinted
from steadyslide.core.errors import SlideError
from steadyslide.core.geometry import Mask, Pixels
from steadyslide.core.legend import with_legend
from steadyslide.core.outlines import trace_outlines
from steadyslide.core.raster import Raster
from steadyslide.data.tissue.focus import MAX_BLURRED_SHARE, Focus, check_focus
from steadyslide.data.tissue.mask import Tissue, find_tissue
from steadyslide.inference.pictures import thumbnail, write_pyramid
from steadyslide.io.annotations.geojson import write_geojson
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.results.batch import Batch, Outcome, process_slides
from steadyslide.io.results.folders import Summary
from steadyslide.io.results.index import OVERLAY, Card, index_writer
from steadyslide.io.slides.files import slide_digest
from steadyslide.io.slides.slide import Slide, fallback_mpp, open_slide

_PEN_COLOUR = (255, 200, 0)
_BLUR_COLOUR = (0, 140, 255)


def find_tissue_of_slides(
    entries: Sequence[Entry], out: Path, scheduler: str | None = None, mpp: float | None = None
) -> list[Outcome]:
    batch = Batch("tissue", _write, slide_digest, lambda _: None, partial(fallback_mpp, mpp=mpp))
    index = index_writer(out, "Tissue", tissue_card)
    return process_slides(batch, entries, out, scheduler, index)


def tissue_card(summary: Summary) -> Card:
    pieces = f"{summary['regions']:,} piece{'' if summary['regions'] == 1 else 's'}"
    return Card(f"{summary['tissue_area_mm2']:.3f} mm² of tissue in {pieces}", summary["warnings"])


def _write(entry: Entry, folder: Path) -> Summary:
    with open_slide(entry.slide, entry.mpp) as slide:
        mpp = slide.require_mpp()
        if slide.fluorescence:
            raise SlideError(
                f"{slide.path} is not a brightfield slide, and only those can be masked: "
                f"{slide.fluorescence}"
            )
        tissue = find_tissue(slide)
        focus = check_focus(slide, tissue)
        mask = Raster(tissue.grid)
        mask.append(tissue.mask * np.uint8(255))
        write_pyramid(folder / "mask.tif", mask, mpp, smooth=False)
        shapes = list(_shapes(tissue))
        write_geojson(folder / "regions.geojson", shapes, slide)
        Image.fromarray(_overlay(slide, tissue, focus)).save(folder / OVERLAY, quality=88)

        pen_mm2 = _mm2(tissue, tissue.ink, mpp)
        blurred = focus.share if focus else 0
        flags = {"empty": not shapes, "pen": pen_mm2 > 0, "blur": blurred > MAX_BLURRED_SHARE}
        checks = {
            "No tissue was found.": flags["empty"],
            f"Pen or another opaque mark covers {pen_mm2:.2f} mm², which is left out.": flags[
                "pen"
            ],
            f"About {blurred:.0%} of the tissue is out of focus.": flags["blur"],
            "Parts of the slide are unreadable, and count as glass.": slide.unreadable,
        }
        return {
            "tissue_area_mm2": _mm2(tissue, tissue.mask, mpp),
            "regions": len(shapes),
            "flags": [name for name, applies in flags.items() if applies],
            "warnings": [warning for warning, applies in checks.items() if applies],
            "pen_area_mm2": pen_mm2,
            "blurred_share": focus and round(focus.share, 3),
            "unreadable_regions": [box._asdict() for box in slide.unreadable],
            "size": {"width": slide.width, "height": slide.height},
            "slide_mpp": {"x": mpp[0], "y": mpp[1]},
            "map_scale": {"x": tissue.grid.scale_x, "y": tissue.grid.scale_y},
        }


def _mm2(tissue: Tissue, mask: Mask, mpp: tuple[float, float]) -> float:
    """The last row and column count as far as the slide reaches."""
    grid, extent = tissue.grid, tissue.extent
    widths = np.diff(np.minimum(np.arange(grid.width + 1) * grid.scale_x, extent.width))
    heights = np.diff(np.minimum(np.arange(grid.height + 1) * grid.scale_y, extent.height))
    return round(float(np.einsum("y,yx,x", heights, mask, widths)) * mpp[0] * mpp[1] / 1e6, 6)


def _shapes(tissue: Tissue) -> Iterator[Shape]:
    frame = shapely.box(*tissue.extent)
    for polygons in trace_outlines([tissue.mask], tissue.grid):
        for part in shapely.get_parts(shapely.intersection(polygons, frame)):
            if part.area:
                yield Shape(part, "Tissue", "#" + bytes(TARGET_COLOUR).hex())


def _overlay(slide: Slide, tissue: Tissue, focus: Focus | None) -> Pixels:
    image, grid = thumbnail(slide, tissue)
    inside = tissue.window(grid, grid.box)
    blurred = np.zeros_like(inside)
    for field in focus.blurred if focus else ():
        blurred[grid.covering(field).clipped(grid.box).within(grid.box)] = True
    layers = {
        "Tissue": (inside, TARGET_COLOUR, 0.15),
        "Pen": (replace(tissue, mask=tissue.ink).window(grid, grid.box), _PEN_COLOUR, 0.3),
        "Out of focus": (blurred & inside, _BLUR_COLOUR, 0.3),
    }
    shown = {name: layer for name, layer in layers.items() if layer[0].any()}
    for mask, colour, opacity in shown.values():
        image = tinted(image, mask, colour, opacity)
    return with_legend(image, {name: colour for name, (_, colour, _) in shown.items()})
