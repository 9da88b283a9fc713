"""`init` with no recipe."""

import shutil
from itertools import product

import numpy as np
import pytest
from PIL import Image

from steadyslide.core.errors import CheckError, ManifestError, SlideError
from steadyslide.io.manifests.manifest import read_manifest
from steadyslide.pipeline import scaffold
from steadyslide.pipeline.project import Project
from steadyslide.pipeline.stages.split import split
from steadyslide.pipeline.stages.tile import tile
from steadyslide.pipeline.stages.validate import validate
from tests.cohorts import project_of, tissue, write_images
from tests.io.annotations.files import feature, geojson, square
from tests.io.slides.made import write_svs

SIDE = 512
GRID = list(product(range(20, SIDE - 20, 24), repeat=2))  # 12 µm apart


def squares(side, *names):
    corners = (0, 0), (256, 0), (0, 256), (256, 256)
    return [feature(square(*at, side), name=name) for at, name in zip(corners, names, strict=False)]


def cells(*names, **properties):
    return [
        feature(square(*at, 14), name=names[n % len(names)], **properties)
        for n, at in enumerate(GRID)
    ]


def points(name, places):
    return [feature(places, name=name, kind="MultiPoint")]


def write_lab(folder, annotations, mpp=0.5, first=0):
    folder.mkdir(exist_ok=True)
    for number, drawn in enumerate(annotations, first):
        if mpp:
            write_svs(folder / f"{number}.svs", np.asarray(tissue(number, SIDE, SIDE)), mpp=mpp)
        else:
            tissue(number, SIDE, SIDE).save(folder / f"{number}.png")
        if isinstance(drawn, list):
            (folder / f"{number}.geojson").write_text(geojson(*drawn), "utf-8")
        else:
            Image.fromarray(np.uint8(drawn)).save(folder / f"{number}_mask.png")
    return folder


def blocks(values):
    """A mask of 4 × 4 blocks, the first of which hold these values."""
    return np.kron(np.pad(values, (0, 16 - len(values))).reshape(4, 4), np.ones((128, 128)))


@pytest.fixture
def drafted(tmp_path, monkeypatch):
    monkeypatch.setattr(scaffold, "_start_versioning", lambda *_: None)  # it takes seconds

    def draft(*folders, **options):
        said = []
        scaffold.init(tmp_path / "2 Étude", None, folders, False, said.append, **options)
        return Project(tmp_path / "2 Étude"), "\n".join(said)

    return draft


@pytest.mark.parametrize(
    ("drawn", "task", "classes", "is_sparse", "mpp"),
    [
        (squares(256, "B", "A", "C", "a"), "pixels", ["A", "B", "C"], False, 1),
        (squares(50, "Tumor", "Necrosis", "Fat"), "pixels", ["Fat", "Necrosis", "Tumor"], True, 1),
        (squares(200, "Tumor", "Necrosis"), "pixels", ["Necrosis", "Tumor"], False, 1),
        (squares(200, "Tumor", "Stroma"), "pixels", ["Stroma", "Tumor"], True, 1),
        (squares(50, "Tumor", "Other", "Ignore*"), "pixels", ["Tumor"], True, 1),
        (squares(50, None), "pixels", ["target"], False, 1),
        (squares(50, "A", "B", None), "pixels", ["A", "B"], True, 1),
        (squares(200, "Tumor") + cells("x", objectType="cell"), "pixels", ["Tumor"], False, 1),
        (cells("Nucleus"), "objects", ["Nucleus"], False, 0.5),
        (cells("A", "B", objectType="detection"), "points", ["A", "B"], False, 0.5),
        (points("A", GRID[::2]) + points("B", GRID[1::2]), "points", ["A", "B"], False, 0.5),
        (points("A", GRID[:1]) + points("B", GRID[-1:]), "points", ["A", "B"], True, 0.5),
        (points("A", GRID) + squares(256, "Hot spot"), "points", ["A"], False, 0.5),
        (squares(16, "Mitosis", "Mitosis"), "points", ["Mitosis"], False, 0.5),
        (blocks([255] * 5), "pixels", ["target"], False, 1),
        (blocks([1] * 6 + [2] * 6), "pixels", ["class 1", "class 2"], True, 1),
    ],
)
def test_the_task_follows_from_what_is_drawn(
    drafted, tmp_path, drawn, task, classes, is_sparse, mpp
):
    project, said = drafted(write_lab(tmp_path / "lab", [drawn] * 3))
    labels = project.params.labels
    assert (project.task.name, labels.class_names[1:], labels.sparse) == (task, classes, is_sparse)
    assert project.params.tile.mpp == mpp
    assert all(word in said for word in (*classes, "sparse;" if is_sparse else "complete;"))


def test_numbered_objects_are_one_class(drafted, tmp_path):
    project, _ = drafted(write_lab(tmp_path / "lab", [blocks(range(1, n)) for n in (5, 9, 13)]))
    assert (project.task.name, project.params.labels.target) == ("objects", ["*"])


def test_uneven_folders_pass_the_checks_with_nothing_edited(drafted, tmp_path):
    """Only three slides have necrosis and one has fat; one shape has no class."""
    usual, rarer = squares(99, "Tumor", "Stroma"), squares(99, "tumor", "Stroma", "Necrosis")
    one = write_lab(tmp_path / "one", [rarer, usual, squares(99, "Fat"), usual], mpp=2)
    two = write_lab(tmp_path / "two", [rarer, rarer, squares(99, "Tumor", None), usual], 2, 4)
    project, said = drafted(one, two)
    assert project.params.labels.class_names[1:] == ["Necrosis", "Stroma", "Tumor"]
    assert "need a patient each that has it: Fat." in said
    assert (project.params.tile.mpp, project.params.name) == (2, "etude")
    split(project)
    tile(project)
    assert "data checks passed" in validate(project)


@pytest.mark.parametrize(("mpp", "point_um"), [(None, 4), (0.25, 2)])
def test_images_without_a_pixel_size_are_not_guessed_at(drafted, tmp_path, mpp, point_um):
    project, said = drafted(write_lab(tmp_path / "lab", [points("A", GRID)] * 3, None), mpp=mpp)
    assert (project.params.tile.mpp, project.params.tile.point_um) == (mpp and 0.5, point_um)
    assert ("--mpp" in said) == (mpp is None)


@pytest.mark.parametrize(
    ("side", "folders", "task", "size", "classes"),
    [(96, "01", "tiles", 96, ["target"]), (300, "ab", "votes", 104, ["a", "b"])],
)
def test_a_folder_for_each_class(drafted, tmp_path, side, folders, task, size, classes):
    for number, name in enumerate(folders * 3):
        (tmp_path / "lab" / name).mkdir(parents=True, exist_ok=True)
        tissue(number, side, side).save(tmp_path / "lab" / name / f"{number}.png")
    project, _ = drafted(tmp_path / "lab")
    params = project.params
    assert (project.task.name, params.tile.size, params.labels.class_names[1:]) == (
        task,
        size,
        classes,
    )


def test_every_fault_is_named_in_one_run_and_nothing_is_left(drafted, tmp_path):
    good = squares(99, "A", "B")
    far = [*good, feature(square(900, 900, 99), name="A")]
    lab = write_lab(tmp_path / "lab", [good] * 4 + [far, squares(99, None), points("A", GRID)])
    write_lab(lab, [good], None, 7)
    (lab / "0.svs").write_text("cut short")
    (lab / "1.geojson").write_text(geojson(*good)[:-20])
    for suffix in ".svs", ".geojson":
        shutil.copyfile(lab / f"2{suffix}", lab / f"copy{suffix}")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(CheckError) as caught:
        drafted(lab)
    _, *lines = str(caught.value).splitlines()
    faulty = "0.svs", "1.geojson", "copy.svs", "4.geojson", "5.geojson", "6.geojson", "7.png"
    assert [sum(str(lab / name) in line for line in lines) for name in faulty] == [1] * 7
    assert (len(lines), set(tmp_path.rglob("*"))) == (7, before)


def test_two_patients_are_too_few(drafted, tmp_path):
    with pytest.raises(CheckError, match="Labelled patients: 2"):
        drafted(write_lab(tmp_path / "lab", [squares(99, "A")] * 2))


def test_every_bad_row_of_a_manifest_is_named(saved):
    with pytest.raises(ManifestError, match=r"(?s)line 2: split.*line 4: mpp"):
        read_manifest(saved("slide,split,mpp\na,hold,1\nb,,1\nc,,40x"))


def test_a_slide_that_cannot_be_tiled_hides_no_fault_of_the_others(tmp_path):
    rows = write_images(tmp_path, 3)
    project = project_of(tmp_path, [*rows[:2], rows[2] | {"label": "tumour"}])
    (project.data / "0.png").write_text("cut short")
    split(project)
    with pytest.raises(SlideError, match=r"(?s)0\.png.*doesn't know: tumour") as caught:
        tile(project)
    assert " split " not in str(caught.value)
