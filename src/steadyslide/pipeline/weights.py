"""The weights that a run starts from: a file of the project's, or one from Hugging Face."""

import logging
import re
from pathlib import Path

from steadyslide.core.errors import TrainingError
from steadyslide.core.files import file_digest
from steadyslide.pipeline.project import Project
from steadyslide.settings.training import TrainSettings

_ON_HUB = re.compile(r"hf://(?P<model>[^/]+/[^/@]+)(?:@(?P<revision>[^/]+))?/(?P<file>.+)")
_COMMIT = re.compile(r"[0-9a-f]{40}")
# The projects that 0.1.0's recipes made name these weights without their hash.
_KNOWN_SHA256 = {
    "hf://timm/resnet18.a1_in1k/model.safetensors": (
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"
    )
}


def start_weights(project: Project, settings: TrainSettings) -> Path | None:
    if settings.weights is None:
        return None
    if address := _ON_HUB.fullmatch(settings.weights):
        return _verified(address, settings.weights_sha256 or _KNOWN_SHA256.get(address[0]))
    path = project.locate(settings.weights)
    if not path.is_file() or not path.resolve().is_relative_to(project.data.resolve()):
        raise TrainingError(
            f"train.weights names {path}, which is no file under data/. "
            "Put it there, so that DVC versions it, and give its path as data/NAME.weights.h5."
        )
    return path


def _verified(address: re.Match[str], sha256: str | None) -> Path:
    path = _download(address)
    found = file_digest(path)
    if sha256 is None and not _COMMIT.fullmatch(address["revision"] or ""):
        raise TrainingError(
            f"train.weights, {address[0]}, could change unnoticed. To pin today's file, add this "
            f"beside it in params.yaml:\n  weights_sha256: {found}"
        )
    if sha256 and found != sha256.lower():
        raise TrainingError(
            f"train.weights, {address[0]}, has the SHA-256 {found}, not {sha256}. If you mean to "
            "use this file, set train.weights_sha256 to its hash. If not, delete "
            f"{path.resolve()}, and name the earlier version as hf://OWNER/MODEL@COMMIT/FILE."
        )
    return path


def _download(address: re.Match[str]) -> Path:
    from huggingface_hub import hf_hub_download

    # It would ask for a token, which a public file doesn't need.
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Path(
            hf_hub_download(address["model"], address["file"], revision=address["revision"])
        )
    except Exception as error:  # the hub's errors, and its HTTP client's, share no narrower base
        raise TrainingError(
            f"Cannot download train.weights, {address[0]} ({type(error).__name__}). Check that "
            f"address, or fetch it elsewhere and give it as data/{Path(address['file']).name}."
        ) from error
