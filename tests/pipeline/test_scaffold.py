import shutil

import grimp
import pytest
from PIL import Image
from ruamel.yaml import YAML

from steadyslide.core.errors import SteadyslideError
from steadyslide.core.files import file_digest
from steadyslide.data.tiles.cohort import read_listing
from steadyslide.pipeline.project import Project
from steadyslide.pipeline.scaffold import init, project_files
from steadyslide.pipeline.stages.split import split
from steadyslide.pipeline.stages.tile import tile
from steadyslide.pipeline.stages.validate import validate
from tests.cohorts import project_of, tissue, write_images
from tests.commands import ROOT, run, steadyslide
from tests.models import scene


def test_the_checkout_is_the_demo_project():
    for name, text in project_files("demo", in_checkout=True).items():
        assert (ROOT / name).read_text(encoding="utf-8") == text, f"{name}: run `make project`"


def test_each_stage_depends_on_all_the_code_that_its_module_imports():
    graph, stages = (
        grimp.build_graph("steadyslide", cache_dir=None, exclude_type_checking_imports=True),
        YAML().load(ROOT / "dvc.yaml")["stages"],
    )
    for name, stage in stages.items():
        deps = [dep for dep in stage.get("do", stage)["deps"] if dep.startswith("src/")]
        modules = [dep[4:].removesuffix(".py").replace("/", ".") for dep in deps]
        imported = graph.find_upstream_modules(modules[0]) - {
            "steadyslide",
            "steadyslide.core.errors",
        }
        missed = {m for m in imported if not any(f"{m}.".startswith(f"{dep}.") for dep in modules)}
        assert missed == set(), name


@pytest.fixture
def lab(trained, tmp_path):
    """A lab's folder: slides beside their outlines, one slide without, and no manifest."""
    folder = tmp_path / "lab"
    folder.mkdir()
    for path in (trained / "data" / "slides").glob("synthetic_0[1-6]*"):
        shutil.copyfile(path, folder / path.name)
    (folder / "synthetic_06_p16.ndpi.ndpa").unlink()
    return folder


def test_cervix_drafts_a_manifest_for_a_labs_folder_which_then_passes_the_checks(lab, tmp_path):
    before = {path: file_digest(path) for path in lab.iterdir()}
    printed = steadyslide("init", tmp_path / "p", "--recipe", "cervix", "--data", lab)
    assert "Copying 11 files" in printed
    assert "with 5 annotated slides" in printed
    assert "No annotation, so left out: synthetic_06_p16.ndpi" in printed
    assert {path: file_digest(path) for path in lab.iterdir()} == before
    printed = run("dvc", "repro", "validate", cwd=tmp_path / "p")
    assert "3 train, 1 val, 1 test" in printed
    assert "data checks passed" in printed


def test_the_papers_epithelium_layout_passes_the_checks_as_it_is(tmp_path):
    (tmp_path / "epi/masks").mkdir(parents=True)
    for number in range(15):
        image, ring = scene(seed=number)
        Image.fromarray(image).save(tmp_path / f"epi/{number}_00004.tif")
        Image.fromarray(ring).save(tmp_path / f"epi/masks/{number}_00004_mask.png")
    said = []
    init(tmp_path / "p", "epithelium", [tmp_path / "epi"], False, said.append, mpp=1)
    assert "the masks have two values" in " ".join(said)
    project = Project(tmp_path / "p")
    assert (project.params.gate.floors, project.params.evaluate.stress_domains) == (
        {"*": 0.96},
        None,
    )
    assert "9 train, 3 val, 3 test" in split(project)
    tile(project)
    assert "data checks passed" in validate(project)


def test_a_folder_used_in_place_is_not_copied_but_its_changes_are_seen(lab, tmp_path):
    project = tmp_path / "p"
    steadyslide("init", project, "--recipe", "cervix", "--data", lab, "--in-place")
    run("dvc", "repro", "split", cwd=project)
    assert sum(path.stat().st_size for path in (project / ".dvc").rglob("*")) < 200_000
    with (lab / "synthetic_01_p16.ndpi.ndpa").open("a") as outline:
        outline.write("\n")
    assert "modified" in run("dvc", "status", "split", cwd=project)


@pytest.mark.parametrize(
    ("target", "manifest", "message"),
    [
        ("new", "slide\nmissing.svs", "missing.svs"),
        ("lab/inside", "slide\na.svs", "lies inside"),
        ("taken", "slide\na.svs", "is not empty"),
    ],
)
def test_a_failed_init_leaves_nothing_behind(tmp_path, target, manifest, message):
    for name in ("lab/a.svs", "lab/manifest.csv", "taken/mine.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(manifest)
    before = set(tmp_path.rglob("*"))
    with pytest.raises(SteadyslideError, match=message):
        init(tmp_path / target, "cervix", [tmp_path / "lab"], False, print)
    assert set(tmp_path.rglob("*")) == before


def test_the_stages_read_the_copy_of_a_folder_whose_manifest_has_absolute_paths(tmp_path):
    rows = write_images(tmp_path / "lab", 3)
    source = tmp_path / "lab" / "data"
    project_of(tmp_path / "lab", [row | {"slide": source / row["slide"]} for row in rows])
    said = []
    init(tmp_path / "p", "cervix", [source], False, said.append)
    assert "3 paths now lead to the copies" in said[-1]
    project = Project(tmp_path / "p")
    tissue(9).save(project.data / "0.png")
    split(project)
    tile(project)
    assert read_listing(project.tiles)[0].sha256 == file_digest(project.data / "0.png")
