"""The figures of the report and of MLflow runs."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from steadyslide.core import metrics
from steadyslide.core.files import drafting
from steadyslide.evaluation.examples import FIELD, example_folder
from steadyslide.evaluation.results import by_slide, slide_results
from steadyslide.evaluation.scores import Scores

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


def curve_figure(title: str, scores: Mapping[str, Scores], looks: Mapping[str, Style]) -> Axes:
    curve = next(iter(scores.values())).task.curve
    axes = _axes(title, curve.x_label, curve.y_label)
    for name, one in scores.items():
        axes.plot(*curve.points(one.histograms()), **looks[name])
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return _with_diagonal(axes, "best", curve.chance)


def amount_figure(title: str, scores: Mapping[str, Scores], looks: Mapping[str, Style]) -> Axes:
    unit = next(iter(scores.values())).task.unit
    axes, most = _axes(title, f"True {unit} of the target", f"Predicted {unit}"), 0
    for name, one in scores.items():
        amounts = np.array([(row.true, row.predicted) for row in slide_results(one)]).T
        axes.plot(*amounts, "o", markersize=3, color=looks[name]["color"], label=name)
        most = max(most, amounts.max())
    axes.locator_params(nbins=5)
    return _with_diagonal(axes, "upper left", (0, most))


def reliability_figure(
    title: str, scores: Mapping[str, Scores], looks: Mapping[str, Style]
) -> Axes:
    axes = _axes(title, "Predicted probability", "Share that is the target")
    for name, one in scores.items():
        counts = metrics.pooled_classes(one.histograms()).sum(0)
        counts[1, 0] = 0  # target that was missed outright was never given a probability
        axes.plot(*metrics.reliability(counts), marker="o", markersize=3, **looks[name])
    return _with_diagonal(axes, "upper left", (0, 1))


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


def box_figure(title: str, scores: Mapping[str, Scores], metric: str) -> Axes:
    """Draw each run's score per slide, with its mean and deviation."""
    axes = _axes(title, f"{metrics.TITLES[metric]} of a slide", "")
    values = {name: np.array(by_slide(one, metric)) for name, one in reversed(list(scores.items()))}
    names = [
        f"{name}: {each.mean():.3f} ± {each.std(ddof=1):.3f}" if len(each) > 1 else name
        for name, each in values.items()
    ]
    axes.locator_params("x", nbins=3)
    axes.boxplot(
        list(values.values()),
        tick_labels=names,
        orientation="horizontal",
        showmeans=True,
        meanprops={"markerfacecolor": _COLOURS[2], "markeredgecolor": _COLOURS[2]},
        medianprops={"color": _COLOURS[0]},
        flierprops={"markersize": 3},
    )
    return axes


def write_run_figures(folder: Path, run: str, scores: Scores, examples: Path) -> list[Path]:
    real = scores.where(lambda case: not case.stress).domains("test")
    looks = styles(list(real))
    figures = {"roc.png": curve_figure, "reliability.png": reliability_figure}
    for name, draw in figures.items():
        with drafting(folder / name) as draft:
            _save(draw(run, real, looks), draft, dpi=150)
    shown = [example_folder(examples, row.case.slide) for one in real.values() for row in one.rows]
    with drafting(folder / "image-truth-prediction.jpg") as draft:
        _contact_sheet([example for example in shown if example.exists()]).save(draft)
    return sorted(folder.iterdir())


def _contact_sheet(examples: Sequence[Path]) -> Image.Image:
    names = [f"{name}.jpg" for name in FIELD]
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


def _with_diagonal(axes: Axes, legend_at: Any, ends: Sequence[float]) -> Axes:
    axes.plot(ends, ends, color="0.75", linewidth=0.8, zorder=0)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc=legend_at)
    return axes


def _save(axes: Axes, target: Path | BytesIO, **options: Any) -> None:
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(target, **options)
