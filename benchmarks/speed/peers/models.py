"""A bundle's network in TIAToolbox's patch predictor or semantic segmentor.

RUNTIME BUNDLE SLIDE MASK.npy OUT BLOCK, where RUNTIME is pytorch or onnxruntime.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from tiatoolbox.models import (
    IOPatchPredictorConfig,
    IOSegmentorConfig,
    PatchPredictor,
    SemanticSegmentor,
)
from tiatoolbox.models.models_abc import ModelABC

TILE_BATCH = 32
WORKERS = 2


def in_pytorch(graph):
    import onnx
    import onnx2torch

    model = onnx.load(graph)
    # The converter needs "same" padding spelt out; inputs are whole multiples of each stride.
    for node in model.graph.node:
        given = {attribute.name: attribute for attribute in node.attribute}
        if "auto_pad" in given and given["auto_pad"].s == b"SAME_UPPER":
            total = np.subtract(given["kernel_shape"].ints, given["strides"].ints)
            pads = np.concatenate([total // 2, total - total // 2]).tolist()
            given["auto_pad"].CopyFrom(onnx.helper.make_attribute("pads", pads))
    return onnx2torch.convert(model).eval().to(memory_format=torch.channels_last)


def in_onnxruntime(graph):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = WORKERS
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # spares the readers
    session = onnxruntime.InferenceSession(graph, options)
    return lambda rgb: torch.from_numpy(session.run(None, {"rgb": rgb.numpy()})[0])


class Model(ModelABC):
    def __init__(self, network, card):
        super().__init__()
        self.network, self.card = network, card
        self.postproc_func = lambda probability: probability[..., 0] >= card["threshold"]

    def forward(self, rgb):
        window, calibration = self.card["window"], self.card["calibration"]
        logits = self.network(rgb) * calibration["slope"] + calibration["intercept"]
        if self.card["task"] == "tiles":
            return logits[:, 0, 0].sigmoid()
        # TIAToolbox wants its output on the input's grid.
        cell, halo = window["cell"], window["halo"] // window["cell"]
        core = logits[:, halo:-halo, halo:-halo].sigmoid()
        return core.repeat_interleave(cell, 2).repeat_interleave(cell, 1)

    @staticmethod
    def infer_batch(model, batch_data, *, device):
        with torch.inference_mode():
            return model(batch_data).numpy()


def main(runtime, bundle, slide, mask, out, block):
    card = json.loads(Path(bundle, "model.json").read_bytes())
    load = {"pytorch": in_pytorch, "onnxruntime": in_onnxruntime}[runtime]
    model = Model(load(f"{bundle}/model.onnx"), card)
    scale = [{"units": "mpp", "resolution": card["mpp"]}]
    if card["task"] == "tiles":
        engine = PatchPredictor(model, TILE_BATCH, WORKERS, verbose=False)
        shape = [card["window"]["size"]] * 2
        config = IOPatchPredictorConfig(scale, shape, stride_shape=shape)
    else:
        engine = SemanticSegmentor(model, 1, WORKERS, verbose=False)
        config = IOSegmentorConfig(
            input_resolutions=scale,
            output_resolutions=scale,
            patch_input_shape=[int(block) + 2 * card["window"]["halo"]] * 2,
            patch_output_shape=[int(block)] * 2,
            stride_shape=[int(block)] * 2,
            save_resolution=scale[0],
        )
    engine.run(
        [Path(slide)],
        masks=[np.load(mask).astype(np.uint8)],
        ioconfig=config,
        patch_mode=False,
        save_dir=out,
        output_type="zarr",
        return_probabilities=True,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
