"""The figures of the report and of MLflow runs."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from steadyslide.evaluation import metrics
from steadyslide.evaluation.examples import example_folder
from steadyslide.evaluation.summary import by_domain, pooled_histogram, slide_metrics
from steadyslide.files import drafting

Style = dict[str, Any]

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#E69F00", "#56B4E9", "#0072B2", "#009E73", "#D55E00", "#CC79A7", "#000000")
_DASHES = ("-", "--", ":", "-.")
_SIZE = (4.2, 3.5)
_MOST_IN_LEGEND = 6  # a longer one would cover the lines

matplotlib.rcParams.update(
    {
        "text.parse_math": False,  # users' names stay text
        "font.size": 9,
        "legend.fontsize": 8,
        "legend.frameon": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "steadyslide",
        "font.family": "sans-serif",
    }
)


def styles(names: Sequence[str]) -> dict[str, Style]:
    looks = cycle({"color": colour, "linestyle": dash} for dash in _DASHES for colour in _COLOURS)
    return {name: look | {"label": name} for name, look in zip(names, looks, strict=False)}


def svg(axes: Axes) -> bytes:
    content = BytesIO()
    _save(axes, content, format="svg", metadata={"Date": None, "Creator": None})
    return content.getvalue()


def roc_figure(title: str, scores: Mapping[str, pd.DataFrame], looks: Mapping[str, Style]) -> Axes:
    axes = _axes(title, "False positive rate", "True positive rate")
    for name, rows in scores.items():
        counts = pooled_histogram(rows)
        if counts.sum(1).all():
            axes.plot(*metrics.roc(counts), **looks[name])
    return _with_diagonal(axes, "lower right")


def reliability_figure(
    title: str, scores: Mapping[str, pd.DataFrame], looks: Mapping[str, Style]
) -> Axes:
    axes = _axes(title, "Predicted probability", "Share that is the target")
    for name, rows in scores.items():
        predicted, observed, _ = metrics.reliability(pooled_histogram(rows))
        axes.plot(predicted, observed, marker="o", markersize=3, **looks[name])
    return _with_diagonal(axes, "upper left")


def line_figure(
    title: str,
    labels: tuple[str, str],
    lines: Mapping[str, Mapping[str, float | None]],
    looks: Mapping[str, Style],
) -> Axes:
    """Draw lines over named, evenly spaced steps."""
    axes = _axes(title, *labels)
    for name, points in lines.items():
        values = np.array(list(points.values()), float)
        axes.plot(list(points), values, marker="o", markersize=3, **looks[name])
    if len(lines) > _MOST_IN_LEGEND:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    else:
        axes.legend()
    return axes


def box_figure(title: str, scores: Mapping[str, pd.DataFrame]) -> Axes:
    """Draw each run's AUC per slide, with its mean and deviation."""
    axes = _axes(title, "AUC of a slide", "")
    values = {
        name: slide_metrics(rows).groupby("slide").auc.mean().dropna()
        for name, rows in reversed(list(scores.items()))
    }
    names = [
        f"{name}: {aucs.mean():.3f}" + (f" ± {aucs.std():.3f}" if len(aucs) > 1 else "")
        for name, aucs in values.items()
    ]
    axes.locator_params("x", nbins=3)
    axes.boxplot(
        [aucs.to_numpy() for aucs in values.values()],
        tick_labels=names,
        orientation="horizontal",
        showmeans=True,
        meanprops={"markerfacecolor": _COLOURS[2], "markeredgecolor": _COLOURS[2]},
        medianprops={"color": _COLOURS[0]},
        flierprops={"markersize": 3},
    )
    return axes


def write_run_figures(folder: Path, run: str, scores: pd.DataFrame, examples: Path) -> list[Path]:
    real = by_domain(scores[scores.stress == ""], "test")
    looks = styles(list(real))
    figures = {"roc.png": roc_figure, "reliability.png": reliability_figure}
    for name, draw in figures.items():
        with drafting(folder / name) as draft:
            _save(draw(run, real, looks), draft, dpi=150)
    shown = [example_folder(examples, slide) for rows in real.values() for slide in rows.slide]
    with drafting(folder / "image-truth-prediction.jpg") as draft:
        _contact_sheet([example for example in shown if example.exists()]).save(draft)
    return sorted(folder.iterdir())


def _contact_sheet(examples: Sequence[Path]) -> Image.Image:
    names = ("image.jpg", "truth.jpg", "prediction.jpg")
    rows = [np.hstack([np.asarray(Image.open(one / name)) for name in names]) for one in examples]
    width = max(row.shape[1] for row in rows)
    margins = [((0, 8), (0, width - row.shape[1]), (0, 0)) for row in rows]
    padded = [np.pad(row, m, constant_values=255) for row, m in zip(rows, margins, strict=True)]
    return Image.fromarray(np.vstack(padded))


def _axes(title: str, x_label: str, y_label: str) -> Axes:
    axes = Figure(_SIZE, layout="constrained").add_subplot()
    axes.set(title=title, xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.25)
    return axes


def _with_diagonal(axes: Axes, legend_at: Any) -> Axes:
    axes.plot([0, 1], [0, 1], color="0.75", linewidth=0.8, zorder=0)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc=legend_at)
    return axes


def _save(axes: Axes, target: Path | BytesIO, **options: Any) -> None:
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(target, **options)
