"""A thumbnail with tissue, tiles and outlines, on which a misalignment shows before training."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from steadyslide.core.drawing import TARGET_COLOUR, draw_shapes, tinted
from steadyslide.core.errors import OutputError
from steadyslide.core.files import drafting
from steadyslide.core.geometry import Grid, Pixels
from steadyslide.data.labels.base import TARGET
from steadyslide.data.labels.marks import to_marks
from steadyslide.data.labels.regions import region_of_interest
from steadyslide.data.tissue.mask import Tissue, find_tissue
from steadyslide.inference.pictures import thumbnail
from steadyslide.io.annotations.reading import MASK, annotation_format, read_annotation
from steadyslide.io.slides.slide import Slide
from steadyslide.settings.data import TileSettings

_TISSUE_COLOUR = (0, 114, 178)
_REVIEWED_COLOUR = (230, 120, 0)
_TILE_COLOUR = (90, 90, 90)
_MIN_TILE_ON_PICTURE = 6  # a finer grid would only darken the picture
_SOFTWARE = "Steadyslide preview"
_SOFTWARE_TAG = 305


def draw_preview(path: Path, slide: Slide, annotation: Path | None, tile: TileSettings) -> str:
    """Write the picture, and return its legend."""
    _require_ours(path)
    tissue = find_tissue(slide)
    image, grid = thumbnail(slide, tissue)
    picture = tinted(image, tissue.window(grid, grid.box), _TISSUE_COLOUR, opacity=0.12)
    legend = "tissue in blue"
    if (slide.mpp or not tile.mpp) and _draw_tiles(
        picture, grid, tissue, slide.grid(tile.mpp), tile.size
    ):
        scale = f" at {tile.mpp:g} µm/px" if tile.mpp else ""
        legend += f", tiles of {tile.size} px{scale} in grey"
    if annotation:
        picture = _with_annotation(picture, grid, annotation, slide)
        legend += ", the annotation in green, any box that is read as reviewed in orange"
    exif = Image.Exif()
    exif[_SOFTWARE_TAG] = _SOFTWARE
    with drafting(path) as draft:
        Image.fromarray(picture).save(draft, exif=exif)
    return f"{path}: {legend}"


def _require_ours(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise OutputError(f"Cannot draw to {path}. Give --draw a name that ends in .png or .jpg.")
    if path.exists():
        with Image.open(path) as earlier:
            if earlier.getexif().get(_SOFTWARE_TAG) != _SOFTWARE:
                raise OutputError(f"{path} exists and is no earlier preview. Choose another name.")


def _draw_tiles(picture: Pixels, grid: Grid, tissue: Tissue, fine: Grid, size: int) -> bool:
    tiles = fine.coarsened(size)
    scale = np.array([tiles.scale_x / grid.scale_x, tiles.scale_y / grid.scale_y])
    if scale.min() < _MIN_TILE_ON_PICTURE:
        return False
    for tile in tiles.box.blocks(1):
        if tissue.touches(fine, tile.refined(size)):
            corners = (np.array([tile[:2], (tile.right, tile.bottom)]) * scale).round().astype(int)
            cv2.rectangle(picture, corners[0].tolist(), corners[1].tolist(), _TILE_COLOUR)
    return True


def _with_annotation(picture: Pixels, grid: Grid, path: Path, slide: Slide) -> Pixels:
    if annotation_format(path) == MASK:
        return tinted(picture, region_of_interest(path, slide).window(grid, grid.box) == TARGET)
    marks = to_marks(path, read_annotation(path, slide).shapes, {}, slide)
    for is_box, colour in (False, TARGET_COLOUR), (True, _REVIEWED_COLOUR):
        geometries = [mark.shape.geometry for mark in marks if mark.is_reviewed == is_box]
        draw_shapes(picture, grid, grid.box, geometries, colour)
    return picture
