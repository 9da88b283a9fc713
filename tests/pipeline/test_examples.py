import csv

import openpyxl
import pytest

from steadyslide.core.errors import PixelSizeError, SettingsError
from steadyslide.data.tiles.cohort import read_listing
from steadyslide.io.annotations.drawing import Stroke
from steadyslide.io.annotations.reading import read_annotation
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.manifests.manifest import read_manifest
from steadyslide.pipeline.examples import Example, add_examples
from steadyslide.pipeline.stages.split import split
from steadyslide.pipeline.stages.tile import tile
from tests.cohorts import project_of, tissue, write_images
from tests.io.annotations.files import square


def strokes(*names):
    return [
        Stroke(id=name, name=name, colour="#000000", points=square(2 + 20 * n, 2, 10))
        for n, name in enumerate(names)
    ]


def small_project(root, **params):
    rows = [
        row | {"patient": f"p{n}", "note": "é, x"} for n, row in enumerate(write_images(root, 6))
    ]
    rows[5]["label"] = ""
    return project_of(root, rows, **{"task": "pixels"} | params)


@pytest.fixture
def example(tmp_path):
    tissue(99).save(slide := tmp_path / "new.png")
    return Example(Entry(slide, "new.png", mpp=1, domain="lab"), strokes("Target", "Fat"), "=Ann")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_project_with_complete_labels_learns_only_from_what_was_drawn(tmp_path, example):
    project = small_project(tmp_path / "project", labels={"target": ["*"]})
    before = [entry.columns for entry in read_manifest(project.manifest)]
    add_examples(project.root, [example], ["Target"])
    *old, new = read_manifest(project.manifest)
    assert [entry.columns for entry in old] == [row | {"annotation": ""} for row in before]
    assert (new.patient, new.domain, new.split, new.mpp) == ("'=Ann", "lab", "train", 1)
    assert new.slide.read_bytes() == example.entry.slide.read_bytes()
    split(project)
    tile(project)
    (facts,) = (one.facts for one in read_listing(project.tiles) if one.name == new.name)
    assert facts.classes == {"epithelium": 100, "other": 100}


def test_adding_again_renews_the_strokes_unless_they_were_edited(tmp_path, example):
    project = small_project(tmp_path / "project", labels={"sparse": True, "other": ["fat"]})
    add_examples(project.root, [example._replace(strokes=strokes("Target"))], ["Target"])
    add_examples(project.root, [example], ["Target"])
    (new,) = read_manifest(project.manifest)[6:]
    assert new.split is None
    assert [s.name for s in read_annotation(new.annotation, None).shapes] == ["epithelium", "Fat"]
    new.annotation.write_text(new.annotation.read_text().replace("Fat", "other", 1))
    before = contents(project.data)
    assert "you have edited" in add_examples(project.root, [example], ["Target"])[0]
    assert contents(project.data) == before


def test_a_slide_of_the_project_keeps_its_row_its_labels_and_its_patients_split(tmp_path, example):
    project = small_project(tmp_path / "project")
    tissue(5).save(copy := tmp_path / "copy of 5.png")
    known = [example._replace(entry=Entry(p, "a", mpp=1)) for p in (project.data / "0.png", copy)]
    lines = add_examples(project.root, [*known, example._replace(patient="P1")], ["Target"])
    assert "has labels for it already" in lines[0]
    rows = read_manifest(project.manifest)
    assert [bool(row.annotation) for row in rows] == [False] * 5 + [True] * 2
    assert (rows[5].name, rows[5].patient, rows[6].split) == ("5.png", "p5", None)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_manifest_that_is_more_than_plain_rows_is_kept(tmp_path, example, suffix):
    project = small_project(tmp_path / "project")
    rows = [["Our study"], *csv.reader(project.manifest.read_text("utf-8-sig").splitlines())]
    project.manifest.unlink()
    manifest, book = project.data / f"manifest.{suffix}", openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(manifest) if suffix == "xlsx" else manifest.write_text("\n".join(map(";".join, rows)))
    original = manifest.read_bytes()
    add_examples(project.root, [example], ["Target"])
    assert (project.data / f"former-1-manifest.{suffix}").read_bytes() == original
    assert [row.patient for row in read_manifest(project.manifest)][4:] == ["p4", "p5", "'=Ann"]


def test_what_the_project_could_not_use_is_refused_and_changes_nothing(tmp_path, example):
    project, points = small_project(tmp_path / "a"), small_project(tmp_path / "b", task="points")
    before = contents(tmp_path)
    with pytest.raises(SettingsError, match="no class Fat: it finds epithelium"):
        add_examples(project.root, [example._replace(strokes=strokes("Fat"))], ["Fat"])
    with pytest.raises(SettingsError, match="can't learn from brushed areas"):
        add_examples(points.root, [example], ["Target"])
    with pytest.raises(SettingsError, match=r"has no params\.yaml"):
        add_examples(tmp_path, [example], ["Target"])
    unsized = example._replace(entry=Entry(example.entry.slide, "new.png"))
    with pytest.raises(PixelSizeError):
        add_examples(project.root, [example, unsized], ["Target"])
    assert contents(tmp_path) == before
