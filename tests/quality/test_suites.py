from steadyslide.quality.checks import checks, tables
from steadyslide.quality.suites import run_suites
from steadyslide.settings.data import CheckSettings
from steadyslide.tiles.cohort import TiledSlide
from steadyslide.tiles.cutting import SlideFacts
from tests.browser import DESKTOP, NARROW, check_page

SOUND = {"mpp": 0.5, "planned": 50, "kept": 40, "labelled": 40, "rejected": {"background": 10}}
SOUND |= {"target": 10, "other": 30, "annotation_on_tissue": 1, "unknown_names": [], "outside": []}


def slide(name, split, patient=None, sha256=None, **facts):
    return TiledSlide(
        name=name,
        patient=patient or name,
        domain="d",
        split=split,
        has_labels=True,
        sha256=sha256 or name,
        shard=name,
        facts=SlideFacts(**SOUND | {"pixels_sha256": name} | facts),
    )


def complaints(folder, slides):
    return run_suites(checks(CheckSettings()), tables(slides), folder)


def test_a_sound_cohort_passes_and_gets_data_docs(tmp_path):
    found = complaints(tmp_path, [slide("a", "train"), slide("b", "val"), slide("c", "test")])
    assert len(found) == 10
    assert not any(found.values())
    assert "patients" in (tmp_path / "index.html").read_text()


def test_each_check_can_fail_and_names_its_slide(tmp_path):
    hostile = "<script>alert($x)</script>"
    slides = [
        slide(hostile, "train", unknown_names=["Tumour", "fold"]),
        slide("shifted.svs", "train", outside=["outline 3"], annotation_on_tissue=0.2),
        slide("coarse.svs", "train", patient="P7", mpp=4),
        slide("empty.svs", "train", labelled=0, sha256="same"),
        slide("copy.svs", "val", sha256="same", target=0),
        slide("resaved.png", "val", patient="P7", pixels_sha256="coarse.svs", target=0),
    ]
    found = {name: " ".join(lines) for name, lines in complaints(tmp_path, slides).items()}
    expected = {
        "slides.unmapped_classes": "doesn't know: Tumour, fold",
        "slides.outlines_outside": "shifted.svs has outlines outside the slide: outline 3",
        "slides.mpp": "coarse.svs has 4 µm/px",
        "slides.annotation_on_tissue": "shifted.svs has only 20%",
        "slides.usable_tiles": "empty.svs gives 0 usable tiles",
        "patients.splits": "coarse.svs (train), resaved.png (val)",
        "images.splits": "empty.svs (train), copy.svs (val)",
        "splits.labelled_tiles": "The test split has 0 labelled tiles",
        "splits.classes": "The val split lacks a class: 0 target, 60 other (copy.svs",
        "splits.rarer_class_share": "In the val split the rarer class is 0.0%",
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
