"""Calling a run's callbacks, and the one that stops it early."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from calotype.engine.config.settings import shared_setting
from calotype.engine.contract.callback import Callback
from calotype.engine.training.build import TrainingState
from calotype.errors import UsageError


class Callbacks:
    """An exception counts as a request to stop, and is kept until the run is saved."""

    def __init__(self, members: Iterable[Callback]) -> None:
        self._members = list(members)
        self._failure: BaseException | None = None
        self.stop_requested = False

    def call(self, method: str, *arguments: Any) -> None:
        for member in self._members:
            try:
                self.stop_requested |= bool(getattr(member, method)(*arguments))
            except (Exception, SystemExit) as error:
                self._failure, self.stop_requested = self._failure or error, True

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure


class EarlyStopping(Callback):
    """It reads the checkpoint's own list of scores, and so has no state to lose in a resume."""

    def __init__(self, run: TrainingState) -> None:
        self._merits = run.progress.merits
        self._patience: int | None = shared_setting(run.updater.settings, "early_stop")

    @staticmethod
    def check(run: TrainingState) -> None:
        settings = run.updater.settings
        if not shared_setting(settings, "early_stop"):
            return
        if not (run.data.validation and settings.validate_every):
            raise UsageError("early_stop needs validations. Set validate_every, and validation_share above 0.")
        if not run.scorer and len(run.updater.groups) > 1:
            raise UsageError("early_stop needs a score, and several groups' losses are none. Give the recipe a Scorer.")

    @property
    def is_due(self) -> bool:
        if not (self._patience and self._merits):
            return False
        best = self._merits.index(max(self._merits))
        return len(self._merits) - 1 - best >= self._patience

    def on_start(self, run: Path, settings: dict[str, Any], step: int) -> bool:
        return self.is_due

    def on_validation(self, step: int, metrics: dict[str, float]) -> bool:
        return self.is_due
