import pickle

import cv2
import numpy as np
import pytest

from steadyslide.core.errors import AlignmentError
from steadyslide.data.alignment.record import Alignment
from steadyslide.data.alignment.registration import register
from steadyslide.io.slides.slide import Slide, open_slide
from tests.data.alignment.made import (
    bent,
    mapped,
    similarity,
    tissue,
    transformed,
    waves,
    write_png,
)
from tests.io.slides.made import GLASS, write_svs

BROWN = (190, 160, 120)
POINTS = np.random.default_rng(0).uniform((140, 120), (340, 280), (50, 2))


def registered(*paths, mpp=None, **options):
    with open_slide(paths[0], mpp) as fixed, open_slide(paths[1], mpp) as moving:
        return register(fixed, moving, **options)


@pytest.fixture
def aligned(tmp_path):
    def align(*images, **options):
        paths = [
            write_png(tmp_path / f"{name}.png", rgb) for name, rgb in zip("ab", images, strict=True)
        ]
        return registered(*paths, **options)

    return align


@pytest.mark.parametrize(
    ("degrees", "zoom", "mirrored", "centre", "size"),
    [
        (0, 1, False, (251.3, 190.6), (480, 400)),
        (90, 1, True, (240, 200), (400, 480)),
        (217, 0.6, False, (240, 200), (330, 330)),
        (33, 1.9, True, (220, 210), (500, 440)),
        (180, 1, False, (400, 260), (480, 400)),
    ],
    ids=["shift", "mirror", "smaller", "enlarged crop", "partial overlap"],
)
def test_a_rescan_is_found_however_it_lies(aligned, degrees, zoom, mirrored, centre, size):
    matrix = similarity(degrees, zoom, mirrored, centre, size)
    found = aligned(tissue(), transformed(tissue(stain=BROWN), matrix, size), same_glass=True)
    assert (found.same_glass, found.transform.field, found.fit > 0.9) == (True, None, True)
    assert found.to_fixed(mapped(matrix, POINTS)) == pytest.approx(POINTS, abs=0.25)


def test_a_scan_that_is_slightly_distorted_gets_a_correction(aligned):
    found = aligned(tissue(), bent(tissue(), height=2.5), same_glass=True)
    assert found.to_fixed(POINTS) == pytest.approx(waves(POINTS, height=2.5), abs=0.6)


def test_a_section_is_bent_into_place_and_is_no_rescan(aligned):
    matrix = similarity(130, 1.1, True, (240, 200), (500, 500))
    section = transformed(bent(tissue(stain=BROWN, section=1)), matrix, (500, 500))
    found = aligned(tissue(), section)
    assert not found.same_glass
    assert np.hypot(*(found.to_fixed(mapped(matrix, POINTS)) - waves(POINTS)).T).mean() < 1.5
    assert found.to_fixed(found.to_moving(POINTS)) == pytest.approx(POINTS, abs=0.01)
    assert found.to_moving(POINTS[0]).tolist() == pytest.approx(found.to_moving(POINTS)[0])
    assert Alignment.from_json(found.to_json()) == found == pickle.loads(pickle.dumps(found))
    with pytest.raises(AlignmentError, match="cell for cell"):
        aligned(tissue(), section, same_glass=True)


def speck(x, y):
    return cv2.circle(np.full((300, 300, 3), GLASS, np.uint8), (x, y), 2, (60, 20, 90), -1)


@pytest.mark.parametrize(
    "images",
    [
        (tissue(), tissue(1)),
        (tissue(), speck(-9, -9)),
        (speck(80, 90), speck(200, 150)),
        (tissue(), tissue()[:1, :1]),
    ],
    ids=["only the outline is alike", "blank", "specks", "one pixel"],
)
def test_slides_that_do_not_match_are_refused(aligned, images):
    with pytest.raises(AlignmentError, match=r"b\.png doesn't match .*a\.png"):
        aligned(*images)


def test_a_large_slide_is_matched_at_places_and_never_read_whole(tmp_path, monkeypatch):
    size, matrix = (2600, 2400), similarity(-8, 1.05, False, (1310.5, 1180.2), (2600, 2400))
    rgb = tissue(size=size)
    paths = (
        write_svs(tmp_path / "a.svs", rgb, 0.5),
        write_svs(tmp_path / "b.svs", transformed(rgb, matrix, size), 0.5 / 1.05),
    )
    areas, read = [], Slide.read
    monkeypatch.setattr(Slide, "read", lambda *given: areas.append(given[2].area) or read(*given))
    found = registered(*paths)
    assert found.same_glass
    assert found.to_moving(5 * POINTS) == pytest.approx(mapped(matrix, 5 * POINTS), abs=0.2)
    assert max(areas) <= 1024**2


def darkest_nucleus(path):
    grey = cv2.GaussianBlur(cv2.imread(path, cv2.IMREAD_GRAYSCALE).astype(np.float32), (0, 0), 12)
    return np.add(cv2.minMaxLoc(grey[100:400, 100:400])[2], 100)


@pytest.mark.parametrize("phone", ["galaxy", "itel", "moto"])
def test_pale_phone_pictures_match_their_own_section_alone(shared, phone):
    images = shared / "data/rescans/images"
    picture, options = images / f"plism_02_{phone}.jpg", {"mpp": 0.22, "same_glass": True}
    found = registered(images / "plism_02_at2.jpg", picture, **options)
    assert found.fit > 0.9
    there = found.to_moving(darkest_nucleus(images / "plism_02_at2.jpg"))
    assert there == pytest.approx(darkest_nucleus(picture), abs=3)
    with pytest.raises(AlignmentError):
        registered(images / "plism_03_at2.jpg", picture, **options)


def test_real_sections_meet_their_landmarks_and_another_block_is_refused(shared):
    folder, names = shared / "data/sections", ("lesion_1_he", "lesion_1_prospc")
    marks, truth = (
        np.loadtxt(folder / f"landmarks/{n}.csv", delimiter=",", skiprows=1) for n in names
    )
    fixed, moving = (folder / f"images/{name}.jpg" for name in names)
    misses = registered(fixed, moving).to_moving(marks) - truth
    assert np.hypot(*misses.T).mean() < 0.006 * np.hypot(891, 735)
    with pytest.raises(AlignmentError):
        registered(fixed, folder / "images/lesion_3_he.jpg")
