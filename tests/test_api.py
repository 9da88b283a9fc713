import json
from functools import partial

import pytest
from PIL import Image
from typer.testing import CliRunner

import steadyslide
from steadyslide.cli.app import app
from tests.io.slides.made import write_svs
from tests.models import purple_finder, scene

CONFLICT = "scan.svs states 0.499 µm/px, but --mpp is 1."


@pytest.fixture(autouse=True)
def mixed_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    purple_finder().save(tmp_path / "model")
    (tmp_path / "pink.yaml").write_text("stains: {max_eosin_share: 1}")
    (tmp_path / "slides").mkdir()
    write_svs(tmp_path / "slides/scan.svs", scene()[0], mpp=0.499)
    Image.fromarray(scene()[0]).save(tmp_path / "slides/plain.png")


@pytest.mark.parametrize(
    "command",
    [
        partial(steadyslide.segment, model="model"),
        partial(steadyslide.measure, marker="cd3", epithelium="model", settings="pink.yaml"),
    ],
    ids=["segment", "measure"],
)
def test_mpp_is_for_files_that_state_none_and_never_replaces_a_right_result(tmp_path, command):
    def sizes(source="slides", **options):
        outcomes = command(source, out="out", **options)
        return [one.error or one.summary["slide_mpp"]["x"] for one in outcomes]

    assert sizes()[1] == 0.499
    right = (tmp_path / "out/scan/summary.json").read_text()
    plain, scan = sizes(mpp=1)
    assert (plain, CONFLICT in scan, "--override-mpp" in scan) == (1, True, True)
    assert sizes(mpp=0.5) == [0.5, 0.499]
    assert (tmp_path / "out/scan/summary.json").read_text() == right  # its timings would differ
    assert sizes(override_mpp=1) == [1, 1]
    (tmp_path / "rows.csv").write_text("slide,mpp\nslides/scan.svs,0.8\n")
    assert sizes("rows.csv", mpp=1) == sizes("rows.csv", override_mpp=1) == [0.8]


@pytest.mark.parametrize(
    ("mpp", "agrees"), [(0.47, False), (0.475, True), (0.523, True), (0.53, False)]
)
def test_mpp_may_differ_from_a_files_own_by_five_percent(mpp, agrees):
    if agrees:
        assert steadyslide.inspect("slides/scan.svs", mpp=mpp)["mpp"] == 0.499
    else:
        with pytest.raises(steadyslide.SteadyslideError, match=r"states 0\.499"):
            steadyslide.inspect("slides/scan.svs", mpp=mpp)


def test_the_commands_take_one_of_the_two_options(tmp_path):
    def invoke(command):
        return CliRunner().invoke(app, f"{command} slides/scan.svs --override-mpp 1")

    assert json.loads(invoke("inspect --json").stdout)["mpp"] == 1
    invoke("segment --model model --out a")
    invoke("measure --marker cd3 --epithelium model --settings pink.yaml --out b")
    for out in "ab":
        assert json.loads((tmp_path / out / "scan/summary.json").read_text())["slide_mpp"]["x"] == 1
    assert "Give either --mpp" in str(invoke("inspect --mpp 1").exception)
