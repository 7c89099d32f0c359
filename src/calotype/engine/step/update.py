"""One training step: run the recipe's `step` on every micro-batch in lockstep, and update each group."""

import logging
import math
from collections.abc import Generator, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn

from calotype.engine.config.settings import shared_setting
from calotype.engine.contract.context import Context, Exchange
from calotype.engine.contract.recipe import Losses, Recipe, Stages
from calotype.engine.runtime.device import Runtime
from calotype.engine.runtime.distributed import ALONE, Processes
from calotype.engine.runtime.seeding import Stream, generator, seed_globals
from calotype.engine.runtime.sync_batch_norm import share_statistics
from calotype.engine.step.batches import micro_batch_rows
from calotype.engine.step.buffers import Buffers
from calotype.engine.step.compiling import compile_networks, compiler_settings
from calotype.engine.step.frozen import freeze, frozen_parts
from calotype.engine.step.gradients import GradientSum
from calotype.engine.step.optimizers import TrainedGroup, parameters_of
from calotype.engine.step.schedule import Timeline
from calotype.engine.step.split_watch import SplitWatch
from calotype.errors import CalotypeError
from calotype.nn.weights import plain_name

log = logging.getLogger(__name__)


@dataclass
class StepReport:
    """What a step did, the same on every process."""

    losses: dict[str, float] = field(default_factory=dict)
    """Each group's total under its name, its terms as "group/term", and what the recipe reported."""
    gradient_norms: dict[str, float] = field(default_factory=dict)
    """By group, before clipping."""
    rates: dict[str, float] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    """Groups whose update was not finite. A float16 scaler's ordinary overflows are not among them."""


class Updater:
    """Owns a recipe's optimisers, and makes its updates."""

    def __init__(
        self,
        recipe: Recipe[Any, Any],
        runtime: Runtime,
        processes: Processes = ALONE,
        steps_per_epoch: int = 1,
        *,
        eager: bool = False,
    ) -> None:
        self.recipe, self.runtime, self.processes = recipe, runtime, processes
        self.settings = recipe.settings
        self.timeline = Timeline.of(self.settings, steps_per_epoch)
        self.rows = micro_batch_rows(self.settings, processes)
        recipe.model.runtime = runtime
        runtime.place(recipe, channels_last=self.settings.channels_last)
        self.buffers = Buffers(recipe)
        processes.broadcast([*parameters_of(recipe), *self.buffers.current()])
        if processes.world_size > 1:
            share_statistics(recipe, processes)
        self.groups = _trained_groups(recipe, runtime)
        self._watch = self._new_watch()
        # Last, so that optimisers and averages keep their places, and a resumed run may freeze other parts.
        if patterns := shared_setting(self.settings, "freeze"):
            freeze(recipe, patterns)
        self._is_compiled = bool(shared_setting(self.settings, "compile")) and not eager
        if self._is_compiled:
            compile_networks(recipe)
        self._zero = torch.zeros((), dtype=runtime.dtype, device=runtime.device)
        self._frozen = list(frozen_parts(recipe).values())
        self._enter_training_mode()

    def update(self, micro_batches: list[Any], step: int) -> StepReport:
        """Take step number `step`, counted from 1, on this process's part of the batch."""
        settings, device = self.settings, self.runtime.device
        seed_globals(generator(settings.seed, Stream.LAYERS, step, self.processes.rank), device)
        recomputed = self.recipe if len(self.rows) > 1 else None
        runs, exchange = [], Exchange()
        for batch, rows in zip(micro_batches, self.rows, strict=True):
            random = generator(settings.seed, Stream.STEP, step)
            context = Context(
                step, True, random, self.runtime, rows, settings.batch_size, recomputed, exchange, self._averaging
            )
            share = (rows.stop - rows.start) / settings.batch_size
            runs.append((stages(self.recipe, self.runtime.move(batch), context), context, share))

        report, clean_buffers, finished = StepReport(), self.buffers.snapshot(), False
        reported: dict[str, Tensor] = {}
        while not (finished or report.skipped):
            with self.runtime.fast_cpu_kernels(), compiler_settings() if self._is_compiled else nullcontext():
                sums, latest, finished = self._differentiate(runs, step, exchange)
            reported |= latest
            if exchange.parts:
                self._finish_sum(exchange)
            else:
                self._apply(sums, reported, step, report)
                reported.clear()
        if report.skipped:
            self.buffers.restore(clean_buffers)
        self.processes.broadcast(self.buffers.current())
        if self._watch and not self._watch.end_step():
            self._watch = None
        return report

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Put the moving averages in place of the weights that they follow."""
        for group in self.groups.values():
            group.swap_averages()
        try:
            yield
        finally:
            for group in self.groups.values():
                group.swap_averages()

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Lend the model as it would be saved. Nothing done with it can change the training."""
        buffers = self.buffers.snapshot()
        self.recipe.eval()
        seed_globals(generator(self.settings.seed, Stream.VALIDATION), self.runtime.device)
        try:
            with self.averaged(), torch.no_grad(), self.runtime.fast_cpu_kernels():
                yield
        finally:
            self.buffers.restore(buffers)
            self._enter_training_mode()

    @contextmanager
    def _averaging(self) -> Iterator[None]:
        """The averages, for a moment in mid-step."""
        if not any(group.averages for group in self.groups.values()):
            raise CalotypeError("`context.averaged` needs a moving average. Set a group's `ema`, such as 0.999.")
        self.recipe.eval()
        torch.clear_autocast_cache()  # It would not notice the swap.
        try:
            with self.averaged(), torch.no_grad():
                yield
        finally:
            torch.clear_autocast_cache()
            self._enter_training_mode()

    def _new_watch(self) -> SplitWatch | None:
        if len(self.rows) == self.processes.world_size == 1:
            return None
        trained: set[Tensor] = {each for group in self.groups.values() for each in group.parameters}
        return SplitWatch(self.recipe, self.buffers, trained, self.processes)

    def _enter_training_mode(self) -> None:
        self.recipe.train()
        for part in self._frozen:
            part.eval()

    def _differentiate(
        self, runs: list[tuple[Stages, Context, float]], step: int, exchange: Exchange
    ) -> tuple[dict[str, GradientSum], dict[str, Tensor], bool]:
        """Run every micro-batch to its next `yield` or its end. Sum the gradients, and what they report."""
        sums: dict[str, GradientSum] = {}
        reported: dict[str, Tensor] = {}
        accumulating = len(runs) > 1
        buffers = self.buffers.snapshot() if accumulating or self._watch else []
        for index, (run, context, share) in enumerate(runs):
            if index:  # Buffers advance once a step, as they would with one batch.
                self.buffers.restore(buffers)
            losses, finished = advance(run, self.runtime)
            if self._watch:
                self._watch.observe(buffers, context.rows, knows_whole_batch=exchange.total is not None)
            for left, name in zip(reversed(range(len(losses))), losses, strict=True):
                if name not in sums:
                    group = self._group(name)
                    sums[name] = GradientSum(self.recipe, group, step, self.processes, accumulating=accumulating)
                sums[name].add(losses[name], share, retain_graph=left > 0)
            del losses  # Frees this micro-batch's graph before the next is built.
            for name, value in context.reported.items():
                reported[name] = reported.get(name, 0) + value.to(self._zero).mean() * share
            context.reported.clear()
        return sums, reported, finished

    def _finish_sum(self, exchange: Exchange) -> None:
        if exchange.partial is None or exchange.parts != len(self.rows):
            raise ValueError("Every micro-batch must call `context.sum` and `context.gather` at the same places.")
        exchange.total = self.processes.all_reduce_sum(exchange.partial)
        exchange.partial, exchange.parts = None, 0

    def _apply(self, sums: dict[str, GradientSum], reported: dict[str, Tensor], step: int, report: StepReport) -> None:
        summaries = [each.finish(self._zero) for each in sums.values()]
        named = {f"{group}/{term}": value for group in sums for term, value in sums[group].values.items()}
        named |= reported
        values = self.processes.all_reduce_sum(
            torch.stack([self.buffers.nan_if_nonfinite(self._zero), *named.values()])
        )
        numbers = iter(torch.cat([values, *summaries]).tolist())  # The update's one wait for the device.
        buffer_check = next(numbers)
        report.losses |= {name: next(numbers) for name in named}
        for (name, gradients), summary in zip(sums.items(), summaries, strict=True):
            group = self.groups[name]
            norm, *uses = islice(numbers, len(summary))
            total = sum(report.losses[f"{name}/{term}"] for term in gradients.values)
            report.losses[name], report.gradient_norms[name] = total, norm
            report.rates[name] = self.timeline.rate(group.settings, step)
            if math.isfinite(buffer_check + total + norm):
                gradients.drop_unused(uses)
                if total and not group.updates:
                    _refuse_if_detached(name, gradients.parameters)
                group.graphs.warn_of_detached(name, report.losses)
                group.apply(norm, report.rates[name])
            elif not (math.isfinite(buffer_check + total) and group.scale and group.scale.back_off()):
                report.skipped.append(name)
            group.clear_gradients()
        if not (sums or math.isfinite(buffer_check)):  # Spoilt after the step's last update.
            report.skipped += report.rates

    def _group(self, name: str) -> TrainedGroup:
        if name not in self.groups:
            raise ValueError(f"`step` gave losses for {name!r}, but the groups are {list(self.groups)}.")
        return self.groups[name]


def stages(recipe: Recipe[Any, Any], batch: Any, context: Context) -> Stages:
    """The recipe's step as a generator, whether or not it yields."""
    result = recipe.step(batch, context)
    if isinstance(result, Generator):
        return (yield from result)
    return result


def advance(run: Stages, runtime: Runtime) -> tuple[Losses, bool]:
    """Return the next losses, and whether they are the step's last."""
    # Entered anew each time, because autocast caches its copies of the weights.
    with runtime.autocast():
        try:
            return next(run), False
        except StopIteration as end:
            return end.value or {}, True


def _refuse_if_detached(group: str, parameters: list[nn.Parameter]) -> None:
    if parameters and all(parameter.grad is None for parameter in parameters):
        raise CalotypeError(
            f"The loss of the group {group!r} would train nothing: none of the group's learning parameters led to it. "
            "Look in `step` for a detach() or no_grad(), or for losses under another group's name."
        )


def _trained_groups(recipe: Recipe[Any, Any], runtime: Runtime) -> dict[str, TrainedGroup]:
    names = {parameter: plain_name(name) for name, parameter in recipe.named_parameters()}
    groups = {name: TrainedGroup(group, names, runtime) for name, group in recipe.groups().items()}
    members = [parameter for group in groups.values() for parameter in group.parameters]
    if len(members) != len(set(members)):
        raise ValueError("A parameter is in two groups. Give it to one; the other's loss may still use it.")
    idle = sorted(names[parameter] for parameter in set(parameters_of(recipe)) - set(members))
    if idle:
        log.warning("%d parameters, such as %s, are in no group and will not learn.", len(idle), idle[0])
    return groups
