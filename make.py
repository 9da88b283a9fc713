"""The checkout's tasks, on any system: python make.py run|test|lint|install|pins|wheels|project"""

import os
import subprocess
import sys
import sysconfig
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHONS = "3.11", "3.12", "3.13"  # TensorFlow needs an h5py that has no wheels for 3.14
PLATFORMS = "x86_64-manylinux_2_28", "x86_64-pc-windows-msvc", "aarch64-apple-darwin"
PINNED_EXTRAS = "train", "czi", "vsi", "s3", "cluster", "dev"  # none that needs CUDA or PyTorch


def call(line, *more, **variables):
    """Run one of the environment's programs, as if it were activated."""
    program, *arguments = line.split()
    activated = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "VIRTUAL_ENV": str(VENV)}
    command = [str(BIN / program), *arguments, *more]
    if status := subprocess.call(command, cwd=ROOT, env={**os.environ, **activated, **variables}):
        sys.exit(status)


def install():
    done = VENV / "installed"
    sources = (ROOT / name for name in ("requirements.txt", "pyproject.toml", "package-lock.json"))
    if done.exists() and all(one.stat().st_mtime <= done.stat().st_mtime for one in sources):
        return
    if not VENV.exists():
        if (version := sysconfig.get_python_version()) not in PYTHONS:
            sys.exit(
                f"Training needs Python {PYTHONS[0]} to {PYTHONS[-1]}, and this is {version}. "
                f"Name another, as in: python{PYTHONS[-1]} make.py {' '.join(sys.argv[1:])}"
            )
        subprocess.check_call([sys.executable, "-m", "venv", VENV])
    if not any(BIN.glob("uv*")):
        call("python -m pip install --quiet --constraint requirements.txt uv")
    # Bytecode is compiled now because TensorFlow otherwise takes 15 s to import.
    call("uv pip install --quiet --compile-bytecode --requirement requirements.txt --editable .")
    done.touch()


def run():
    if not (ROOT / "data").exists():
        call("steadyslide demo data")
    call("dvc repro")
    slide = "data/slides/synthetic_11_p16.ndpi"
    call(f"steadyslide measure {slide} --marker p16 --epithelium models/best --out results/demo")
    call("steadyslide results")


def test():
    call("pytest --numprocesses 2 --dist worksteal")


def lint():
    for line in "ruff check .", "ruff format --check .", "mypy", "lint-imports":
        call(line)


def pins():
    call(
        f"uv pip compile --quiet --universal --python-version {PYTHONS[0]} --no-header "
        "--no-annotate pyproject.toml --output-file requirements.txt",
        *(f"--extra={extra}" for extra in PINNED_EXTRAS),
    )


def wheels():
    """Fail unless the pins install everywhere without a compiler. ANTLR is pure Python."""
    for platform, version in product(PLATFORMS, PYTHONS):
        with TemporaryDirectory() as nowhere:
            call(
                "uv pip install --quiet --dry-run --requirement requirements.txt --only-binary "
                ":all: --no-binary antlr4-python3-runtime",
                *("--python-platform", platform, "--python-version", version, "--target", nowhere),
                MACOSX_DEPLOYMENT_TARGET="15.0",
            )


def project():
    """The checkout is the demo project: its files come from the templates that `init` uses."""
    call("python -c", "from steadyslide.pipeline import scaffold; scaffold.write_checkout_files()")


TASKS = {task.__name__: task for task in (run, test, lint, install, pins, wheels, project)}

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    install()
    TASKS[sys.argv[1]]()
