"""Graphs as other tools export them, each of which finds the purple ring."""

import numpy as np
import onnx
import pytest
import tifffile
from onnx import TensorProto, helper, numpy_helper

import steadyslide
from steadyslide.models.bundle import load_bundle
from tests import commands
from tests.data.alignment.made import write_png
from tests.models import PINK, PURPLE, scene

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
FIRST = ["n", 3, "h", "w"]
TO_FIRST = ("Transpose", {"perm": [0, 3, 1, 2]})
TO_LAST = ("Transpose", {"perm": [0, 2, 3, 1]})
SOFT = ("AveragePool", {"kernel_shape": [5, 5], "pads": [2] * 4})
FINDER = ("Conv", {})
POOLED = [FINDER, ("GlobalAveragePool", {}), ("Flatten", {})]


def write_graph(path, shape, steps, signs=(0, 1), kind=TensorProto.FLOAT):
    """Each output is `sign` times a logit that is 0 where red is 170, and rises as red falls."""
    weights = np.float32(signs)[:, None] * (-25.5 * STD[0], 0, 0)
    constants = {
        "weights": np.float32(weights)[..., None, None],
        "bias": np.float32(signs) * np.float32(17 - 25.5 * MEAN[0]),
    }
    nodes = [
        helper.make_node(
            name, [f"x{n}", *(constants if name == "Conv" else ())], [f"x{n + 1}"], **a
        )
        for n, (name, a) in enumerate(steps)
    ]
    graph = helper.make_graph(
        nodes,
        "theirs",
        [helper.make_tensor_value_info("x0", kind, shape)],
        [helper.make_empty_tensor_value_info(f"x{len(steps)}")],
        [numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )
    return path


def imported(folder, shape, steps, signs=(0, 1), classes=("other", "ring"), **options):
    graph = write_graph(folder / "theirs.onnx", shape, steps, signs)
    steadyslide.import_model(
        graph, mpp=1, classes=classes, mean=MEAN, std=STD, out=folder / "model", **options
    )
    return folder / "model"


SEGMENTERS = {
    "logits": (FIRST, [FINDER, SOFT], (0, 1), 1),
    "softmax": (FIRST, [FINDER, SOFT, ("Softmax", {"axis": 1})], (-0.5, 0.5), 1),
    "one logit": (FIRST, [FINDER, SOFT], (1,), 1),
    "sigmoid": (FIRST, [FINDER, SOFT, ("Sigmoid", {})], (1,), 1),
    "channels last": (["n", "h", "w", 3], [TO_FIRST, FINDER, SOFT, TO_LAST], (0, 1), 1),
    "one size": ([1, 3, 64, 64], [FINDER, SOFT], (0, 1), 1),
    "unpadded": ([2, 3, 68, 68], [FINDER, ("AveragePool", {"kernel_shape": [5, 5]})], (0, 1), 1),
    "strided": (
        FIRST,
        [FINDER, ("AveragePool", {"kernel_shape": [4, 4], "strides": [4, 4]})],
        (0, 1),
        4,
    ),
}


@pytest.mark.parametrize(("shape", "steps", "signs", "cell"), SEGMENTERS.values(), ids=SEGMENTERS)
def test_a_segmenter_finds_the_ring_in_its_place(tmp_path, shape, steps, signs, cell):
    model, (rgb, ring) = imported(tmp_path, shape, steps, signs), scene()
    bundle = load_bundle(model)
    assert (bundle.card.task, bundle.card.window.cell) == ("pixels", cell)
    side = bundle.card.window.size
    assert bundle.logits(np.full((1, side, side, 3), PURPLE, np.uint8)) == pytest.approx(6, 0.01)
    slide = write_png(tmp_path / "a.png", rgb)
    (outcome,) = steadyslide.segment(slide, model=model, out=tmp_path / "out", mpp=1)
    found = tifffile.imread(outcome.folder / "mask.tif").repeat(cell, 0).repeat(cell, 1) > 0
    assert (found != ring).sum() < 0.01 * cell * ring.sum()


def test_a_classifier_takes_its_tile_and_the_order_of_its_classes(tmp_path):
    graph = write_graph(tmp_path / "a.onnx", ["n", 3, 32, 32], POOLED, (1, 0, -1))
    scaling = "--mean", ",".join(map(str, MEAN)), "--std", ",".join(map(str, STD))
    options = "--mpp", 0.5, "--classes", "purple,other,pink", "--out", tmp_path / "model"
    commands.steadyslide("import", graph, *scaling, *options)
    bundle = load_bundle(tmp_path / "model")
    assert (bundle.card.task, bundle.card.classes) == ("tiles", ["other", "purple", "pink"])
    tiles = np.stack([np.full((32, 32, 3), colour, np.uint8) for colour in (PURPLE, PINK)])
    assert bundle.logits(tiles)[:, 0, 0] == pytest.approx(np.array([[6, -6], [-6, 6]]), 0.01)


@pytest.mark.parametrize(
    ("shape", "steps", "options", "message"),
    [
        (FIRST, POOLED, {}, "Give the one it learnt on as --size"),
        (FIRST, [FINDER], {"classes": ["other", "a", "b"]}, "Check --classes"),
        (FIRST, [FINDER], {"classes": ["a", "b"]}, "calls the one that is no target `other`"),
        (FIRST, [FINDER, ("ArgMax", {"axis": 1})], {}, "without a final argmax"),
        (["n", 1, "h", "w"], [("Relu", {})], {}, "batches of RGB"),
        ([1, 3, 32, 64], [FINDER], {}, "squares"),
        (FIRST, [("Unheard", {})], {}, "no ONNX graph that can be run"),
    ],
)
def test_what_cannot_be_run_is_refused_and_nothing_is_written(
    tmp_path, shape, steps, options, message
):
    with pytest.raises(steadyslide.SteadyslideError, match=message):
        imported(tmp_path, shape, steps, **options)
    assert not (tmp_path / "model").exists()
