"""A run's metrics.jsonl drawn as curves."""

import io
import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_LINES_READ = 20_000
_POINTS_DRAWN = 300
_COLOURS = {"training": "#5b7fa3", "validation": "#c2410c"}

Series = dict[int, float]
Chart = dict[str, Series]
"""By the label in its legend."""


class Curves(NamedTuple):
    """Charts by the name of their quantity."""

    scores: dict[str, Chart]
    losses: dict[str, Chart]
    optimisers: dict[str, Chart]


def read_curves(metrics: Path, start: dict[str, Any] | None = None) -> Curves:
    """Of a long run, every validation and an even sample of steps. `start` is the validation before step 1."""
    with metrics.open("rb") as file:
        stride = sum(1 for _ in file) // _LINES_READ + 1
        file.seek(0)
        entries = [_parsed(line) for n, line in enumerate(file) if n % stride == 0 or b'"validation"' in line]
    scores, losses, optimisers = (defaultdict[str, Chart](lambda: defaultdict(dict)) for _ in range(3))

    def note(charts: dict[str, Chart], label: str, step: int, values: dict[str, Any]) -> None:
        for name, value in values.items():
            if value is not None:
                charts[name][label][step] = value

    entries.insert(0, {"step": 0, "validation": start or {}})
    for entry in filter(None, entries):
        step, validation = entry["step"], entry.get("validation", {})
        note(losses, "training", step, entry.get("losses", {}))
        note(losses, "validation", step, validation.get("losses", {}))
        note(scores, "validation", step, validation.get("scores", {}))
        for baseline, values in validation.get("baselines", {}).items():
            note(scores, baseline, step, values)
        for group, rate in entry.get("rates", {}).items():
            norm = entry.get("gradient_norms", {}).get(group)
            note(optimisers, group, step, {"learning rate": rate, "gradient norm": norm})
    # A group with one term would show the same curve twice.
    terms = Counter(name.partition("/")[0] for name in losses if "/" in name)
    return Curves(dict(scores), {name: losses[name] for name in sorted(losses) if terms[name] != 1}, dict(optimisers))


def draw_chart(chart: Chart, title: str, quantity: str) -> bytes:
    """Return an SVG picture that can be read at a phone's width."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4, 2.8))
    figure.subplots_adjust(0.2, 0.17, 0.97, 0.89)
    plot(figure.add_subplot(), chart, title, quantity)
    figure.savefig(picture := io.BytesIO(), format="svg")
    return picture.getvalue()


def plot(axes: Any, chart: Chart, title: str, quantity: str) -> None:
    from matplotlib.ticker import MaxNLocator

    for label, points in chart.items():
        is_baseline = "validation" in chart and label not in _COLOURS
        style = "x" if len(points) == 1 else "--" if is_baseline else ".-" if label == "validation" else "-"
        axes.plot(*_smoothed(points), style, color=_COLOURS.get(label), label=label, linewidth=1.3)
    axes.set_title(title, fontsize=11, loc="right", y=1.0, parse_math=False)
    axes.set_xlabel("step")
    axes.set_ylabel(quantity, parse_math=False)
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.ticklabel_format(axis="y", scilimits=(-2, 4), useOffset=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(fontsize=9, frameon=False)


def _parsed(line: bytes) -> Any:
    """A damaged line costs a point of a curve, never the run."""
    try:
        return json.loads(line)
    except ValueError:
        return None


def _smoothed(points: Series) -> tuple[list[float], list[float]]:
    runs = np.array_split(np.array(list(points.items())), min(len(points), _POINTS_DRAWN))
    return [run[:, 0].mean() for run in runs], [run[:, 1].mean() for run in runs]
