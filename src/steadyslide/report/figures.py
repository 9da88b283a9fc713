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

from steadyslide.core import metrics
from steadyslide.core.files import drafting
from steadyslide.evaluation.bootstrap import confusions
from steadyslide.evaluation.examples import example_folder
from steadyslide.evaluation.summary import by_domain, pooled_histogram, roc_curve, slide_metrics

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


def curve_figure(
    title: str, scores: Mapping[str, pd.DataFrame], looks: Mapping[str, Style]
) -> Axes:
    """Draw ROC curves; for points, which have no true negatives, precision against recall."""
    are_points = next(iter(scores.values())).unit.iloc[0] == "points"
    labels = (
        ("Sensitivity", "Precision")
        if are_points
        else ("False positive rate", "True positive rate")
    )
    axes = _axes(title, *labels)
    for name, rows in scores.items():
        if are_points:
            axes.plot(*metrics.precision_recall(pooled_histogram(rows)), **looks[name])
        elif curve := roc_curve(rows):
            axes.plot(*curve, **looks[name])
    if not are_points:
        return _with_diagonal(axes, "lower right")
    axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
    axes.legend(loc="lower left")
    return axes


def amount_figure(
    title: str, scores: Mapping[str, pd.DataFrame], looks: Mapping[str, Style]
) -> Axes:
    """Draw the predicted against the true amount of target: a count, or a share of the area."""
    are_points = next(iter(scores.values())).unit.iloc[0] == "points"
    amount = "count" if are_points else "share of the scored area"
    axes, most = _axes(title, f"True {amount}", f"Predicted {amount}"), 0.0
    for name, rows in scores.items():
        amounts = slide_metrics(rows)[["true", "predicted"]].to_numpy().T
        amounts = amounts / (1 if are_points else confusions(rows).sum((1, 2)).clip(1))
        axes.plot(*amounts, "o", markersize=3, color=looks[name]["color"], label=name)
        most = max(most, amounts.max())
    return _with_diagonal(axes, "upper left", most)


def reliability_figure(
    title: str, scores: Mapping[str, pd.DataFrame], looks: Mapping[str, Style]
) -> Axes:
    axes = _axes(title, "Predicted probability", "Share that is the target")
    for name, rows in scores.items():
        counts = pooled_histogram(rows)
        if rows.unit.iloc[0] == "points":
            counts[:, 0] = 0  # misses were never given a probability
        predicted, observed, _ = metrics.reliability(counts)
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


def box_figure(title: str, scores: Mapping[str, pd.DataFrame], metric: str) -> Axes:
    """Draw each run's score per slide, with its mean and deviation."""
    axes = _axes(title, f"{metrics.TITLES[metric]} of a slide", "")
    values = {
        name: slide_metrics(rows).groupby("slide")[metric].mean().dropna()
        for name, rows in reversed(list(scores.items()))
    }
    names = [
        f"{name}: {each.mean():.3f}" + (f" ± {each.std():.3f}" if len(each) > 1 else "")
        for name, each in values.items()
    ]
    axes.locator_params("x", nbins=3)
    axes.boxplot(
        [each.to_numpy() for each in values.values()],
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
    figures = {"roc.png": curve_figure, "reliability.png": reliability_figure}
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


def _with_diagonal(axes: Axes, legend_at: Any, end: float = 1) -> Axes:
    axes.plot([0, end], [0, end], color="0.75", linewidth=0.8, zorder=0)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc=legend_at)
    return axes


def _save(axes: Axes, target: Path | BytesIO, **options: Any) -> None:
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(target, **options)
