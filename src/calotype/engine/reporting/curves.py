"""A run's metrics.jsonl drawn as curves."""

import io
import json
import math
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

_LINES_READ = 20_000
_POINTS_DRAWN = 300
_COLUMNS = 3

Series = dict[int, float]


def read_curves(metrics: Path) -> dict[str, dict[str, Series]]:
    """Return each chart's series by label. Of a long run, every validation and an even sample of steps."""
    with metrics.open("rb") as file:
        stride = sum(1 for _ in file) // _LINES_READ + 1
        file.seek(0)
        entries = [_parsed(line) for n, line in enumerate(file) if n % stride == 0 or b'"validation"' in line]
    scores: dict[str, dict[str, Series]] = defaultdict(lambda: defaultdict(dict))
    losses: dict[str, dict[str, Series]] = defaultdict(lambda: defaultdict(dict))

    def note(charts: dict[str, dict[str, Series]], label: str, step: int, values: dict[str, Any]) -> None:
        for name, value in values.items():
            if value is not None:
                charts[name][label][step] = value

    for entry in filter(None, entries):
        step, validation = entry["step"], entry.get("validation", {})
        note(losses, "training", step, entry.get("losses", {}))
        note(losses, "validation", step, validation.get("losses", {}))
        note(scores, "validation", step, validation.get("scores", {}))
        for baseline, values in validation.get("baselines", {}).items():
            note(scores, baseline, step, values)
    # A group with one term would show the same curve twice.
    terms = Counter(name.partition("/")[0] for name in losses if "/" in name)
    shown = {f"loss: {name}": series for name, series in sorted(losses.items()) if terms[name] != 1}
    return dict(scores) | shown


def draw_curves(charts: dict[str, dict[str, Series]]) -> bytes:
    """Return an SVG picture with one chart per quantity."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    rows = math.ceil(len(charts) / _COLUMNS)
    height = 2.5 * rows
    figure = Figure(figsize=(11, height))
    figure.subplots_adjust(0.06, 0.3 / height, 0.99, 1 - 0.3 / height, wspace=0.24, hspace=0.36)
    for index, (title, series) in enumerate(charts.items(), 1):
        axes = figure.add_subplot(rows, _COLUMNS, index)
        for label, points in series.items():
            style = {"training": "-", "validation": ".-"}.get(label, "--" if len(points) > 1 else "x")
            colour = {"training": "#7a99b8", "validation": "#c2410c"}.get(label)
            axes.plot(*_smoothed(points), style, color=colour, label=label, linewidth=1.2)
        axes.set_title(title, fontsize=10, loc="left", y=1.0, parse_math=False)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(fontsize=7, frameon=False)
    picture = io.BytesIO()
    figure.savefig(picture, format="svg")
    return picture.getvalue()


def _parsed(line: bytes) -> Any:
    """A damaged line costs a point of a curve, never the run."""
    try:
        return json.loads(line)
    except ValueError:
        return None


def _smoothed(points: Series) -> tuple[list[float], list[float]]:
    runs = np.array_split(np.array(list(points.items())), min(len(points), _POINTS_DRAWN))
    return [run[:, 0].mean() for run in runs], [run[:, 1].mean() for run in runs]
