"""The commands, and the one place where errors become messages."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
from typing import Annotated

import typer

from steadyslide import __version__
from steadyslide.cli import align, measure, models, project, slides, stages, teach, view
from steadyslide.core.errors import SteadyslideError, describe_os_error
from steadyslide.core.memory import keep_freed_memory
from steadyslide.tracking.credentials import login_apart, without_password

_EXTRAS = {
    "train": "dvc great_expectations keras matplotlib mlflow pandas psutil "
    "safetensors sklearn tensorflow",
    "cluster": "distributed",
}

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich takes longer to import than all the rest of --help
    context_settings={"max_content_width": 100},
)
for command in (
    view.view,
    *slides.COMMANDS,
    measure.measure,
    align.align,
    teach.teach,
    *models.COMMANDS,
    *project.COMMANDS,
):
    app.command(command.__name__.rstrip("_"))(command)
for name, (stage, job) in stages.STAGES.items():
    app.command(name, help=f"Stage: {job}.")(stage)


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Print it.")] = False) -> None:
    """Tissue models that keep working when the scanner, focus or stain changes."""
    if version:
        typer.echo(__version__)
        raise typer.Exit


def main() -> None:
    # Imports and graph tracing make millions of objects that live on, and would be scanned often.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    keep_freed_memory(128)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # On Windows, a pipe or a file has the system's code page, which may lack α or µ.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("Warning: %(message)s"))
    logger = logging.getLogger("steadyslide")
    logger.addHandler(handler)
    logger.propagate = False
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # our own error names the cause
    # Unwind as after Ctrl-C, so that drafts are removed and an MLflow run is closed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with login_apart():
            app()
    except SteadyslideError as error:
        sys.exit(f"Error: {error}")
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        extra = next((name for name, has in _EXTRAS.items() if package in has.split()), None)
        if extra is None:
            raise
        sys.exit(
            f"Error: this needs {package}, which comes with the extra `{extra}`. "
            f'In a clone of Steadyslide, run: pip install ".[{extra}]"'
        )
    except OSError as error:
        sys.exit(f"Error: {describe_os_error(error)}")
    except Exception as error:
        if not type(error).__module__.startswith("mlflow"):
            raise
        cause = without_password(str(error))[:300]
        sys.exit(f"Error: MLflow failed: {cause} Check its server, and run again.")
