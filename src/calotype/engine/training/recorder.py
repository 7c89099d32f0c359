"""Everything that a run writes as it goes. Only the main process has a recorder."""

import json
import logging
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch import Tensor

from calotype.atomic import InUse, write_bytes, write_text
from calotype.engine.config.resolve import flatten
from calotype.engine.contract.callback import Outcome
from calotype.engine.contract.scorer import finite
from calotype.engine.reporting.history import History
from calotype.engine.reporting.report import write_report
from calotype.engine.step.update import StepReport
from calotype.engine.storage.checkpoints import Checkpoint, thin_checkpoints, write_checkpoint
from calotype.engine.storage.model_file import Header, encode_model
from calotype.engine.storage.run_folder import RunFolder
from calotype.engine.training.build import TrainingState
from calotype.engine.training.callbacks import Callbacks
from calotype.errors import CalotypeError
from calotype.media.images import write_image
from calotype.nn.pictures import to_pixels

log = logging.getLogger(__name__)

_SECONDS_PER_REPORT = 120.0


@contextmanager
def recording(folder: RunFolder, run: TrainingState, callbacks: Callbacks) -> Iterator["Recorder"]:
    """Lend a recorder, and then write the report. However the block ends, the callbacks hear of it."""
    recorder = Recorder(folder, run, callbacks)
    outcome: Outcome = "failed"
    try:
        callbacks.call("on_start", folder.path, run.updater.settings.model_dump(mode="json"), run.progress.step)
        yield recorder
        recorder.report()
        try:
            recorder.write_models()
        except InUse as error:
            raise CalotypeError(f"{error} The latest model is also in {folder.checkpoints}.") from error
        outcome = "finished" if run.progress.step == run.updater.timeline.total_steps else "stopped"
    finally:
        recorder.history.close()
        callbacks.call("on_end", run.progress.step, outcome)


class Recorder:
    def __init__(self, folder: RunFolder, run: TrainingState, callbacks: Callbacks) -> None:
        self.folder, self.run, self.callbacks = folder, run, callbacks
        folder.samples.mkdir(exist_ok=True)
        self.history = History(folder, run.progress.step, run.progress.log_sizes)
        self._best = folder.best_validation().get("merit")
        self._missed_best = False
        self._unwritten: dict[Path, bytes] = {}
        self._reported = time.monotonic()

    def step(self, report: StepReport, seconds: float, waited: float) -> None:
        self.folder.check_in_place()
        entry: dict[str, Any] = {
            "losses": report.losses,
            "rates": report.rates,
            "gradient_norms": report.gradient_norms,
        }
        scalars = {f"train/{name}": value for name, value in report.losses.items()}
        scalars |= {f"rate/{name}": value for name, value in report.rates.items()}
        entry |= {"seconds": round(seconds, 5), "data_seconds": round(waited, 5)}
        if report.skipped:
            entry["skipped"] = report.skipped
        self.history.record(self.run.progress.step, entry, scalars)
        self.callbacks.call("on_step", self.run.progress.step, scalars)

    def validation(self, result: dict[str, Any]) -> None:
        self.folder.check_in_place()
        step, merit = self.run.progress.step, result["merit"]
        scalars = {f"validation/{name}": value for name, value in result["losses"].items()}
        scalars |= {f"scores/{name}": value for name, value in result["scores"].items()}
        self.history.record(step, {"validation": result}, {k: v for k, v in scalars.items() if v is not None})
        shown = result["scores"] or {name: value for name, value in result["losses"].items() if "/" not in name}
        self.say_scores(step, shown)
        if merit is not None and (self._best is None or merit > self._best):
            self._unwritten[self.folder.best], self._best = self._model_file(), merit
            with _unless_in_use():
                self.write_models()
        if self._best is None and not self._missed_best:
            log.info("There is no %s: %s.", self.folder.best.name, self._why_no_merit())
            self._missed_best = True
        metrics = {name: math.nan if value is None else value for name, value in scalars.items()}
        self.callbacks.call("on_validation", step, metrics)

    def say_scores(self, step: int, scores: dict[str, Any]) -> None:
        log.info("step %d validation  %s", step, "  ".join(f"{k} {_number(v)}" for k, v in flatten(scores).items()))

    def previews(self, previews: Mapping[str, Tensor | dict[str, Any]]) -> None:
        self.folder.check_in_place()
        step = self.run.progress.step
        for name, preview in previews.items():
            path = self.folder.preview_path(step, name, ".json" if isinstance(preview, dict) else ".png")
            if isinstance(preview, dict):
                write_text(path, json.dumps(finite(preview)))
            else:
                write_image(path, to_pixels(preview.expand(3, -1, -1)))
                self.history.record_picture(step, name, path.read_bytes(), *preview.shape[1:])
                self.callbacks.call("on_picture", step, name, path)

    def checkpoint(self) -> None:
        self.folder.check_in_place()
        updater, progress = self.run.updater, self.run.progress
        weights = self.run.saved.current()
        spoilt = [name for name, tensor in weights.items() if not tensor.isfinite().all()]
        if spoilt:
            raise CalotypeError(
                f"Step {progress.step} left {spoilt[0]} not finite, so it is not saved. Lower the rate (lr) and resume."
            )
        progress.permanent = updater.timeline.is_due(progress.step, updater.settings.keep_every)
        progress.log_sizes = self.history.sizes()
        model_file = self._model_file()
        groups = {name: group.state() for name, group in updater.groups.items()}
        write_checkpoint(self.folder.checkpoints, Checkpoint(self._header(), progress, weights, groups), model_file)
        self._unwritten[self.folder.model] = model_file
        with _unless_in_use():
            self.write_models()
        thin_checkpoints(
            self.folder.checkpoints, updater.settings.keep_last, updater.timeline.steps(updater.settings.keep_every)
        )
        if time.monotonic() - self._reported > _SECONDS_PER_REPORT:
            self.report()

    def write_models(self) -> None:
        """Those that wait for a reader to let go."""
        for path in list(self._unwritten):
            write_bytes(path, self._unwritten[path])
            del self._unwritten[path]

    def report(self) -> None:
        self.folder.check_in_place()
        self.history.flush()
        run = self.run
        with _unless_in_use():
            write_report(self.folder, self._header(), run.updater.recipe, run.scorer, run.progress.start_validation)
        self._reported = time.monotonic()

    def _why_no_merit(self) -> str:
        if self.run.scorer:
            return f"validation gave no finite {self.run.scorer.main_score} to choose it by"
        if len(self.run.updater.groups) > 1:
            return "several groups' losses do not say which step is best, and the recipe has no Scorer"
        return "validation gave no finite loss to choose it by"

    def _header(self) -> Header:
        return self.run.header.model_copy(update={"step": self.run.progress.step})

    def _model_file(self) -> bytes:
        with self.run.updater.averaged():
            return encode_model(self._header(), self.run.updater.recipe.model.state_dict())


@contextmanager
def _unless_in_use() -> Iterator[None]:
    """A reader must not stop the training. Each checkpoint holds its own copy of the model."""
    try:
        yield
    except InUse as error:
        log.warning("%s Until then it stays as it is, and training goes on.", error)


def _number(value: float | None) -> str:
    return "not finite" if value is None else f"{value:.4g}"
