"""Starting Keras, and saying what it runs on."""

import os
import sys
from importlib import import_module
from pathlib import Path

from steadyslide.core.devices import warn_of_unused_gpu

_NO_CUDA = {
    "tensorflow": "TensorFlow can't load CUDA. Install the extra `gpu`; if it is there, update "
    "the NVIDIA driver.",
    "jax": 'JAX can\'t load CUDA. Run: pip install "jax[cuda12]"',
}


def import_keras_quietly() -> None:
    """TensorFlow's C++ greets the terminal before it reads TF_CPP_MIN_LOG_LEVEL."""
    terminal = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            import_module("keras").ops.convert_to_tensor(0)
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)


def describe_device() -> str:
    import keras

    backend = keras.backend.backend()
    if backend not in _NO_CUDA:
        return f"Keras's backend {backend}"
    kinds = [name.partition(":")[0].upper() for name in keras.distribution.list_devices()]
    if accelerators := [kind for kind in kinds if kind != "CPU"]:
        count = len(accelerators) if backend == "tensorflow" else 1  # only it shares a batch
        return f"{count} {accelerators[0]}{'s' * (count > 1)}, with {backend}"
    on_windows = "on Windows, training uses a GPU only inside WSL2."
    warn_of_unused_gpu(on_windows if sys.platform == "win32" else _NO_CUDA[backend])
    return f"the CPU, with {backend}"
