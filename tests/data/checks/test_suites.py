from steadyslide.data.checks.checks import checks, tables
from steadyslide.data.checks.duplicates import Overlap
from steadyslide.data.checks.suites import run_suites
from steadyslide.data.tiles.cohort import TiledSlide
from steadyslide.data.tiles.cutting import SlideFacts
from steadyslide.settings.data import CheckSettings
from tests.browser import DESKTOP, NARROW, check_page

SOUND = {"mpp": 0.5, "planned": 50, "kept": 40, "labelled": 40, "rejected": {"background": 10}}
SOUND |= {
    "classes": {"other": 30, "gland": 10},
    "annotation_on_tissue": 1,
    "unknown_names": [],
    "outside": [],
}
NO_TARGET = {"other": 30, "gland": 0}


def slide(name, split, patient=None, sha256=None, **facts):
    return TiledSlide(
        name=name,
        patient=patient or name,
        domain="d",
        splits=split.split(),
        has_labels=True,
        sha256=sha256 or name,
        shard=name,
        facts=SlideFacts(**SOUND | {"pixels_sha256": name} | facts),
    )


def complaints(folder, slides, duplicates=()):
    return run_suites(checks(CheckSettings()), tables(slides, duplicates), folder)


def test_a_sound_cohort_passes_and_gets_data_docs(tmp_path):
    found = complaints(tmp_path, [slide("a", "train"), slide("b", "val"), slide("c", "test")])
    assert len(found) == 11
    assert not any(found.values())
    assert "patients" in (tmp_path / "index.html").read_text()


def test_each_fold_needs_every_target_class_but_no_other(tmp_path):
    some, all_three = {"other": 0, "a": 9, "b": 9, "c": 0}, {"other": 0, "a": 9, "b": 9, "c": 9}
    slides = [
        slide("x", "train val", classes=all_three, mpp=None),
        slide("y", "val test", classes=all_three, mpp=None),
        slide("z", "test train", classes=all_three, mpp=None),
    ]
    assert not any(complaints(tmp_path / "sound", slides).values())
    slides[2] = slide("z", "test train", classes=some)
    found = complaints(tmp_path / "lacking", slides)["splits.missing_classes"]
    assert [line.split(" split")[0] for line in found] == [
        "The test (fold 0)",
        "The train (fold 1)",
    ]


def test_each_check_can_fail_and_names_its_slide(tmp_path):
    hostile = "<script>alert($x)</script>"
    slides = [
        slide(hostile, "train", unknown_names=["Tumour", "fold"]),
        slide("shifted.svs", "train", outside=["outline 3"], annotation_on_tissue=0.2),
        slide("coarse.svs", "train", patient="P7", mpp=4),
        slide("empty.svs", "train", labelled=0, sha256="same"),
        slide("copy.svs", "val", sha256="same", classes=NO_TARGET),
        slide("resaved.png", "val", patient="P7", pixels_sha256="coarse.svs", classes=NO_TARGET),
    ]
    listed = complaints(tmp_path, slides, [Overlap(0, 4, 1)])
    found = {name: " ".join(lines) for name, lines in listed.items()}
    expected = {
        "slides.unmapped_classes": "doesn't know: Tumour, fold",
        "slides.outlines_outside": "shifted.svs has outlines outside the slide: outline 3",
        "slides.mpp": "coarse.svs has 4 µm/px",
        "slides.annotation_on_tissue": "shifted.svs has only 20%",
        "slides.usable_tiles": "empty.svs gives 0 usable tiles",
        "patients.splits": "coarse.svs (train), resaved.png (val)",
        "images.splits": "empty.svs (train), copy.svs (val)",
        "near_duplicates.matches": f"{hostile} (train) shows the same tissue as copy.svs (val)",
        "splits.labelled_tiles": "The test split has 0 labelled tiles",
        "splits.missing_classes": "The val split lacks a class: 60 other, 0 gland (copy.svs",
        "splits.rarest_class_share": "In the val split the rarest class is 0.0%",
    }
    assert found.keys() == expected.keys()
    assert {name for name, text in expected.items() if text not in found[name]} == set()
    assert "coarse.svs (train), resaved.png (val)" in found["images.splits"]
    pages = "".join(page.read_text() for page in tmp_path.rglob("*.html"))
    assert "coarse.svs" in pages
    assert "<script" not in pages
    (slides_page,) = tmp_path.glob("validations/slides/**/*.html")
    assert hostile in check_page(slides_page, DESKTOP)
    assert found["slides.mpp"] in check_page(tmp_path / "index.html", NARROW)
