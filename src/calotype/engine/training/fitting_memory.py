"""Choosing how many micro-batches make a batch fit a GPU."""

import logging
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from calotype.engine.config.settings import Settings
from calotype.engine.contract.model import Facts
from calotype.engine.contract.registry import RecipeType
from calotype.engine.contract.samples import Samples
from calotype.engine.runtime.device import Runtime
from calotype.engine.runtime.distributed import Processes
from calotype.engine.runtime.memory import GIB, measured, room_on
from calotype.engine.runtime.pieces import free_memory
from calotype.engine.step.batches import StepBatches, steps_per_epoch
from calotype.engine.step.update import Updater
from calotype.errors import CalotypeError, is_out_of_memory

log = logging.getLogger(__name__)

_USABLE = 0.8
"""The rest is left for fragments, larger samples and the kernels that cuDNN tries."""
_PERIOD = 48
"""Losses that are taken only now and then, such as R1, are usually due at a multiple of this."""


class _Need(NamedTuple):
    """In bytes."""

    resting: int
    """Weights, optimisers and averages."""
    each: float
    """For one sample. It errs high, since it includes a share of the gradients."""

    def of(self, count: int) -> float:
        return self.resting + count * self.each


def fitted_settings(
    recipe: RecipeType, settings: Settings, facts: Facts, samples: Samples, runtime: Runtime, processes: Processes
) -> Settings:
    """`settings` with as large an `accumulate` as the device needs, judged from trial steps on one or two samples."""
    room, share = room_on(runtime.device), math.ceil(settings.batch_size / processes.world_size)
    if room is None:
        return settings
    need = _estimate(partial(_trial, recipe, settings, facts, samples, runtime), room)
    if need and need.of(1) > room:
        raise CalotypeError(
            f"A step on one sample does not fit the {room / GIB:.1f} GiB of {runtime}. Lower --size, "
            "or use --preset small or --device cpu. To try all the same, add --set accumulate=N."
        )
    fitting = max(int((_USABLE * room - need.resting) / need.each), 1) if need else share
    (parts,) = processes.all_reduce_max(min(math.ceil(share / fitting), settings.batch_size // processes.world_size))
    if parts <= settings.accumulate:
        return settings
    log.info(
        "To fit %.1f GiB, each batch of %d is taken in %d parts (accumulate=%d). The update is the same, except that "
        "batch statistics, such as BatchNorm's, are those of a part.",
        *(room / GIB, share, parts, parts),
    )
    return settings.model_copy(update={"accumulate": parts})


def _estimate(trial: Callable[[int], _Need], room: int) -> _Need | None:
    """Two samples are tried only if one leaves room, since a Mac or Windows would swap rather than fail."""
    need, failure = None, None
    for count in (1, 2):
        if need and need.of(count) > room:
            break
        try:
            need = trial(count)
        except Exception as error:  # A recipe may need a larger batch. A real fault shows again in step 1.
            failure = str(error)
            if is_out_of_memory(error):
                need = need or _Need(0, math.inf)
        free_memory()
    if need is None:
        log.warning("The batch is not split to fit the device, since a trial on two samples failed: %s", failure)
    return need


def _trial(
    recipe: RecipeType, settings: Settings, facts: Facts, samples: Samples, runtime: Runtime, count: int
) -> _Need:
    """Take the first step and a late one, with networks that are then thrown away."""
    small = settings.model_copy(update={"batch_size": count, "accumulate": 1})
    epoch = steps_per_epoch(len(samples), settings.batch_size)
    with runtime.gpu_kernels(deterministic=settings.deterministic, timed=False), measured(runtime.device) as usage:
        updater = Updater(recipe(recipe.model_type(small, facts)), runtime, steps_per_epoch=epoch, eager=True)
        loaded = StepBatches(samples, small, updater.rows)[1]
        if isinstance(loaded, CalotypeError):
            raise loaded
        last = updater.timeline.total_steps
        for step in (1, last - last % _PERIOD or last):
            updater.update(loaded[0], step)
    return _Need(usage.left, max(usage.peak - usage.left, 1) / count)
