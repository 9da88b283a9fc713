"""An environment for each peer. PyTorch and libvips come from conda-forge, which needs no CUDA."""

import sys
from functools import cache

from benchmarks.speed.processes import run

BASE = ["python=3.11", "pytorch-cpu=2.12", "torchvision=*=cpu*"]
PACKAGES = {
    "tiatoolbox": (["numpy<2.4.4"], ["tiatoolbox==2.1.3", "onnxruntime", "onnx2torch"]),
    "slideflow": (["libvips", "pyvips", "pyrfr", "setuptools<80"], ["slideflow==3.0.2"]),
}
MODULES = {"tiatoolbox": "models", "slideflow": "slide"}


@cache
def peer_python(work, peer):
    """Return the peer's interpreter, installing it on first use."""
    folder = work / "environments" / peer
    python, installed = folder / "bin/python", folder / "installed"
    if not installed.exists():
        from_conda, from_pypi = PACKAGES[peer]
        create = ["micromamba", "create", "-qy", "--no-pyc", "-c", "conda-forge", "-p", folder]
        run(*create, *BASE, *from_conda)
        install = [sys.executable, "-m", "uv", "pip", "install", "-q", "--python", python]
        run(*install, *from_pypi, cwd=work)
        installed.touch()
    run(python, "-c", f"import {peer}.{MODULES[peer]}", cwd=work)  # caches its bytecode
    return python
