"""Do models exported from PyTorch give the same logits once imported?

Run `export FOLDER` where PyTorch and onnxscript are installed, then `compare FOLDER` here.
"""

import sys
from pathlib import Path

import numpy as np

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SIDE = 256


def export(folder):
    import torch
    from torch import nn

    def block(before, after, norm):
        return nn.Sequential(nn.Conv2d(before, after, 3, padding=1), norm(after), nn.ReLU())

    class UNet(nn.Module):
        def __init__(self, norm):
            super().__init__()
            self.down = nn.ModuleList([block(3, 8, norm), block(8, 16, norm), block(16, 32, norm)])
            self.up = nn.ModuleList([block(48, 16, norm), block(24, 8, norm)])
            self.head = nn.Conv2d(8, 3, 1)

        def forward(self, image):
            skips = [self.down[0](image)]
            for layer in self.down[1:]:
                skips.append(layer(nn.functional.max_pool2d(skips[-1], 2)))
            features = skips.pop()
            for layer in self.up:
                larger = nn.functional.interpolate(features, scale_factor=2, mode="bilinear")
                features = layer(torch.cat([larger, skips.pop()], 1))
            return self.head(features)

    torch.manual_seed(0)
    pooled = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 3), nn.Softmax(1)
    networks = {
        "unet": UNet(nn.BatchNorm2d),
        "instance-norm": UNet(nn.InstanceNorm2d),
        "classifier": nn.Sequential(block(3, 8, nn.BatchNorm2d), *pooled),
    }
    rgb = np.random.default_rng(0).integers(256, size=(1, SIDE, SIDE, 3), dtype=np.uint8)
    image = torch.tensor((rgb / 255 - MEAN) / STD).float().permute(0, 3, 1, 2)
    for name, network in networks.items():
        values = network.eval()(image).detach().numpy()
        values = np.log(values)[..., None, None] if name == "classifier" else values
        logits = np.moveaxis(values[:, 1:] - values[:, :1], 1, -1)
        axes = {0: "n"} | ({} if name == "classifier" else {2: "h", 3: "w"})
        ways = {
            "fixed": {"dynamo": True},
            "open": {"dynamo": False, "input_names": ["x"], "dynamic_axes": {"x": axes}},
        }
        for way, options in ways.items():
            torch.onnx.export(network, (image,), folder / f"{name}-{way}.onnx", **options)
            np.savez(folder / f"{name}-{way}.npz", rgb=rgb, logits=logits)


def compare(folder):
    import steadyslide
    from steadyslide.models.bundle import load_bundle

    for path in sorted(folder.glob("*.onnx")):
        out, known = path.with_suffix(""), np.load(path.with_suffix(".npz"))
        classes = "other", "tumour", "stroma"
        card = steadyslide.import_model(path, mpp=1, classes=classes, mean=MEAN, std=STD, out=out)
        rim = card.window.margin // card.window.cell
        expected = known["logits"][:, rim : -rim or None, rim : -rim or None]
        error = np.abs(load_bundle(out).logits(known["rgb"]) - expected).max()
        print(f"{path.stem}: {card.task}, {card.window}, largest error {error:.1e}")


if __name__ == "__main__":
    {"export": export, "compare": compare}[sys.argv[1]](Path(sys.argv[2]))
