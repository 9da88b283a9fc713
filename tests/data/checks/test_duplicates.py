import json
import re
from collections import Counter

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from steadyslide.core.errors import CheckError
from steadyslide.data.checks.duplicates import DUPLICATE_OVERLAP, find_overlaps
from steadyslide.data.tiles.fingerprints import FINGERPRINT, take_fingerprint
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.io.manifests.manifest import read_manifest
from steadyslide.io.slides.slide import open_slide
from steadyslide.pipeline.stages.split import split
from steadyslide.pipeline.stages.tile import tile
from steadyslide.pipeline.stages.validate import validate
from tests.cohorts import LENIENT, project_of, tissue, write_images
from tests.models import GLASS, scene


def fingerprint(path, mpp=1.0):
    with open_slide(path, mpp) as slide:
        return take_fingerprint(slide, find_tissue(slide))


def overlaps(folder, images, groups=None, mpp=1.0):
    prints = []
    for image in images:
        image.save(folder / "image.jpg", quality=85)
        prints.append(fingerprint(folder / "image.jpg", mpp))
    found = find_overlaps(groups or range(len(images)), prints.__getitem__)
    return {(first, second): share for first, second, share in found}


def rescanned(image):
    turned = image.rotate(4, Image.Resampling.BICUBIC).crop((20, 12, 300, 228))
    paler = np.asarray(turned.filter(ImageFilter.GaussianBlur(1))) * [0.5, 0.7, 0.6] + [110, 60, 70]
    return Image.fromarray(paler.astype(np.uint8))


@pytest.mark.parametrize(
    "copy",
    [
        ImageOps.mirror,
        ImageOps.grayscale,
        lambda image: image.rotate(90, expand=True),
        lambda image: ImageOps.flip(image).reduce(2),
        lambda image: image.resize((400, 340)),
        lambda image: ImageOps.expand(image, (200, 30, 10, 90), GLASS),
        rescanned,
    ],
)
def test_a_copy_is_found_among_others(tmp_path, copy):
    images = [tissue(seed, 320, 240) for seed in range(5)]
    found = overlaps(tmp_path, [*images, copy(images[2])])
    assert list(found) == [(2, 5)]
    assert found[2, 5] > 0.85


def test_a_rescanned_slide_is_found_wherever_its_tissue_lies_and_however_it_is_turned(tmp_path):
    def scan(seed, corner, degrees):
        glass, outline = Image.new("RGB", (1200, 800), GLASS), Image.new("L", (600, 600))
        ImageDraw.Draw(outline).ellipse((0, 170, 600, 430), 255)
        piece = tissue(seed, 600, 600).rotate(degrees, Image.Resampling.BICUBIC)
        glass.paste(piece, corner, outline.rotate(degrees))
        return glass

    scans = [scan(0, (50, 0), 0), scan(1, (50, 0), 0), scan(0, (550, 150), 40)]
    assert overlaps(tmp_path, scans, mpp=8) == {(0, 2): pytest.approx(1, abs=0.15)}


def test_neighbouring_fields_overlap_by_their_share_and_one_group_is_not_searched(tmp_path):
    fields = [tissue(0, 480, 240).crop((x, 0, x + 300, 240)) for x in (0, 180)]
    assert overlaps(tmp_path, fields) == {(0, 1): pytest.approx(0.4, abs=0.03)}
    assert overlaps(tmp_path, fields, ["train", "train"]) == {}


def test_the_same_outline_caption_or_blankness_is_no_match(tmp_path):
    captioned = [tissue(seed, 200, 200) for seed in range(3)]
    for image in captioned:
        ImageDraw.Draw(image).text((5, 160), "100 µm H&E 20x", "black", font_size=24)
    rings = [Image.fromarray(scene(seed=seed)[0]) for seed in range(3)]
    blanks = [Image.new("RGB", size, GLASS) for size in [(50, 50), (50, 50), (50, 1), (1, 1)]]
    assert overlaps(tmp_path, captioned + rings + blanks) == {}
    assert overlaps(tmp_path, blanks) == {}


def test_each_slide_is_aligned_to_a_few_others_however_many_are_alike(tmp_path):
    tissue(0).save(tmp_path / "a.png")
    same, loads = fingerprint(tmp_path / "a.png"), Counter()

    def load(number):
        loads[number] += 1
        return same

    assert find_overlaps(range(60), load)
    assert loads.total() <= 60 * (1 + 2 * 4)


def test_validate_stops_at_a_copy_across_splits_and_each_way_out_works(tmp_path, caplog):
    def checked(rows, **limits):
        project = project_of(tmp_path, rows, validate=LENIENT | limits)
        split(project)
        tile(project)
        return validate(project)

    rows, data = write_images(tmp_path, 6, side=128), tmp_path / "data"
    for number, row in enumerate(rows):
        row |= {"patient": f"p{number}", "split": ("train", "val", "test")[number // 2]}
        Image.new("RGB", (64, 64), GLASS).save(data / f"blank{number}.png")
    rows += [row | {"slide": f"blank{number}.png"} for number, row in enumerate(rows)]
    for number, x in ((1, 0), (3, 64)):
        tissue(9, 192, 128).crop((x, 0, x + 128, 128)).save(data / f"{number}.png")
    ImageOps.mirror(Image.open(data / "0.png")).save(data / "copy.jpg")
    copy = {"slide": "copy.jpg", "label": "other", "patient": "new"}
    with pytest.raises(CheckError) as stopped:
        checked([*rows, copy | {"split": "test"}])
    (complaint,) = str(stopped.value).splitlines()[1:-1]
    assert "0.png (train) shows the same tissue as copy.jpg (test)" in complaint
    assert re.search(r"1.png \(train\) and 3.png \(val\) by (49|50|51)%", caplog.text)
    pair = json.loads(re.search(r"\[.*\]", complaint)[0])
    assert "passed" in checked([*rows, copy | {"split": "test"}], not_duplicates=[pair])
    assert "passed" in checked([*rows, copy | {"patient": "p0", "split": "train"}])
    next(tmp_path.glob(f"tiles/*/{FINGERPRINT}")).unlink()
    with pytest.raises(CheckError, match="dvc repro --force tile"):
        checked([*rows, copy | {"patient": "p0", "split": "train"}])


@pytest.mark.parametrize(
    ("domains", "count"),
    [
        (("mitos-aperio", "mitos-hamamatsu", "in-focus", "out-of-focus"), 5),
        (("plism-at2", "plism-gt450"), 11),
        (("plism-at2", "plism-iphone13"), 11),
    ],
)
def test_real_rescans_are_matched_with_their_own_section(shared, domains, count):
    rows = [e for e in read_manifest(shared / "data/rescans/manifest.csv") if e.domain in domains]
    prints = [fingerprint(row.slide, row.mpp) for row in rows]
    found = find_overlaps(range(len(rows)), prints.__getitem__)
    assert [rows[a].patient == rows[b].patient for a, b, _ in found] == [True] * count
    assert min(share for *_, share in found) >= DUPLICATE_OVERLAP


def test_serial_sections_are_not_taken_for_rescans(shared):
    prints = [fingerprint(path, None) for path in sorted(shared.glob("data/sections/images/*"))]
    assert len(prints) == 7
    assert find_overlaps(range(7), prints.__getitem__) == []
