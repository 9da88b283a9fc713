"""A bundle whose answer is known without training, and scenes for it."""

import hashlib

import cv2
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from steadyslide.models.bundle import Bundle
from steadyslide.models.card import ModelCard, Window

PURPLE, PINK, GLASS = (110, 60, 160), (230, 150, 190), (245, 245, 245)
BROWN = (190, 120, 60)
THREE = ["other", "purple", "brown"]


def purple_finder(task="pixels", size=32, blur=9, **card):
    """Calls a cell the target where the mean red around it is under 170: purple, and not pink.

    With three classes, the second target is where the mean blue is under 120: brown.
    """
    cell = size if task == "tiles" else 2
    targets = len(card.get("classes", "ab")) - 1
    weights = np.float32([[-0.1, 0, 0], [0, 0, -0.1]])[:targets, :, None, None]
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
            numpy_helper.from_array(np.float32([17, 12][:targets]), "bias"),
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    content = model.SerializeToString()
    align, halo = (size, 0) if task == "tiles" else (16, 16)
    fields = {"name": "purple", "classes": ["other", "epithelium"], "mpp": 1.0} | card
    window = Window(size=size, cell=cell, align=align, halo=halo)
    sha256 = hashlib.sha256(content).hexdigest()
    return Bundle(ModelCard(task=task, window=window, onnx_sha256=sha256, **fields), content)


def dotted(centres, radius=6, width=640, height=480, colour=PURPLE, seed=0):
    """Return textured pink tissue with a disc at each centre, and the discs' numbers."""
    grain = np.random.default_rng(seed).normal(0, 12, (height, width, 1))
    image = (np.float32(PINK) + cv2.GaussianBlur(grain, (0, 0), 1)[..., None]).astype(np.uint8)
    numbers = np.zeros((height, width), np.uint8)
    y, x = np.mgrid[:height, :width] + 0.5
    nearest = np.full(x.shape, float(radius))
    for number, (centre_x, centre_y) in enumerate(centres, 1):
        distance = np.hypot(x - centre_x, y - centre_y)
        numbers[distance < nearest] = number
        nearest = np.minimum(nearest, distance)
    image[numbers > 0] = colour
    return image, numbers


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
