"""Warnings of state that would be different if the batch were not split among micro-batches or processes."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from calotype.engine.runtime.distributed import Processes
from calotype.engine.step.buffers import Buffers
from calotype.engine.step.frozen import fingerprints
from calotype.nn.precision import at_least_fp32
from calotype.nn.weights import plain_name

log = logging.getLogger(__name__)

_WATCHED_STEPS = 32
"""After each start. Watching waits for the device, and this many reach what a recipe does only now and then."""

_TOLERANCE = 1e-4
_REMEDY = "Change it by what `context.sum` or `context.gather` returns."


def batch_norm_buffers(recipe: nn.Module) -> set[str]:
    """These are shared among processes, and cannot be among micro-batches."""
    norms = {name: part for name, part in recipe.named_modules() if isinstance(part, _BatchNorm)}
    return {name for prefix, norm in norms.items() for name, _ in norm.named_buffers(prefix)}


@contextmanager
def collected_suspects() -> Iterator[set[str]]:
    """Yield a set that gains the plain name of each tensor that is warned of meanwhile."""
    names: set[str] = set()

    def note(record: logging.LogRecord) -> bool:
        names.add(plain_name(vars(record)["tensor"]))
        return True

    log.addFilter(note)
    try:
        yield names
    finally:
        log.removeFilter(note)


class SplitWatch:
    """Of the changes that the parts of a batch make to a buffer, only one is kept. So they must all be the same."""

    def __init__(self, recipe: nn.Module, buffers: Buffers, trained: set[Tensor], processes: Processes) -> None:
        self.recipe, self.buffers, self.processes = recipe, buffers, processes
        self._steps_left = _WATCHED_STEPS
        self._excused = batch_norm_buffers(recipe)
        self._changes: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        """By buffer, and then by the first row of the micro-batch that made them."""
        self._counters: set[str] = set()
        self._changed: set[str] = set()
        covered = trained | set(buffers.current())
        weights = recipe.state_dict(keep_vars=True)
        self._constants = [name for name, each in weights.items() if isinstance(each, Tensor) and each not in covered]
        self._fingerprints = self._current_fingerprints()

    def observe(self, before: list[Tensor], rows: slice, *, knows_whole_batch: bool) -> None:
        """Note what the micro-batch of `rows` has made of the buffers `before`."""
        for (name, new), old in zip(self.buffers.named().items(), before, strict=True):
            if name in self._excused:
                continue
            change = float((at_least_fp32(new.detach()) - at_least_fp32(old)).sum())
            self._changes[name][rows.start] += change
            # Equal parts count equally, so a counter of samples gives itself away only by its size.
            part = rows.stop - rows.start
            counts = change > 0 and change % part == 0
            if knows_whole_batch:  # A pool that is nearly full may rightly grow by a part's size.
                counts = change == part and name not in self._changed
            if counts and part > 1:
                self._counters.add(name)
            if change:
                self._changed.add(name)

    def end_step(self) -> bool:
        """Warn of what the step showed, and return whether there are more to watch."""
        own = {name: list(changes.values()) for name, changes in self._changes.items()}
        everyones = self.processes.all_gather(own)
        for name in own:
            changes = list(chain.from_iterable(each[name] for each in everyones if name in each))
            if math.isfinite(sum(changes)) and not math.isclose(min(changes), max(changes), rel_tol=_TOLERANCE):
                self._warn(name, f"keeps the change of only one micro-batch or process. {_REMEDY}")
            elif name in self._counters:
                self._warn(name, f"seems to count the samples of only one micro-batch or process. {_REMEDY}")
        pairs = zip(self._constants, self._fingerprints, self._current_fingerprints(), strict=True)
        if moved := [name for name, before, now in pairs if before != now]:
            self._warn(moved[0], "is in no group, and every micro-batch or process moves it. Make it a buffer.")
            self._constants, self._fingerprints = [], []
        self._changes.clear()
        self._counters.clear()
        self._steps_left -= 1
        return self._steps_left > 0

    def _warn(self, name: str, fault: str) -> None:
        log.warning("This run will differ from one whose batch is whole: %s %s", name, fault, extra={"tensor": name})
        self._excused.add(name)

    def _current_fingerprints(self) -> list[int]:
        weights = self.recipe.state_dict()
        return fingerprints(weights[name] for name in self._constants)
