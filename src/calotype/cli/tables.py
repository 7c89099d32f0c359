"""Results as tables on standard output."""

from collections.abc import Iterable, Sequence
from typing import Any

from calotype.engine.runtime.console import printable


def print_table(heading: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1) -> None:
    """The first `text_columns` are set to the left, and the numbers after them to the right."""
    lines = [list(map(printable, line)) for line in (heading, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = []
        for column, (text, width) in enumerate(zip(line, widths, strict=True)):
            cells.append(text.ljust(width) if column < text_columns else text.rjust(width))
        print("  ".join(cells).rstrip())


def print_scores(result: dict[str, Any], title: str) -> None:
    columns = {"model": result["scores"]} | result["baselines"]
    samples = "sample" if result["count"] == 1 else "samples"
    print(f"{title} ({result['count']:,} {samples}):")
    rows = []
    for metric in result["scores"]:
        cells = [_score_text(scores.get(metric)) for scores in columns.values()]
        rows.append([metric, *cells])
    print_table(["", *columns], rows)
    for name, value in result.items():
        if isinstance(value, str):
            print(printable(f"{name}: {value}"))


def _score_text(score: float | None) -> str:
    return "-" if score is None else f"{score:.4f}"
