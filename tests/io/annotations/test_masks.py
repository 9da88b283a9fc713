import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from steadyslide.core.errors import AnnotationError
from steadyslide.core.geometry import Box, Grid
from steadyslide.core.raster import Raster
from steadyslide.data.labels.base import OTHER, TARGET, UNLABELLED
from steadyslide.data.labels.description import describe_annotation
from steadyslide.data.labels.regions import region_of_interest
from steadyslide.inference.pictures import write_pyramid
from steadyslide.settings.labels import LabelSettings
from tests.io.annotations.files import labels_of, slide_of, whole

VALUES = np.random.default_rng(0).integers(0, 3, (40, 50), np.uint8)
CODES = np.array([UNLABELLED, OTHER, TARGET])[VALUES]
COLOURS = np.array([(0, 0, 0), (0, 255, 0), (255, 0, 0)], np.uint8)
RGB = COLOURS[VALUES]
SLIDE = slide_of(50, 40)
BY_VALUE = LabelSettings(unlabelled=[0], other=[1], target=[2])
BY_COLOUR = LabelSettings(unlabelled=["#000000", 0], other=["#00FF00"], target=["#ff0000"])


def picture(pixels, kind="PNG", palette=None):
    image, file = Image.fromarray(pixels), io.BytesIO()
    if palette is not None:
        image.putpalette(np.array(palette, np.uint8).tobytes())
    image.save(file, kind)
    return file.getvalue()


def tiff(pixels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()


TIFF_PALETTE = np.pad(COLOURS.T.astype(np.uint16) * 257, [(0, 0), (0, 253)])
MASKS = {
    "grey": (picture(VALUES), BY_VALUE),
    "16 bits": (picture(VALUES.astype(np.uint16)), BY_VALUE),
    "grey as RGB": (picture(np.dstack([VALUES] * 3), "BMP"), BY_VALUE),
    "palette by index": (picture(VALUES, palette=COLOURS), BY_VALUE),
    "palette by colour": (picture(VALUES, "GIF", COLOURS), BY_COLOUR),
    "RGB": (picture(RGB), BY_COLOUR),
    "transparent": (picture(np.dstack([COLOURS[VALUES.clip(1)], VALUES * 127])), BY_COLOUR),
    "tiles": (tiff(VALUES, tile=(16, 32), compression="lzw"), BY_VALUE),
    "strips": (tiff(VALUES.astype(">i4"), rowsperstrip=7), BY_VALUE),
    "floats": (tiff(VALUES.astype(float)), BY_VALUE),
    "one of a stack": (tiff(VALUES[None]), BY_VALUE),
    "TIFF palette": (tiff(VALUES, colormap=TIFF_PALETTE), BY_COLOUR),
    "planes": (tiff(np.moveaxis(RGB, 2, 0), photometric="rgb", planarconfig="separate"), BY_COLOUR),
}


@pytest.mark.parametrize("kind", MASKS)
def test_every_kind_of_mask_gives_the_same_truth(saved, kind):
    content, labels = MASKS[kind]
    truth = labels_of(saved(content), SLIDE, labels)
    assert truth.unknown_names == []
    assert (whole(truth, SLIDE) == CODES).all()
    assert (truth.window(Grid(25, 20, 2, 2), Box(9, 5, 9, 9)) == CODES[11:29:2, 19:37:2]).all()


@pytest.mark.parametrize("size", [(200, 160), (197, 157), (203, 163)], ids=["exact", "up", "down"])
def test_a_reduced_mask_lines_up_however_its_size_was_rounded(saved, size):
    slide = slide_of(*size)
    codes = whole(labels_of(saved(picture(VALUES)), slide, BY_VALUE), slide)
    assert (codes[:157, :197] == CODES.repeat(4, 0).repeat(4, 1)[:157, :197]).all()


def test_square_mask_pixels_fit_oblong_slide_pixels(saved):
    slide = slide_of(100, 40, mpp=(0.25, 0.5))
    codes = whole(labels_of(saved(picture(VALUES)), slide, BY_VALUE), slide)
    assert (codes == CODES.repeat(2, 1)).all()


@pytest.mark.parametrize("size", [(40, 50), (50, 43), (500, 430)])
def test_a_mask_of_another_shape_is_an_error(saved, size):
    with pytest.raises(AnnotationError, match=r"50 × 40 px, which is not the shape of slide\.svs"):
        labels_of(saved(picture(VALUES)), slide_of(*size), BY_VALUE)


def test_segments_own_mask_keeps_its_scale_and_its_meaning(tmp_path):
    slide, grid = slide_of(3015, 2600, mpp=(0.46, 0.46)), Grid(694, 598, 2 / 0.46, 2 / 0.46)
    mask, raster = np.random.default_rng(0).integers(0, 2, (598, 694), np.uint8), Raster(grid)
    raster.append(mask * 255)
    write_pyramid(tmp_path / "mask.tif", raster, slide.mpp, smooth=False)
    corner, fine = Box(2900, 2500, 115, 100), Grid(3015, 2600, 1, 1)
    codes = labels_of(tmp_path / "mask.tif", slide, BY_VALUE).window(fine, corner)
    assert (codes * 255 == raster.window(fine, corner)).all()


def test_a_result_without_ome_metadata_keeps_its_meaning(tmp_path):
    marked = (VALUES == 2) * np.uint8(255)
    with tifffile.TiffWriter(tmp_path / "mask.tif") as file:
        for step in 1, 2:
            tags = {"subfiletype": step - 1, "software": "Steadyslide", "metadata": None}
            file.write(marked[::step, ::step], tile=(512, 512), compression="zlib", **tags)
    assert (whole(labels_of(tmp_path / "mask.tif", SLIDE, BY_VALUE), SLIDE) * 255 == marked).all()


MARKED = VALUES == 2


@pytest.mark.parametrize(
    "content",
    [
        picture(MARKED),
        picture(MARKED * np.uint8(255)),
        picture(np.dstack([MARKED * np.uint8(255)] * 3)),
        picture(~MARKED * np.uint8(1), palette=[(255, 255, 255), (0, 0, 0)]),
        tiff(MARKED),
    ],
    ids=["1 bit", "255", "white", "white first in the palette", "1-bit TIFF"],
)
def test_a_binary_mask_needs_no_mapping(saved, content):
    assert (whole(labels_of(saved(content), SLIDE, LabelSettings()), SLIDE) == MARKED).all()
    assert (whole(region_of_interest(saved(content), SLIDE), SLIDE) == MARKED).all()


def test_values_are_not_guessed(saved):
    assert labels_of(saved(picture(VALUES)), SLIDE, LabelSettings()).unknown_names == ["1", "2"]
    truth = labels_of(saved(picture(VALUES % 2)), SLIDE, LabelSettings(target=[2]))
    assert truth.unknown_names == ["1"]


def test_a_star_takes_numbered_objects(saved):
    truth = labels_of(saved(picture(VALUES)), SLIDE, LabelSettings(target=["*"]))
    assert (whole(truth, SLIDE) == (VALUES > 0)).all()


def test_a_reviewed_value_leaves_the_background_unlabelled(saved):
    truth = labels_of(saved(picture(VALUES)), SLIDE, LabelSettings(reviewed=[1], target=[2]))
    assert (whole(truth, SLIDE) == CODES).all()


def test_areas_are_in_the_slides_pixels(saved):
    classes = describe_annotation(saved(MASKS["tiles"][0]), slide_of(100, 80))["classes"]
    assert [entry["area_px"] for entry in classes.values()] == list(4 * np.bincount(VALUES.ravel()))


@pytest.mark.parametrize("kind", ["grey", "grey as RGB", "tiles", "planes"])
def test_a_damaged_mask_gives_a_result_or_our_own_error(saved, kind):
    (content, labels), rng, refusals = MASKS[kind], np.random.default_rng(0), 0
    for _ in range(100):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(0, 200, 2)] = rng.choice([0, 1, 2, 255], 2)
        try:
            whole(labels_of(saved(damaged.tobytes()), SLIDE, labels), SLIDE)
        except AnnotationError:
            refusals += 1
    assert refusals > 5


def png_claiming(side):
    header = b"IHDR" + struct.pack(">II5B", side, side, 8, 0, 0, 0, 0)
    real = picture(VALUES)
    return real[:12] + header + struct.pack(">I", zlib.crc32(header)) + real[33:]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (png_claiming(900_000), "900,000 × 900,000"),
        (picture(VALUES)[:200], "truncated"),
        (picture(VALUES, "JPEG"), "JPEG"),
        (tiff(VALUES, compression="jpeg"), "JPEG"),
        (tiff(VALUES / 7), "whole numbers"),
        (tiff(np.stack([VALUES] * 5)), "stack"),
        (picture(VALUES * 0), "marks nothing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_a_region_is_refused(saved, content, cause):
    with pytest.raises(AnnotationError, match=cause):
        region_of_interest(saved(content), SLIDE)
