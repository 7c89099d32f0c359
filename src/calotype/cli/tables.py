"""Results as tables on standard output."""

from collections.abc import Iterable, Sequence
from typing import Any


def print_table(heading: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1) -> None:
    """The first `text_columns` are set to the left, and the numbers after them to the right."""
    lines = [heading, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = enumerate(zip(line, widths, strict=True))
        print(
            "  ".join(
                cell.ljust(width) if n < text_columns else cell.rjust(width) for n, (cell, width) in cells
            ).rstrip()
        )


def print_scores(result: dict[str, Any], title: str) -> None:
    columns = {"model": result["scores"]} | result["baselines"]
    print(f"{title} ({result['count']:,} sample{'s' * (result['count'] != 1)}):")
    print_table(
        ["", *columns],
        (
            [
                metric,
                *("-" if scores.get(metric) is None else f"{scores[metric]:.4f}" for scores in columns.values()),
            ]
            for metric in result["scores"]
        ),
    )
    for name, value in result.items():
        if isinstance(value, str):
            print(f"{name}: {value}")
