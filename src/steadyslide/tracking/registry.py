"""The MLflow model registry: versions, and the `champion` alias."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import requires
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow
import numpy as np
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.store.artifact.utils.models import get_model_name_and_version
from mlflow.types import Schema, TensorSpec

import steadyslide
from steadyslide.core.errors import TrackingError
from steadyslide.models.bundle import CARD, Bundle, load_bundle
from steadyslide.tasks import task_of
from steadyslide.tracking.store import Store
from steadyslide.tracking.verdict import VERDICT

CHAMPION = "champion"
_ROLLED_BACK = "rolled_back"


@dataclass(frozen=True)
class Release:
    version: str
    bundle: Bundle
    files: dict[str, bytes]  # the evidence that it was registered with, by name


def champion_version(store: Store, name: str) -> str | None:
    models = store.client.search_registered_models(f"name = '{name}'")
    version = models and store.client.get_registered_model(name).aliases.get(CHAMPION)
    return str(version) if version else None


def download_bundle(store: Store, uri: str) -> Bundle:
    return _download(store, uri)[0]


def download_release(store: Store, name: str, version: str) -> Release:
    """`version` is a number, or `champion`."""
    number = champion_version(store, name) if version == CHAMPION else version
    if number not in (versions := _versions(store, name)):
        raise TrackingError(
            f"{name} has no version {version}, only: {', '.join(versions) or 'none'}."
        )
    return Release(str(number), *_download(store, f"models:/{name}/{number}"))


def rejected_version(store: Store, bundle: Bundle) -> str | None:
    """Return the version that is this model, if it was rolled back."""
    champion = int(champion_version(store, bundle.card.name) or 0)
    for number, version in _versions(store, bundle.card.name).items():
        is_newer = version.tags.get("digest") == bundle.digest and int(number) > champion
        if is_newer or version.tags.get(_ROLLED_BACK) == bundle.behaviour_digest:
            return number
    return None


def _download(store: Store, uri: str) -> tuple[Bundle, dict[str, bytes]]:
    """Fetch the bundle and evidence behind a models:/ or runs:/ URI. No code in it is run."""
    with TemporaryDirectory() as folder:
        try:
            source = uri
            if uri.startswith("models:/"):  # download_artifacts would ask the default registry
                version = get_model_name_and_version(store.client, uri)
                source = store.client.get_model_version_download_uri(*version)
            mlflow.artifacts.download_artifacts(source, dst_path=folder, tracking_uri=store.uri)
        except (MlflowException, OSError) as error:
            raise TrackingError(
                f"Cannot fetch {uri}: {str(error)[:200].rstrip('.')}. Run this in the project's "
                "folder or set MLFLOW_TRACKING_URI; `steadyslide ui` shows what is registered."
            ) from error
        if (card := min(Path(folder).rglob(CARD), default=None)) is None:
            raise TrackingError(f"{uri} holds no {CARD}. Give a model that Steadyslide logged.")
        verdict = min(Path(folder).rglob(VERDICT), default=None)
        evidence = filter(Path.is_file, verdict.parent.iterdir() if verdict else ())
        return load_bundle(card.parent), {path.name: path.read_bytes() for path in evidence}


def _versions(store: Store, name: str) -> dict[str, Any]:
    return {str(one.version): one for one in store.client.search_model_versions(f"name = '{name}'")}


def _set_champion(store: Store, name: str, version: Any) -> None:
    if _ROLLED_BACK in version.tags:
        store.client.delete_model_version_tag(name, version.version, _ROLLED_BACK)
    store.client.set_registered_model_alias(name, CHAMPION, version.version)


def register(store: Store, bundle: Bundle, run_id: str, evidence: Mapping[str, Path]) -> str:
    """Make the bundle the champion, as a new version unless it has one; return that version."""
    client, card = store.client, bundle.card
    if not client.search_registered_models(f"name = '{card.name}'"):
        client.create_registered_model(card.name)
    same = client.search_model_versions(f"name = '{card.name}' AND tags.digest = '{bundle.digest}'")
    version = same[0] if same else _new_version(store, bundle, run_id, evidence)
    previous = champion_version(store, card.name)
    if previous not in (None, str(version.version)):
        client.set_model_version_tag(card.name, version.version, "replaced", previous)
    _set_champion(store, card.name, version)
    return str(version.version)


def roll_back(store: Store, name: str, version: str | None) -> str:
    """Give the alias to a version, by default the one that the champion replaced."""
    current = champion_version(store, name)
    if current is None:
        raise TrackingError(f"{name} has no champion. Run `steadyslide register` first.")
    versions = _versions(store, name)
    target = version or versions[current].tags.get("replaced")
    if target not in versions:
        wanted = f"version {version}" if version else f"champion before version {current}"
        raise TrackingError(f"{name} has no {wanted}. Give --to one of: {', '.join(versions)}.")
    if target != current and (version is None or int(target) < int(current)):
        rejected = download_bundle(store, f"models:/{name}/{current}").behaviour_digest
        store.client.set_model_version_tag(name, current, _ROLLED_BACK, rejected)
    _set_champion(store, name, versions[target])
    return str(target)


def _new_version(store: Store, bundle: Bundle, run_id: str, evidence: Mapping[str, Path]) -> Any:
    card, artifact = bundle.card, f"release-{bundle.digest[:12]}"
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with warnings.catch_warnings(action="ignore"):  # advice on signatures, though we give one
            _save_pyfunc(bundle, folder)
        for name, path in evidence.items():
            (folder / "model" / name).write_bytes(path.read_bytes())
        store.client.log_artifacts(run_id, str(folder / "model"), artifact)
    tags = card.model_dump(include={"run", "seed", "data_hash", "git_commit"}, exclude_none=True)
    return store.client.create_model_version(
        card.name,
        f"{store.client.get_run(run_id).info.artifact_uri}/{artifact}",
        run_id,
        tags={name: str(value) for name, value in tags.items()} | {"digest": bundle.digest},
        description=evidence[VERDICT].read_text(encoding="utf-8")[:4900],
    )


def _save_pyfunc(bundle: Bundle, folder: Path) -> None:
    side = task_of(bundle.card).input_side(bundle.card) or -1
    targets = len(bundle.card.classes) - 1
    output = (-1, -1, -1) if targets == 1 else (-1, -1, -1, targets)
    signature = ModelSignature(
        Schema([TensorSpec(np.dtype(np.uint8), (-1, side, side, 3))]),
        Schema([TensorSpec(np.dtype(np.float32), output)]),
    )
    bundle.save(folder / "bundle")
    mlflow.pyfunc.save_model(
        folder / "model",
        python_model=str(Path(__file__).with_name("pyfunc.py")),
        artifacts={"bundle": str(folder / "bundle")},
        signature=signature,
        # The package travels with the model, because no index holds it under its name.
        code_paths=[str(Path(steadyslide.__file__).parent)],
        pip_requirements=[need for need in requires("steadyslide") or [] if "extra" not in need],
    )
