"""What several commands print."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from steadyslide.io.results.batch import Outcome


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(name, overflow="fold") for name in header]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 160
    console.print(title, table, sep="\n")


def print_outcomes(
    outcomes: Sequence["Outcome"], out: Path, describe: Callable[[dict[str, Any]], object]
) -> None:
    """Print a line for each slide, and exit with status 1 if any failed."""
    for outcome in outcomes:
        if outcome.summary:
            typer.echo(f"{outcome.slide}: {describe(outcome.summary)}")
        else:
            typer.echo(f"Error: {outcome.error}", err=True)
    done = sum(outcome.error is None for outcome in outcomes)
    results = f"{out / 'summary.csv'} and {out / 'index.html'}"
    typer.echo(f"{done} of {len(outcomes)} slides done. Results: {results}")
    if done < len(outcomes):
        raise typer.Exit(1)
