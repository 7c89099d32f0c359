"""How a program follows a run, and stops it."""

from pathlib import Path
from typing import Any, Literal

Outcome = Literal["finished", "stopped", "failed"]


class Callback:
    """Hears what a run records. Override the methods that you need, and give it to `train` among its `callbacks`.

    A method that returns True has the run saved and stopped at the end of the step. So has one that raises, and
    `train` then raises that exception. Nothing else that a callback does changes the run.
    """

    def on_start(self, run: Path, settings: dict[str, Any], step: int) -> bool | None:
        """Training begins in the folder `run`, with these nested `settings`, after `step`: 0 unless it resumes."""
        return None

    def on_step(self, step: int, metrics: dict[str, float]) -> bool | None:
        """`step` was taken. `metrics` has "train/GROUP", "train/GROUP/TERM", "rate/GROUP" and "train/REPORTED"."""
        return None

    def on_validation(self, step: int, metrics: dict[str, float]) -> bool | None:
        """`step` was validated. `metrics` has "scores/NAME", "validation/GROUP" and "validation/GROUP/TERM"."""
        return None

    def on_picture(self, step: int, name: str, path: Path) -> bool | None:
        """The preview `name` of `step` was written, as the PNG file `path`."""
        return None

    def on_end(self, step: int, outcome: Outcome) -> None:
        """Training has ended at `step`. The `outcome` is "finished" at the last step, or else "stopped" or "failed"."""
