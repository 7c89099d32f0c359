"""The training loop: steps, and what is due between them."""

import logging
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import torch

from calotype.engine.contract.scorer import Scores, finite
from calotype.engine.reporting.progress_bar import ProgressBar
from calotype.engine.runtime.affinity import on_own_core
from calotype.engine.runtime.signals import deferred_signals
from calotype.engine.step.batches import StepBatches, collate, load_steps
from calotype.engine.step.evaluation import score, validation_losses
from calotype.engine.step.optimizers import parameters_of
from calotype.engine.step.update import StepReport
from calotype.engine.training.build import TrainingState
from calotype.engine.training.recorder import Recorder
from calotype.errors import CalotypeError

log = logging.getLogger(__name__)


class Loop:
    def __init__(self, run: TrainingState, recorder: Recorder | None) -> None:
        self.run, self.recorder = run, recorder
        self.updater, self.progress = run.updater, run.progress
        self.settings, self.timeline = run.updater.settings, run.updater.timeline
        self.processes = run.updater.processes

    def train(self, minutes: float | None) -> int:
        """Go on to the last step, the time limit, a callback's request or a signal. Return its number, or 0."""
        settings, progress, total = self.settings, self.progress, self.timeline.total_steps
        if self.run.began_from_model and progress.step == 0:
            self._score_start()
        if progress.validation_owed:
            self._validate_and_preview(progress.step)
            self._end_step()
            progress.validation_owed = False
        if any(self.processes.all_reduce_max(int(self._stop_requested()))):
            return 0
        steps = range(progress.step + 1, total + 1)
        with ExitStack() as stack:
            stop = stack.enter_context(deferred_signals())
            batches = StepBatches(self.run.data.train, settings, self.updater.rows)
            loader = stack.enter_context(load_steps(batches, steps, settings.workers, self.updater.runtime.device))
            bar = None
            if self.recorder:
                bar = stack.enter_context(ProgressBar(progress.step, total, settings.batch_size))
            began = saved = time.monotonic()
            for step in steps:
                report = self._take_step(loader, step, is_first=step == steps[0])
                if bar:
                    bar.advance(step, report)
                with self._saving_on_failure():
                    self._validate_and_preview(step)
                self._end_step()
                now = time.monotonic()
                signal, time_to_stop, save_overdue = self.processes.all_reduce_max(
                    stop.signal,
                    int(self._stop_requested() or now - began > 60 * (minutes or math.inf)),
                    int(now - saved > 60 * (settings.save_minutes or math.inf)),
                )
                is_due = any(self.timeline.is_due(step, every) for every in (settings.save_every, settings.keep_every))
                if is_due or save_overdue or signal or time_to_stop or step == total:
                    self._save()
                    saved = time.monotonic()
                if signal or time_to_stop:
                    return signal
        return 0

    def _score_start(self) -> None:
        """Validate the model that a fine-tune begins from, for the report. It cannot become the run's best."""
        if self.run.scorer:
            with self.updater.evaluating():
                self.progress.start_validation = score(self.run.scorer, self.processes).as_json()
            if self.recorder:
                self.recorder.say_scores(0, self.progress.start_validation["scores"])

    def _stop_requested(self) -> bool:
        return bool(self.recorder and self.recorder.callbacks.stop_requested)

    def _take_step(self, loader: Iterator[list[Any]], step: int, *, is_first: bool) -> StepReport:
        began = time.monotonic()
        micro_batches = next(loader)
        waited = time.monotonic() - began
        # Threads and processes that the first step starts, such as a compiler's, would inherit the one core.
        is_bound = self.updater.runtime.device.type == "cpu" and not is_first
        with on_own_core() if is_bound else nullcontext():
            report = self.updater.update(micro_batches, step)
        self.progress.step = step
        if self.recorder:
            self.recorder.step(report, time.monotonic() - began, waited)
        self._count_skipped(report, step)
        return report

    def _count_skipped(self, report: StepReport, step: int) -> None:
        """Count by group, since one that rests on most steps would otherwise never fail twice in a row."""
        counts = self.progress.skipped_updates
        for group in report.rates.keys() - report.skipped:
            counts.pop(group, None)
        for group in report.skipped:
            log.warning("Step %d: the update of %s is not finite, and was skipped.", step, group)
            counts[group] = counts.get(group, 0) + 1
            if counts[group] >= min(self.settings.max_skipped_steps, self.timeline.total_steps):
                raise CalotypeError(
                    f"Stopped at step {step}: {counts[group]} steps in a row were not finite for {group} (NaN or "
                    "infinity). No checkpoint holds such weights. Check the data, or resume with a lower rate (lr), "
                    "--precision fp32 or an earlier --from-step."
                )

    def _end_step(self) -> None:
        if self.recorder:
            self.recorder.history.end_step()

    def _validate_and_preview(self, step: int) -> None:
        last, settings = step == self.timeline.total_steps, self.settings
        periodic = self.timeline.is_due(step, settings.validate_every)
        validated = (self.run.header.validation or {}).get("step") == step
        if self.run.data.validation and settings.validate_every and (periodic or last) and not validated:
            self._validate(step, periodic)
        if self.recorder and settings.preview_every and (last or self.timeline.is_due(step, settings.preview_every)):
            self.recorder.previews(self._preview())

    def _validate(self, step: int, periodic: bool) -> None:
        scorer, samples = self.run.scorer, self.run.data.validation
        assert samples is not None
        with self.updater.evaluating():
            losses = validation_losses(self.updater, samples, step)
            result = score(scorer, self.processes) if scorer else Scores({}, count=len(samples))
        merit = self._merit(result, losses)
        # A closing validation must not steer the schedule, or a run that is made longer would differ.
        if periodic and math.isfinite(merit):
            self.progress.merits.append(merit)
        self.run.header.validation = result.as_json() | finite({"step": step, "losses": losses, "merit": merit})
        if self.recorder:
            self.recorder.validation(self.run.header.validation or {})

    def _merit(self, result: Scores, losses: dict[str, float]) -> float:
        """Higher is better. Adversaries' losses only say who is ahead, so several groups need a scorer."""
        scorer, groups = self.run.scorer, list(self.updater.groups)
        if scorer:
            return result.scores.get(scorer.main_score, math.nan) * (1 if scorer.higher_is_better else -1)
        return -losses.get(groups[0], math.nan) if len(groups) == 1 else math.nan

    def _preview(self) -> Mapping[str, Any]:
        recipe = self.updater.recipe
        with self.updater.evaluating(), recipe.model.inference():
            try:
                items = (self.run.data.validation or self.run.data.train).previews()
            except CalotypeError as error:
                log.warning("There is no preview. %s", error)
                return {}
            return recipe.preview(self.updater.runtime.move(collate(items)))

    @contextmanager
    def _saving_on_failure(self) -> Iterator[None]:
        """A validation or preview that fails must not cost the steps before it."""
        try:
            yield
        except Exception:
            self._end_step()
            self.progress.validation_owed = True
            if self.recorder:
                self.recorder.checkpoint()
            raise

    def _save(self) -> None:
        if self.processes.world_size > 1:
            self._check_replicas()
        if self.recorder:
            self.recorder.checkpoint()

    @torch.no_grad()
    def _check_replicas(self) -> None:
        # Sums of the raw bits are exact, whatever the order of addition.
        bits = [each.flatten().view(torch.int32).sum() for each in parameters_of(self.updater.recipe)]
        own = torch.stack(bits).tolist()
        if any(other != own for other in self.processes.all_gather(own)):
            raise CalotypeError(
                f"The processes' weights have drifted apart by step {self.progress.step}, which is not saved. "
                "Check that the recipe changes no parameter itself, and that all machines are alike."
            )
