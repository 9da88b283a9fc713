"""Encoders by name: any timm model, exported once, and the default, which needs no export."""

import json
import logging
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock

from steadyslide.core.errors import EncoderError, HubError
from steadyslide.core.files import code_digest, digest, drafting, file_digest, write_text
from steadyslide.io.hub import SCHEME, HubModel
from steadyslide.models.bundle import GRAPH
from steadyslide.models.encoders.encoder import Encoder
from steadyslide.models.encoders.filters import BUILT_IN
from steadyslide.models.encoders.published import Loading, loading_of
from steadyslide.models.weights import WEIGHTS, Weights

log = logging.getLogger(__name__)

DEFAULT = HubModel("timm/vit_small_patch16_224.dino", "10e440b8a34dfd657a90f2fcaa988c6b6a2f0da4")
DEFAULT_SHA256 = "8d4795b8e4e327c6d841e15a2e3e6d88c45346256a43f8cdae8c26d92c806f7a"
# Its export without the weights, which are read from the publisher's own file.
DEFAULT_GRAPH = Path(__file__).with_name("default.onnx")

CONFIG, CHECKPOINTS = "config.json", ("model.safetensors", "pytorch_model.bin")
_SEAL = "digest.txt"


def choose_encoder(name: str | None = None) -> Encoder | None:
    """Return None for the built-in features: if they are named, or the default can't be had."""
    if name is not None:
        return None if name == BUILT_IN else load_encoder(name)
    try:
        return load_encoder(str(DEFAULT))
    except HubError as error:
        log.warning(
            "Using the built-in features, which are less accurate, because the encoder could not "
            "be downloaded (%s). Try again online, or give --encoder a folder that holds %s.",
            type(error.__cause__).__name__,
            DEFAULT.name,
        )
        return None


def load_encoder(source: str) -> Encoder:
    """`source` is hf://OWNER/NAME[@REVISION] or a folder."""
    name, checkpoint = _locate(source)
    weights = Weights.read(checkpoint)
    if source == str(DEFAULT) and weights.sha256 != DEFAULT_SHA256:
        raise EncoderError(
            f"{checkpoint} has the SHA-256 {weights.sha256}, not {DEFAULT_SHA256}. If it is "
            f"damaged, delete {checkpoint.resolve()} and fetch it again; if it has changed, name "
            "its @REVISION."
        )
    if weights.sha256 == DEFAULT_SHA256:
        return Encoder(DEFAULT.name, DEFAULT_GRAPH.read_bytes(), weights)

    from huggingface_hub import cached_assets_path

    folder, loading = checkpoint.parent, loading_of(name)
    code = code_digest("models/encoders/exporting.py")
    key = digest(weights.sha256, file_digest(folder / CONFIG), asdict(loading), code)
    cache = cached_assets_path("steadyslide", subfolder="encoders") / key[:32]
    with FileLock(cache.with_suffix(".lock")):
        if encoder := _cached(name, cache):
            return encoder
        shutil.rmtree(cache, ignore_errors=True)  # a damaged export
        with drafting(cache) as draft:
            export_encoder(source, folder, loading, draft)
            write_text(draft / _SEAL, _read(name, draft).digest)
        return _read(name, cache)


def export_encoder(source: str, folder: Path, loading: Loading, out: Path) -> None:
    """PyTorch gets a process of its own: it clashes with TensorFlow, and keeps its memory."""
    if not all(map(find_spec, ("torch", "timm", "onnxscript"))):
        raise EncoderError(
            f"Exporting {source} needs PyTorch and timm, once. They come with the extra "
            '`encoders`. In a clone of Steadyslide, run: pip install ".[encoders]"'
        )
    print(f"Exporting {source} to ONNX. This is done once.", file=sys.stderr)
    arguments = str(folder.absolute()), json.dumps(asdict(loading)), str(out)
    command = [sys.executable, "-P", "-m", f"{__package__}.exporting", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] if done.returncode > 0 else "it was killed"
        raise EncoderError(
            f"Cannot export {source}: {cause.rstrip('.')}. It must be a timm model that fits in "
            f"memory three times. Give what it needs to load as model_args in its {CONFIG}."
        )


def _locate(source: str) -> tuple[str, Path]:
    """Return its name, and its checkpoint, which has config.json beside it."""
    if source.startswith(SCHEME):
        model = HubModel.parse(source)
        return model.name, model.at_commit_of(model.download(CONFIG)).download(*CHECKPOINTS)
    folder = Path(source).resolve()
    checkpoint = next(filter(Path.is_file, map(folder.joinpath, CHECKPOINTS)), None)
    if not (checkpoint and (folder / CONFIG).is_file()):
        raise EncoderError(
            f"{source} is no encoder. Give {BUILT_IN}, hf://OWNER/NAME, or a folder with timm's "
            f"{CONFIG} and {' or '.join(CHECKPOINTS)}."
        )
    return folder.name, checkpoint


def _cached(name: str, folder: Path) -> Encoder | None:
    with suppress(FileNotFoundError):
        if (encoder := _read(name, folder)).digest.encode() == (folder / _SEAL).read_bytes():
            return encoder
    return None


def _read(name: str, folder: Path) -> Encoder:
    return Encoder(name, (folder / GRAPH).read_bytes(), Weights.read(folder / WEIGHTS))
