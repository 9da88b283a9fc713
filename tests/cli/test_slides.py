import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
import shapely
from PIL import Image

from steadyslide.core.files import file_digest
from tests.cohorts import project_of, write_images
from tests.commands import (
    free_port,
    kill,
    listens,
    posix_only,
    run,
    started,
    steadyslide,
    wait_until,
)
from tests.io.slides.made import write_svs
from tests.models import purple_finder, scene

SEGMENT = "segment", "slides", "--model", "model", "--out"
SLIDES = 8


@pytest.fixture
def folder(tmp_path):
    purple_finder().save(tmp_path / "model")
    (tmp_path / "slides").mkdir()
    for seed in range(SLIDES):
        write_svs(tmp_path / "slides" / f"{seed}.svs", scene(seed=seed)[0], mpp=2)
    return tmp_path


def results(out):
    return {str(p.relative_to(out)): file_digest(p) for p in out.glob("[0-9]/[mpro]*")}


def test_exit_status_is_1_for_a_bad_input_and_2_for_wrong_usage(folder):
    Image.fromarray(scene()[0]).save(folder / "slides" / "plain.png")
    printed = steadyslide(*SEGMENT, "out", cwd=folder, status=1)
    assert "plain.png" in printed
    assert "--mpp" in printed
    assert f"{SLIDES} of {SLIDES + 1} slides done" in printed
    assert "no model.json" in steadyslide(
        "segment", "slides", "--model", ".", "--out", "o", cwd=folder, status=1
    )
    assert "no params.yaml" in steadyslide("gate", cwd=folder, status=1)
    steadyslide("segment", "slides", cwd=folder, status=2)
    assert "thesis" in steadyslide("init", "x", "--recipe", "nope", cwd=folder, status=2)
    assert not {"o", "x"} & {path.name for path in folder.iterdir()}


@posix_only
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_a_stopped_batch_goes_on_from_the_slides_that_it_finished(folder, how):
    first = folder / "out" / "0" / "summary.json"
    with started("steadyslide", *SEGMENT, "out", cwd=folder, stderr=subprocess.PIPE) as process:
        wait_until(first.exists)
        process.send_signal(signal.Signals[how])
        assert b"Traceback" not in process.communicate()[1]
        assert process.returncode != 0
    finished = first.read_text()
    steadyslide(*SEGMENT, "out", cwd=folder)
    assert first.read_text() == finished  # its timings would differ
    assert len(results(folder / "out")) == 4 * SLIDES


@posix_only
def test_writes_that_fail_leave_earlier_results_whole(folder):
    import resource

    steadyslide(*SEGMENT, "out", cwd=folder)
    before = results(folder / "out")
    purple_finder(threshold=0.9).save(folder / "model")

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    printed = steadyslide(*SEGMENT, "out", cwd=folder, status=1, preexec_fn=little_room)
    assert "File too large" in printed
    assert results(folder / "out") == before
    steadyslide(*SEGMENT, "out", cwd=folder)
    assert results(folder / "out").keys() == before.keys()
    assert results(folder / "out") != before


@pytest.mark.parametrize(("code_page", "area"), [("cp1252", "mm²"), ("cp932", r"mm\xb2")])
def test_a_windows_code_page_loses_no_line_and_files_stay_utf8(tmp_path, code_page, area):
    purple_finder().save(tmp_path / "model")
    (tmp_path / "slides").mkdir()
    write_svs(tmp_path / "slides" / "é標本.svs", scene()[0], mpp=2)
    env = {"PYTHONIOENCODING": code_page, "PYTHONWARNDEFAULTENCODING": 1}
    printed = steadyslide(*SEGMENT, "out", cwd=tmp_path, env=env, encoding=code_page)
    assert f" {area} of epithelium" in printed
    assert not re.search(r"src.steadyslide.*EncodingWarning", printed)
    assert "é標本" in (tmp_path / "out/summary.csv").read_text("utf-8")


def test_init_writes_utf8_whatever_the_systems_encoding(tmp_path):
    project_of(tmp_path / "lab", write_images(tmp_path / "lab", 1))
    init = "init", "p", "--recipe", "nuclei", "--data", "lab/data", "--in-place"
    printed = steadyslide(*init, cwd=tmp_path, env={"PYTHONWARNDEFAULTENCODING": 1})
    assert not re.search(r"(src.steadyslide|ruamel).*EncodingWarning", printed)


@posix_only
def test_a_read_only_folder_is_named(folder):
    (folder / "out").mkdir(0o555)
    # Permissions bind root only once it gives up the capability to override them.
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    printed = run(*as_user, "steadyslide", *SEGMENT, "out", cwd=folder, status=1)
    assert "out: Permission denied" in printed


def test_a_cluster_gives_the_same_results_also_when_a_worker_is_killed(folder):
    port = free_port()
    address, local = f"tcp://127.0.0.1:{port}", ("--host", "127.0.0.1", "--no-dashboard")
    local += ("--dashboard-address", "127.0.0.1:0")
    worker = "dask", "worker", address, "--nthreads", "1", "--no-nanny", *local
    (folder / "manifest.csv").write_text(
        "slide,label\n" + "".join(f"slides/{n}.svs,epithelium\n" for n in range(SLIDES))
    )
    steadyslide(*SEGMENT, "here", cwd=folder)
    with started("dask", "scheduler", "--port", port, *local) as scheduler:
        wait_until(lambda: listens(port))
        with started(*worker) as doomed, started(*worker):
            with started(
                "steadyslide", *SEGMENT, "there", "--scheduler", address, cwd=folder
            ) as client:
                wait_until(lambda: results(folder / "there") or client.poll() is not None)
                kill(doomed)
                assert client.wait(240) == 0
            assert results(folder / "there") == results(folder / "here")

            (folder / "pink.yaml").write_text("stains: {max_eosin_share: 1}")
            measure = "measure", "slides/0.svs", "--marker", "cd3", "--epithelium", "model"
            measure += ("--settings", "pink.yaml", "--out")
            steadyslide(*measure, "counted-here", cwd=folder)
            steadyslide(*measure, "counted-there", "--scheduler", address, cwd=folder)
            here, there = (folder / f"counted-{at}" / "summary.csv" for at in ("here", "there"))
            assert here.read_text() == there.read_text()

            (folder / "data").symlink_to(".")
            (folder / "params.yaml").write_text("{name: a, task: tiles, runs: {a: {}}}")
            steadyslide("split", cwd=folder)
            assert f"Tiled {SLIDES} of" in steadyslide("tile", "--scheduler", address, cwd=folder)
            assert "Tiled 0 of" in steadyslide("tile", cwd=folder)

            slow = *SEGMENT, "cut", "--override-mpp", 4, "--scheduler", address
            with started("steadyslide", *slow, cwd=folder, stderr=subprocess.PIPE) as client:
                wait_until(lambda: results(folder / "cut"))
                scheduler.terminate()
                (line,) = client.communicate()[1].decode().splitlines()
            assert line.startswith(f"Error: The Dask scheduler at {address} stopped answering.")
            table = (folder / "cut" / "summary.csv").read_text()
            assert 4 * table.count(",done,") == len(results(folder / "cut"))
            assert table.count(",done,") + table.count(",pending,") == SLIDES


def test_inspect_describes_each_kind_of_file_and_draws_outlines_in_place(folder):
    def inspect(*arguments):
        return json.loads(steadyslide("inspect", *arguments, "--json", cwd=folder))

    slide = inspect("slides/0.svs")
    assert (slide["width"], slide["height"], slide["mpp"], len(slide["levels"])) == (640, 480, 2, 2)
    assert inspect("model")["classes"] == ["other", "epithelium"]
    (folder / "m.csv").write_text("slide;patient\nslides/0.svs;007\ngone.svs;007\n")
    assert inspect("m.csv").items() >= {"slides": 2, "patients": 1, "missing": ["gone.svs"]}.items()
    square = shapely.geometry.mapping(shapely.box(500, 100, 550, 150))
    feature = {"type": "Feature", "geometry": square, "properties": {"classification": "Tumor"}}
    (folder / "a.geojson").write_text(json.dumps(feature))
    drawn = "a.geojson", "--slide", "slides/0.svs", "--draw"
    assert inspect(*drawn, "check.png")["classes"]["Tumor"]["area_px"] == 2500
    green = np.argwhere((np.asarray(Image.open(folder / "check.png")) == (0, 200, 140)).all(-1))
    assert [*green.min(0), *green.max(0)] == pytest.approx([100, 500, 150, 550], abs=2)
    grey = np.argwhere((np.asarray(Image.open(folder / "check.png")) == 90).all(-1))
    assert grey.min(0).tolist() == [0, 0]  # the first tile holds tissue in one corner only
    assert "area_px: 2500" in steadyslide("inspect", *drawn, "check.png", cwd=folder)
    Image.new("RGB", (8, 8)).save(folder / "mine.png")
    assert "no earlier preview" in steadyslide("inspect", *drawn, "mine.png", cwd=folder, status=1)


def test_a_command_that_lacks_its_extra_says_what_to_install(folder):
    code = "import sys; sys.modules['dvc'] = None; from steadyslide.cli import main; main()"
    assert 'pip install ".[train]"' in run(sys.executable, "-c", code, "gate", cwd=folder, status=1)
