"""A model bundle: an ONNX graph and its card. Both are data; loading runs no code from them."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from steadyslide.core.devices import warn_of_unused_gpu
from steadyslide.core.errors import BundleError, OutputError
from steadyslide.core.files import digest, drafting, write_json
from steadyslide.core.geometry import Floats, Pixels
from steadyslide.io.hub import HubModel
from steadyslide.models.base import Model
from steadyslide.models.card import ABSENT_IN_VERSION, FORMAT_VERSION, ModelCard, Window
from steadyslide.models.weights import WEIGHTS, Weights

GRAPH = "model.onnx"
CARD = "model.json"
MLFLOW_SCHEMES = "models:/", "runs:/"
_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_GET_CUDA = 'Run `pip uninstall onnxruntime`, then `pip install "onnxruntime-gpu[cuda,cudnn]<1.27"`'
_MAX_BYTES = {CARD: 2**27, GRAPH: 2**31}
_PROVENANCE = {"data_hash", "git_commit", "run", "run_id", "seen_slides", "format_version"}
_STATUS = {"unvalidated", "checked"}  # `check` changes these, and it is still the same model


@dataclass(frozen=True, eq=False)
class Bundle(Model):
    graph: bytes
    weights: Weights | None = None

    @cached_property
    def digest(self) -> str:
        return digest({key: part for key, part in self._stored_card.items() if key not in _STATUS})

    @property
    def behaviour_digest(self) -> str:
        """The same for models that give the same results, wherever they were trained."""
        return digest(self.card.model_dump(exclude=_PROVENANCE | _STATUS))

    @property
    def _stored_card(self) -> dict[str, Any]:
        return self.card.model_dump(exclude=ABSENT_IN_VERSION.get(self.card.format_version))

    @property
    def identity(self) -> dict[str, Any]:
        keys = {"name", "run", "run_id", "data_hash", "git_commit", "threshold"}
        status = {"unvalidated": self.card.unvalidated, "warning": self.card.warning}
        identity = self.card.model_dump(include=keys) | {"digest": self.digest}
        return identity | status if self.card.warning else identity

    @property
    def _session(self) -> Any:
        return open_session(self.graph, self.weights)

    @property
    def provider(self) -> str:
        return str(self._session.get_providers()[0])

    def raw_logits(self, images: Pixels) -> Floats:
        turns = range(4 if self.card.post_processing.rotations else 1)
        total: Any = 0
        for turn in turns:
            output = self._run(np.ascontiguousarray(np.rot90(images, turn, (1, 2))))
            total = total + np.rot90(output, -turn, (1, 2))
        return np.asarray(total / len(turns))

    def _run(self, images: Pixels) -> Floats:
        run, window = partial(run_in_batches, self._session), self.card.window
        return by_windows(run, images, window) if window.fixed else run(images)

    def save(self, folder: Path) -> None:
        with drafting(folder / GRAPH) as draft:
            draft.write_bytes(self.graph)
        if self.weights:
            with drafting(folder / WEIGHTS) as draft:
                draft.write_bytes(self.weights.content.data)
        self.save_card(folder)

    def save_card(self, folder: Path) -> None:
        write_json(folder / CARD, self._stored_card)


def load_bundle(folder: Path) -> Bundle:
    card = _parse_card(folder / CARD, _read(folder, CARD))
    weights = Weights.read(_file(folder, WEIGHTS)) if card.weights_sha256 else None
    bundle = Bundle(card, _read(folder, GRAPH), weights)
    hashes = {
        GRAPH: (hashlib.sha256(bundle.graph).hexdigest(), card.onnx_sha256),
        WEIGHTS: (weights and weights.sha256, card.weights_sha256),
    }
    if damaged := next((name for name, (own, due) in hashes.items() if own != due), None):
        raise BundleError(
            f"{folder / damaged} is damaged, or not the network that {CARD} describes. "
            "Copy the bundle again."
        )
    side = card.window.size
    cells = (side - 2 * card.window.margin) // card.window.cell
    try:
        shape = bundle.logits(np.zeros((1, side, side, 3), np.uint8)).shape
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise BundleError(f"{folder / GRAPH} does not run: {error} Export it again.") from error
    if shape != (1, cells, cells, len(card.classes) - 1):
        raise BundleError(f"{folder / GRAPH} does not fit what is in {CARD}. Export it again.")
    return bundle


def require_no_bundle(folder: Path) -> None:
    if any((folder / name).exists() for name in (CARD, GRAPH, WEIGHTS)):
        raise OutputError(f"{folder} holds a model already. Remove it, or choose another --out.")


def download_published(address: str) -> Bundle:
    """Load hf://OWNER/NAME[@REVISION]. Only a bundle's own files are fetched."""
    model = HubModel.parse(address)
    card = model.download(CARD)
    has_weights = _parse_card(card, _read(card.parent, CARD)).weights_sha256
    for name in (GRAPH, WEIGHTS) if has_weights else (GRAPH,):
        model.at_commit_of(card).download(name)
    return load_bundle(card.parent)


def _file(folder: Path, name: str) -> Path:
    path = folder / name
    if not path.is_file():
        raise BundleError(
            f"{folder} is not a model bundle: it has no {name}. "
            "Give a folder such as models/best, which `dvc repro` or `dvc pull` makes."
        )
    return path


def _read(folder: Path, name: str) -> bytes:
    path = _file(folder, name)
    if path.stat().st_size > _MAX_BYTES[name]:
        raise BundleError(f"{path} is over {_MAX_BYTES[name]:,} bytes. Copy the bundle again.")
    return path.read_bytes()


def _parse_card(path: Path, content: bytes) -> ModelCard:
    try:
        fields = json.loads(content)
        if fields["format_version"] > FORMAT_VERSION:
            raise BundleError(
                f"{path} has format version {fields['format_version']}, newer than this "
                f"release's {FORMAT_VERSION}. Upgrade Steadyslide."
            )
        card = ModelCard.model_validate(fields)
        whole = card.model_dump(exclude=ABSENT_IN_VERSION.get(card.format_version))
        if not (missing := _missing_keys(whole, fields)):
            return card
        cause = f"it lacks {', '.join(missing)}"
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
    except (KeyError, TypeError):
        cause = "its format_version is missing or not a number"
    except (ValueError, RecursionError) as error:
        cause = f"not JSON: {error}"
    raise BundleError(f"{path} is damaged ({cause}). Copy the bundle again.")


def _missing_keys(whole: dict[str, Any], stored: dict[str, Any]) -> list[str]:
    """A default in place of a lost threshold or calibration would change results silently."""
    parts = (name for name, part in whole.items() if isinstance(part, dict))
    lost = sorted(whole.keys() - stored.keys())
    return lost or [key for name in parts for key in _missing_keys(whole[name], stored[name])]


def by_windows(run: Callable[[Pixels], Floats], images: Pixels, window: Window) -> Floats:
    """Cut images into overlapping windows, and join the outputs."""
    side = window.size
    ys, xs = (range(0, length - side + 1, window.align) for length in images.shape[1:3])
    parts = ([images[:, y : y + side, x : x + side].copy() for x in xs] for y in ys)
    return np.hstack([np.dstack([run(one) for one in row]) for row in parts])


def run_in_batches(session: Any, images: Pixels, output: str | None = None) -> Floats:
    """An imported graph may take only batches of one size."""
    rgb, wanted = session.get_inputs()[0], [output or session.get_outputs()[0].name]
    if not isinstance(size := rgb.shape[0], int):
        return np.asarray(session.run(wanted, {rgb.name: images})[0])
    filled = np.pad(images, [(0, -len(images) % size), (0, 0), (0, 0), (0, 0)])
    batches = np.split(filled, len(filled) // size)
    return np.concatenate([session.run(wanted, {rgb.name: one})[0] for one in batches])[
        : len(images)
    ]


def new_session(graph: bytes, weights: Weights | None = None) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Blocks run side by side, each on one thread, which overlaps decoding with the network.
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it keeps a plan for every block shape
    options.log_severity_level = 4
    if weights:
        files = [WEIGHTS], [weights.content], [len(weights.content)]
        options.add_external_initializers_from_files_in_memory(*files)
    if _CUDA not in onnxruntime.get_available_providers():
        warn_of_unused_gpu(f"this ONNX Runtime is for CPUs only. {_GET_CUDA}.")
        return onnxruntime.InferenceSession(graph, options, [_CPU])
    onnxruntime.preload_dlls()  # it doesn't look for the CUDA that pip installs
    session = onnxruntime.InferenceSession(graph, options, [_CUDA, _CPU])
    if _CUDA not in session.get_providers():
        warn_of_unused_gpu(
            "ONNX Runtime can't load CUDA. Install the extra `gpu`; if it is there, update the "
            "NVIDIA driver."
        )
    return session


open_session = lru_cache(maxsize=2)(new_session)
