"""Progress: a bar on a terminal, and plain lines elsewhere and in the log."""

import logging
import sys
import time
from collections import defaultdict
from contextlib import suppress
from datetime import timedelta
from statistics import fmean
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from calotype.engine.step.update import StepReport

log = logging.getLogger(__name__)

_SECONDS_PER_LINE = 15.0
_SECONDS_PER_REDRAW = 0.5
_LONGEST_SECONDS = 1e12  # A timedelta holds little more.


class ProgressBar:
    def __init__(self, step: int, total: int, batch_size: int) -> None:
        self._first, self._total, self._batch_size = step, total, batch_size
        self._on_terminal = sys.stderr.isatty()
        columns = BarColumn(bar_width=16), TextColumn("{task.description}", markup=False)
        console = Console(stderr=True, soft_wrap=True)
        self._bar = Progress(*columns, console=console, auto_refresh=False, disable=not self._on_terminal)
        self._task = self._bar.add_task("starting", total=total, completed=step)
        self._losses: dict[str, list[float]] = defaultdict(list)
        self._started = self._logged = self._drawn = time.monotonic()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._on_terminal:
            with suppress(OSError):  # The terminal may have been closed.
                self._bar.stop()

    def advance(self, step: int, report: StepReport) -> None:
        for group in report.rates.keys() - report.skipped:
            self._losses[group].append(report.losses[group])
        now, at_an_end = time.monotonic(), step in (self._first + 1, self._total)
        if self._on_terminal and (at_an_end or now - self._drawn > _SECONDS_PER_REDRAW):
            with suppress(OSError):
                self._bar.update(self._task, completed=step, description=self._line(step, now), refresh=True)
            self._drawn = now
        if at_an_end or now - self._logged > _SECONDS_PER_LINE:
            log.info("%s", self._line(step, now), extra={"on_console": not self._on_terminal})
            self._logged = now
            self._losses.clear()

    def _line(self, step: int, now: float) -> str:
        seconds_per_step = max(now - self._started, 1e-9) / (step - self._first)
        left = timedelta(seconds=round(min(seconds_per_step * (self._total - step), _LONGEST_SECONDS)))
        losses = "".join(f"{name} {fmean(values):.4g}  " for name, values in sorted(self._losses.items()))
        return f"step {step}/{self._total}  {losses}{self._batch_size / seconds_per_step:.1f} samples/s  {left} left"
