"""Choosing how many micro-batches make a batch fit a GPU."""

import logging
import math
from typing import Any

from calotype.engine.config.settings import Settings
from calotype.engine.contract.model import Facts
from calotype.engine.contract.registry import RecipeType
from calotype.engine.contract.samples import Samples
from calotype.engine.runtime.device import Runtime
from calotype.engine.runtime.distributed import Processes
from calotype.engine.runtime.memory import GIB, Usage, measured, room_on
from calotype.engine.step.batches import StepBatches, steps_per_epoch
from calotype.engine.step.update import Updater
from calotype.errors import CalotypeError, is_out_of_memory

log = logging.getLogger(__name__)

_USABLE = 0.8
"""The rest is left for fragments, larger samples and the kernels that cuDNN tries."""
_PERIOD = 48
"""Losses that are taken only now and then, such as R1, are usually due at a multiple of this."""


def fitted_settings(
    recipe: RecipeType, settings: Settings, facts: Facts, samples: Samples, runtime: Runtime, processes: Processes
) -> Settings:
    """`settings` with as large an `accumulate` as the device needs, judged from a trial step on two samples."""
    room, share = room_on(runtime.device), math.ceil(settings.batch_size / processes.world_size)
    if room is None:
        return settings
    for count in range(min(share, 2), 0, -1):
        if usage := _trial(recipe, settings, facts, samples, runtime, count):
            break
    else:
        raise CalotypeError(
            f"A step on one sample does not fit the {room / GIB:.1f} GiB of {runtime}. Lower --size, "
            "or use --preset small or --device cpu."
        )
    each = max(usage.peak - usage.left, 1) / count
    fitting = max(int((_USABLE * room - usage.left) / each), 1)
    (parts,) = processes.all_reduce_max(min(math.ceil(share / fitting), settings.batch_size // processes.world_size))
    if parts <= settings.accumulate:
        return settings
    log.info(
        "A batch of %d needs about %.1f GiB, and there are %.1f, so it is taken in %d parts (accumulate=%d).",
        *(share, (usage.left + share * each) / GIB, room / GIB, parts, parts),
    )
    return settings.model_copy(update={"accumulate": parts})


def _trial(
    recipe: RecipeType, settings: Settings, facts: Facts, samples: Samples, runtime: Runtime, count: int
) -> Usage | None:
    """What a late step of new networks takes, or None if that is too much. `left` is weights and optimisers."""
    changes: dict[str, Any] = {"batch_size": count, "accumulate": 1}
    small = settings.model_copy(update=changes)
    try:
        with measured(runtime.device) as usage:
            epoch = steps_per_epoch(len(samples), settings.batch_size)
            updater = Updater(recipe(recipe.model_type(small, facts)), runtime, steps_per_epoch=epoch, eager=True)
            loaded = StepBatches(samples, small, updater.rows)[1]
            if isinstance(loaded, CalotypeError):
                raise loaded
            last = updater.timeline.total_steps
            updater.update(loaded[0], last - last % _PERIOD or last)
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        return None
    return Usage(usage.peak, usage.left)  # A copy, since the count goes on as the networks are freed.
