"""Commands that make a project, and release its model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steadyslide.cli.output import print_table
from steadyslide.cli.slides import Mpp, OverrideMpp, option

if TYPE_CHECKING:
    from steadyslide.tracking.verdict import Verdict

_RECIPES = "demo, cervix, thesis, epithelium, nuclei, tubules, lymphocytes, mitoses, idc, lymphoma."


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    recipe: Annotated[str | None, option("NAME", _RECIPES)] = None,
    data: Annotated[list[Path] | None, option("FOLDER", "Slides to copy in; may repeat.")] = None,
    in_place: Annotated[
        bool,
        typer.Option("--in-place", help="Read FOLDER itself: make no copy, not even DVC's."),
    ] = False,
    mpp: Mpp = None,
    override_mpp: OverrideMpp = None,
) -> None:
    """Make a new DVC project. With no recipe, its settings are drafted from the data."""
    from steadyslide.pipeline import scaffold

    if recipe is not None and recipe not in scaffold.recipes():
        choices = ", ".join(scaffold.recipes())
        raise typer.BadParameter(f"choose one of {choices}.", param_hint="--recipe")
    scaffold.init(folder, recipe, data or [], in_place, typer.echo, mpp, override_mpp)
    typer.echo(f"Made {folder}. Next: read its params.yaml, then run `dvc repro` there.")


def demo(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new or empty folder.")],
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other patients.")] = 0,
) -> None:
    """Write the synthetic demo cohort."""
    from steadyslide.data.demo.cohort import write_demo

    write_demo(folder, seed)
    typer.echo(f"Wrote the synthetic demo cohort to {folder}.")


def results() -> None:
    """Print the test scores of every run, and where the report is."""
    from steadyslide.core.metrics import TITLES
    from steadyslide.evaluation.results import Comparison, real_domains
    from steadyslide.pipeline.project import Project

    project = Project()
    comparison, metrics = project.load(Comparison, project.comparison), project.task.metrics
    runs, best = comparison.runs, comparison.best
    rows = [
        [domain, *(run.test[domain].describe(metrics) for run in runs.values())]
        for domain in real_domains(runs[best].test)
    ]
    folds = [run.cross_validation for run in runs.values() if run.cross_validation]
    if folds and len(rows) > 1:
        rows.append(["(together)", *(one.pooled.describe(metrics) for one in folds)])
    header = ["Domain", *(f"{name} (chosen)" if name == best else name for name in runs)]
    titles = " / ".join(TITLES[metric] for metric in metrics)
    print_table(f"{project.params.name}: test {titles}", header, rows)
    rescans = [
        [domain, *(run.test_agreement[domain].describe() for run in runs.values())]
        for domain in runs[best].test_agreement
    ]
    if rescans:
        print_table("Rescans against their reference: Dice / change", header, rescans)
    typer.echo(f"Model: {project.best}\nReport: {project.report.resolve()}")


def gate() -> None:
    """Say whether the chosen model may be released; exit with 1 if not."""
    from steadyslide.pipeline import release
    from steadyslide.pipeline.project import Project

    _print_verdict(release.gate(Project()))


def register(
    restore: Annotated[
        bool, typer.Option("--restore", help="Even if this model was rolled back.")
    ] = False,
) -> None:
    """Ask the gate, then make the chosen model the `champion` in MLflow."""
    from steadyslide.pipeline import release
    from steadyslide.pipeline.project import Project

    project = Project()
    verdict, version = release.register(project, restore)
    _print_verdict(verdict)
    typer.echo(f"models:/{project.params.name}@champion is version {version}.")


def rollback(
    to: Annotated[str | None, option("VERSION", "By default, the one that it replaced.")] = None,
) -> None:
    """Make an earlier version the `champion` again."""
    from steadyslide.pipeline import release
    from steadyslide.pipeline.project import Project

    project = Project()
    version = release.roll_back(project, to)
    typer.echo(f"models:/{project.params.name}@champion is version {version}.")


def checkout(
    version: Annotated[str, typer.Argument(metavar="VERSION", help="A number, or champion.")],
) -> None:
    """Bring back the bundle, settings and data of a registered version."""
    from steadyslide.pipeline.checkout import check_out
    from steadyslide.pipeline.project import Project

    number = check_out(Project(), version)
    typer.echo(f"models/best, params.yaml and data/ are those of version {number}.")


def ui(port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")] = 5000) -> None:
    """Compare this project's runs in the MLflow UI."""
    from steadyslide.pipeline.project import Project
    from steadyslide.tracking.ui import serve

    project = Project()
    serve(project.root, project.params.name, port, typer.echo)


def _print_verdict(verdict: "Verdict") -> None:
    print_table(verdict.headline, ["Check", "Result", "Detail"], verdict.rows())
    if not verdict.passed:
        raise typer.Exit(1)


COMMANDS = (init, demo, results, gate, register, rollback, checkout, ui)
