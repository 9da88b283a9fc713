import csv
import hashlib
import json
from dataclasses import replace

import numpy as np
import pytest
import shapely
import typer
from onnx import TensorProto, helper
from PIL import Image
from typer.testing import CliRunner

from steadyslide import api
from steadyslide.cli.measure import measure as measure_command
from steadyslide.core.errors import AnnotationError, OutputError, SettingsError
from steadyslide.models.bundle import Bundle
from steadyslide.models.card import ModelCard, Window
from steadyslide.readouts.measure import measure_slides
from tests.browser import DESKTOP, NARROW, check_page
from tests.commands import IS_WINDOWS
from tests.readouts.phantoms import lymphocytes, measure, strip


@pytest.fixture
def phantom():
    """Epithelium from (90, 90) to (390, 240), stained to half its height."""
    return strip(half=150, side=480)


@pytest.fixture
def brown_model(tmp_path):
    """The folder of a pixel model that finds whatever is redder than it is blue."""
    nodes = [
        helper.make_node("Cast", ["rgb"], ["values"], to=TensorProto.FLOAT),
        helper.make_node("MatMul", ["values", "weights"], ["redness"]),
        helper.make_node("Sub", ["redness", "margin"], ["logits"]),
    ]
    constants = [
        helper.make_tensor("weights", TensorProto.FLOAT, (3, 1), (0.1, 0, -0.1)),
        helper.make_tensor("margin", TensorProto.FLOAT, (), (1,)),
    ]
    ends = [("rgb", TensorProto.UINT8), ("logits", TensorProto.FLOAT)]
    rgb, logits = (helper.make_tensor_value_info(*end, [None] * 4) for end in ends)
    graph = helper.make_model(
        helper.make_graph(nodes, "brown", [rgb], [logits], constants),
        ir_version=9,
        opset_imports=[helper.make_opsetid("", 17)],
    ).SerializeToString()
    card = ModelCard(
        name="brown",
        task="pixels",
        classes=["other", "mucosa"],
        mpp=1,
        window=Window(size=32, cell=1, align=1, halo=0),
        onnx_sha256=hashlib.sha256(graph).hexdigest(),
    )
    Bundle(card, graph).save(tmp_path / "model")
    return tmp_path / "model"


def write_outlines(path, **boxes):
    features = [
        {
            "type": "Feature",
            "geometry": shapely.geometry.mapping(shapely.box(*box)),
            "properties": {"classification": {"name": name}},
        }
        for name, box in boxes.items()
    ]
    path.write_text(json.dumps(features))
    return path


def test_a_model_and_its_corrected_result_give_the_epithelium(tmp_path, phantom, brown_model):
    slide = replace(phantom, reach=1.1).save(tmp_path).slide
    api.segment(slide, model=brown_model, out=tmp_path / "segmented", mpp=1)

    def upper_mm(source):
        (one,) = api.measure(slide, marker="p16", epithelium=source, out=tmp_path / "out", mpp=1)
        assert one.summary["epithelium"]["model"]["name"] == "brown"
        return one.summary["length_mm_by_third"]["upper"]

    assert upper_mm(brown_model) == pytest.approx(0.3, abs=0.015)
    assert upper_mm(tmp_path / "segmented") == pytest.approx(0.3, abs=0.015)
    write_outlines(tmp_path / "segmented/phantom/regions.geojson", mucosa=(90, 90, 290, 240))
    assert upper_mm(tmp_path / "segmented") == pytest.approx(0.2, abs=0.015)


def test_a_model_replaces_the_cell_detector(tmp_path, phantom, brown_model):
    dab = np.zeros((480, 480))
    dab[150:156, 120:126] = dab[300:306, 200:206] = dab[300:306, 210:216] = 0.8
    entry = phantom.save(tmp_path, phantom.image(dab))
    deaf = tmp_path / "deaf.yaml"
    deaf.write_text("cells: {min_dab: 2}")
    options = {"marker": "cd3", "epithelium": entry.annotation, "mpp": 1, "settings": deaf}
    (built_in,) = api.measure(entry.slide, out=tmp_path / "out", **options)
    (trained,) = api.measure(entry.slide, out=tmp_path / "out", cells=brown_model, **options)
    assert built_in.summary["cells"] == {"epithelium": 0, "band": 0, "stroma": 0}
    assert trained.summary["cells"] == {"epithelium": 1, "band": 2, "stroma": 0}


@pytest.mark.parametrize("how", ["option", "class"])
def test_an_excluded_region_counts_nowhere(tmp_path, phantom, how):
    fold, boxes = {"Fold": (200, 50, 280, 300)}, {"Epithelium": (90, 90, 390, 240)}
    exclude = write_outlines(tmp_path / "fold.geojson", **fold) if how == "option" else None
    drawn = write_outlines(tmp_path / "drawn.geojson", **boxes | ({} if exclude else fold))
    summary = measure(phantom.save(tmp_path), epithelium=drawn, exclude=exclude).summary
    assert summary["area_mm2"]["epithelium"] == pytest.approx(0.22 * 0.15, rel=0.01)
    assert summary["length_mm_by_third"]["middle"] == pytest.approx(0.22, abs=0.01)


def test_yellowed_glass_is_not_dab_and_is_recorded(tmp_path, phantom):
    image = phantom.image(glass=(205, 195, 175))
    summary = measure(phantom.save(tmp_path, image)).summary
    assert summary["dab_share"] == pytest.approx(0.5, abs=0.02)
    assert summary["settings"]["stains"]["glass"] == pytest.approx([205, 195, 175], abs=2)


@pytest.mark.parametrize("marker", ["p16", "cd3"])
def test_haematoxylin_and_eosin_is_refused(tmp_path, phantom, marker):
    eosin = 10 ** -(0.4 * (phantom.height <= 1)[..., None] * (0.1, 0.95, 0.3))
    image = (phantom.image(np.zeros((480, 480))) * eosin).astype(np.uint8)
    assert "looks like H&E" in measure(phantom.save(tmp_path, image), marker).error


def test_a_real_haematoxylin_and_eosin_slide_is_refused(shared, tmp_path):
    drawn = write_outlines(tmp_path / "drawn.geojson", epithelium=(900, 800, 1500, 2000))
    slide = shared / "formats/slides/CMU-1-Small-Region.svs"
    (outcome,) = api.measure(slide, marker="p16", epithelium=drawn, out=tmp_path / "out")
    assert "looks like H&E" in outcome.error


@pytest.mark.parametrize("marker", ["p16", "cd3"])
def test_an_empty_slide_gives_warnings_and_no_figures(tmp_path, phantom, marker):
    summary = measure(phantom.save(tmp_path, np.full((480, 480, 3), 240, np.uint8)), marker).summary
    assert "No epithelium was found." in summary["warnings"]
    assert summary.get("dab_share") is summary.get("cells_per_mm2", {}).get("band") is None


def test_wrong_requests_name_their_cause(tmp_path, phantom):
    entry = phantom.save(tmp_path)
    options = {"marker": "p16", "out": tmp_path / "out"}
    with pytest.raises(AnnotationError, match="drawn on one slide"):
        measure_slides([entry, entry], epithelium=entry.annotation, **options)
    with pytest.raises(AnnotationError, match="neither a model nor results"):
        measure(entry, epithelium=tmp_path)
    with pytest.raises(AnnotationError, match="Give --epithelium"):
        measure(replace(entry, annotation=None))
    (tmp_path / "same.yaml").write_text("stains: {dab: [0.65, 0.7, 0.3]}")
    with pytest.raises(SettingsError, match="clearly different"):
        api.measure(entry.slide, settings=tmp_path / "same.yaml", **options)
    unknown = write_outlines(tmp_path / "drawn.geojson", Necrosis=(90, 90, 390, 240))
    assert "unknown meaning: Necrosis" in measure(entry, epithelium=unknown).error
    assert "--mpp" in measure(replace(entry, mpp=None)).error
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(OutputError, match="not written by Steadyslide"):
        measure(entry, out=tmp_path)


def test_a_batch_lists_slides_with_warnings_first_and_keeps_names_as_text(tmp_path, phantom):
    odd = ("z #1 & 50%" if IS_WINDOWS else "z <b>#1 & 50%") + "_long" * 12
    phantom.save(tmp_path, name="a")
    replace(phantom, reach=0).save(tmp_path, name=odd)
    rows = [f"{name}.png,{name}_mask.png,1,007" for name in ("a", odd, "zz")]
    (tmp_path / "manifest.csv").write_text("\n".join(["slide,annotation,mpp,case", *rows]))
    app, out = typer.Typer(), tmp_path / "out"
    app.command()(measure_command)
    result = CliRunner().invoke(app, [str(tmp_path), "--marker", "P16", "--out", str(out)])
    assert result.exit_code == 1
    assert "middle 0.30" in result.output
    with (out / "summary.csv").open(encoding="utf-8-sig") as file:
        row = next(csv.DictReader(file))
    assert (row["slide"], row["case"]) == ("a.png", "007")
    assert float(row["length_mm_by_third_middle"]) == pytest.approx(0.3, abs=0.01)
    index = check_page(out / "index.html", NARROW)
    assert index.index("zz.png failed") < index.index(odd) < index.index("a.png")
    page = check_page(next(out.glob("z*/index.html")), NARROW)
    assert odd in page
    assert "No DAB was found" in page


@pytest.mark.parametrize(("marker", "width"), [("p16", DESKTOP), ("cd3", NARROW)])
def test_a_slide_page_shows_its_result(tmp_path, phantom, marker, width):
    image = lymphocytes(phantom, 0)[0] if marker == "cd3" else None
    outcome = measure(phantom.save(tmp_path, image), marker)
    assert "Region 1" in check_page(outcome.folder / "index.html", width)
    assert max(Image.open(outcome.folder / "thumbnail.jpg").size) <= 420
