"""The weights that a run starts from: a file of the project's, or one from Hugging Face."""

import logging
import re
from pathlib import Path

from steadyslide.errors import TrainingError
from steadyslide.pipeline.project import Project
from steadyslide.settings.training import TrainSettings

_ON_HUB = re.compile(r"hf://(?P<model>[^/]+/[^/@]+)(?:@(?P<revision>[^/]+))?/(?P<file>.+)")


def start_weights(project: Project, settings: TrainSettings) -> Path | None:
    if settings.weights is None:
        return None
    if address := _ON_HUB.fullmatch(settings.weights):
        return _download(address)
    path = project.root / settings.weights
    if not path.is_file() or not path.resolve().is_relative_to(project.data.resolve()):
        raise TrainingError(
            f"train.weights names {path}, which is no file under data/. "
            "Put it there, so that DVC versions it, and give its path as data/NAME.weights.h5."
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
