import keras
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file
from scipy.ndimage import correlate, uniform_filter, zoom

from steadyslide.core.errors import TrainingError
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.io.slides.slide import open_slide
from steadyslide.models.networks import NETWORKS
from steadyslide.models.networks.local_norm import LocalNorm
from steadyslide.settings.training import TrainSettings
from steadyslide.tasks.prediction import Predictor
from steadyslide.training.fitting import load_start_weights
from tests.models import dotted
from tests.tasks import TASKS, layout_of
from tests.training.exported import bundle_of

RNG = np.random.default_rng(0)


def built(task="pixels", size=64, **changes):
    keras.utils.set_random_seed(0)
    settings = TrainSettings(**changes)
    layout = layout_of(task, size, settings)
    return TASKS[task].build_network(layout, settings), layout, settings


def test_alexnet_has_the_weights_of_the_papers_table_2():
    network, _, _ = built("tiles", 32, network="alexnet")
    kernels = [weight.shape for weight in network.trainable_weights if weight.ndim == 4]
    assert kernels == [(5, 5, 3, 32), (5, 5, 32, 32), (5, 5, 32, 64), (4, 4, 64, 64), (1, 1, 64, 1)]


@pytest.mark.parametrize("cell", [2, 4])
def test_dense_alexnet_on_a_slide_equals_its_sliding_window(tmp_path, cell):
    image = dotted([(20, 20), (50, 31)], width=72, height=48)[0]
    Image.fromarray(image).save(tmp_path / "a.png")
    network, layout, _ = built(network="alexnet", patch=32, cell=cell, dropout=0.5)
    NETWORKS["alexnet"].adapt(network, lambda: image[None])
    with open_slide(tmp_path / "a.png", 1) as slide:
        bundle = bundle_of(network, layout)
        predictor = Predictor(slide, find_tissue(slide), bundle, slide.grid(1))
        dense = np.zeros((48 // cell, 72 // cell))
        for block in predictor.blocks(28):
            dense[block.within(predictor.cells.box)] = predictor.predict(block).logits[..., 0]
    # The window goes through the strided network, which shares nothing with a dilation.
    sliding, _, _ = built(network="alexnet", patch=32, cell=4)
    sliding.set_weights(network.get_weights())
    margin = 16 - cell // 2
    mirrored = np.pad(image, ((margin, margin), (margin, margin), (0, 0)), "symmetric")
    windows = np.lib.stride_tricks.sliding_window_view(mirrored, (32, 32, 3))[::cell, ::cell]
    one_by_one = np.asarray(sliding(np.float32(windows.reshape(-1, 32, 32, 3))))
    assert one_by_one.std() > 0.01
    assert np.allclose(dense.ravel(), one_by_one.ravel(), atol=1e-4)


@pytest.mark.parametrize(
    "changes",
    [
        {"width": 8, "coarsest": 8, "cell": 1},
        {"width": 8, "coarsest": 32, "cell": 4, "local_norm": False},
        {"network": "resnet18", "coarsest": 8, "cell": 1},
        {"network": "resnet18", "coarsest": 16},
    ],
)
def test_a_networks_receptive_field_ends_within_its_halo(changes):
    network, layout, _ = built(**changes)
    halo, align = layout.halo, layout.align
    image = RNG.uniform(0, 255, (1, 32, 2 * halo + 3 * align, 3)).astype(np.float32)
    other = RNG.uniform(0, 255, image.shape).astype(np.float32)
    other[:, :, align:-align] = image[:, :, align:-align]
    changed = np.abs(np.asarray(network(image)) - np.asarray(network(other))).max((0, 1, 3)) > 0
    assert changed[0]
    assert not changed[(halo + align) // layout.cell :][: align // layout.cell].any()


@pytest.mark.parametrize("colour", [True, False])
def test_without_colour_a_network_cannot_tell_the_channels_apart(colour):
    network, _, _ = built(colour=colour)
    image = RNG.uniform(0, 255, (1, 32, 32, 3)).astype(np.float32)
    first, swapped = (np.asarray(network(one)) for one in (image, image[..., ::-1].copy()))
    assert np.allclose(first, swapped, atol=1e-5) != colour


def test_local_norm_is_the_plain_formula():
    image = RNG.normal(np.linspace(-2, 0, 160)[:, None], 0.3, (1, 128, 160, 3)).astype(np.float32)

    def local_mean(values):
        cells = values.reshape(8, 16, 10, 16, 3).mean((1, 3))
        sums = (uniform_filter(one, (7, 7, 1), mode="constant") for one in (cells, cells * 0 + 1))
        return np.divide(*sums)

    def enlarged(cells):
        return zoom(cells, (16, 16, 1), order=1, mode="nearest", grid_mode=True)

    mean = local_mean(image)
    gain = (local_mean(image**2) - mean**2 + 0.05**2) ** -0.5
    assert np.allclose(LocalNorm()(image), (image - enlarged(mean)) * enlarged(gain), atol=1e-4)


@pytest.mark.parametrize(("view", "is_seen"), [("crop", False), ("resize", True)])
def test_a_crop_ignores_a_tiles_rim_and_a_resize_does_not(view, is_seen):
    network, _, _ = built("tiles", 50, network="alexnet", patch=32, view=view)
    tiles = RNG.uniform(0, 255, (2, 50, 50, 3)).astype(np.float32)
    tiles[1, 9:41, 9:41] = tiles[0, 9:41, 9:41]
    first, second = np.asarray(network(tiles)).ravel()
    assert (abs(first - second) > 1e-3) == is_seen


def test_timms_weights_are_read_in_pytorchs_order_and_with_its_padding(tmp_path):
    network, _, _ = built("tiles", 32, network="resnet18", coarsest=8)
    tensors = {}
    for layer in (layer for layer in network.layers if layer.name.startswith("timm.")):
        key, shape = layer.name.removeprefix("timm."), layer.weights[0].shape
        if len(shape) == 4:
            tensors[f"{key}.weight"] = RNG.normal(0, 0.1, (shape[3], shape[2], *shape[:2]))
        else:
            names = "weight", "bias", "running_mean", "running_var"
            tensors |= {f"{key}.{name}": RNG.uniform(0.5, 2, shape) for name in names}
    assert {"layer2.0.downsample.0.weight", "layer1.1.bn2.running_var"} < tensors.keys()
    save_file(tensors, path := tmp_path / "model.safetensors")
    load_start_weights(NETWORKS["resnet18"], network, path)
    rgb = RNG.uniform(0, 255, (32, 32, 3))
    image = (rgb / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    planes = zip(np.moveaxis(image, -1, 0), tensors["conv1.weight"][5], strict=True)
    convolved = sum(correlate(plane, kernel, mode="constant") for plane, kernel in planes)[::2, ::2]
    scale, offset, mean, variance = (tensors[f"bn1.{name}"][5] for name in names)
    stem = keras.Model(network.input, network.get_layer("timm.bn1").output)(np.float32(rgb[None]))
    assert np.allclose(
        stem[0, ..., 5], (convolved - mean) / variance**0.5 * scale + offset, atol=1e-3
    )
    with pytest.raises(TrainingError, match=r"model.safetensors: It lacks 'layer3"):
        load_start_weights(NETWORKS["resnet18"], built("tiles", 32, network="resnet18")[0], path)
