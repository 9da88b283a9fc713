"""A bundle whose answer is known without training, and scenes for it."""

import hashlib

import cv2
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from steadyslide.inference.bundle import Bundle
from steadyslide.inference.card import ModelCard, Window

PURPLE, PINK, GLASS = (110, 60, 160), (230, 150, 190), (245, 245, 245)


def purple_finder(task="pixels", size=32, blur=9, **card):
    """Calls a cell the target where the mean red around it is under 170: purple, and not pink."""
    cell = 2 if task == "pixels" else size
    weights = np.zeros((1, 3, 1, 1), np.float32)
    weights[0, 0] = -0.1
    nodes = [
        helper.make_node("Cast", ["rgb"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["floats"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node("Conv", ["planes", "weights", "bias"], ["raw"]),
        helper.make_node(
            "AveragePool", ["raw"], ["soft"], kernel_shape=[blur] * 2, pads=[blur // 2] * 4
        ),
        helper.make_node(
            "AveragePool", ["soft"], ["cells"], kernel_shape=[cell] * 2, strides=[cell] * 2
        ),
        helper.make_node("Transpose", ["cells"], ["logits"], perm=[0, 2, 3, 1]),
    ]
    graph = helper.make_graph(
        nodes,
        "purple",
        [helper.make_tensor_value_info("rgb", TensorProto.UINT8, ["n", "h", "w", 3])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, None)],
        [
            numpy_helper.from_array(weights, "weights"),
            numpy_helper.from_array(np.float32([17]), "bias"),
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    content = model.SerializeToString()
    align, halo = (16, 16) if task == "pixels" else (size, 0)
    fields = {"name": "purple", "classes": ["other", "epithelium"], "mpp": 1.0} | card
    window = Window(size=size, cell=cell, align=align, halo=halo)
    sha256 = hashlib.sha256(content).hexdigest()
    return Bundle(ModelCard(task=task, window=window, onnx_sha256=sha256, **fields), content)


def scene(width=640, height=480, seed=0):
    """Return pink tissue on glass, with a purple ring (radii 60 and 120), and the ring's mask."""
    image = np.full((height, width, 3), GLASS, np.uint8)
    image[32:-32, 32:-32] = PINK
    y, x = np.mgrid[:height, :width] + 0.5
    distance = np.hypot(x - 300, y - 240)
    ring = (distance > 60) & (distance < 120)
    image[ring] = PURPLE
    grain = np.random.default_rng(seed).normal(0, 25, (height - 64, width - 64, 1))
    textured = image[32:-32, 32:-32] + cv2.GaussianBlur(grain, (0, 0), 1)[..., None]
    image[32:-32, 32:-32] = textured.clip(0, 255)
    return image, ring
