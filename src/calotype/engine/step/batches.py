"""Which samples make each step's batch, and loading them while the networks compute."""

import gc
import logging
import os
import signal
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from numbers import Number
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map, tree_map_only
from torch.utils.data import DataLoader, Dataset
from torch.utils.data._utils import signal_handling

from calotype.engine.config.settings import Settings
from calotype.engine.contract.samples import Samples
from calotype.engine.runtime.device import one_thread
from calotype.engine.runtime.distributed import Processes
from calotype.engine.runtime.host import paused_collector
from calotype.engine.runtime.seeding import Stream, generator, seed_globals
from calotype.engine.runtime.signals import STOP_SIGNALS, blocked_signals, exit_with_parent, preserved_handlers
from calotype.engine.runtime.spawning import can_reach_a_child
from calotype.errors import CalotypeError, UsageError

log = logging.getLogger(__name__)

_ATTEMPTS = 20
_PIPED_BYTES = 2**18  # Opening shared memory waits for the busy worker, which takes longer than piping this much.


def steps_per_epoch(sample_count: int, batch_size: int) -> int:
    """An epoch leaves out its incomplete batch. With fewer samples than a batch, samples repeat."""
    return max(sample_count // batch_size, 1)


def micro_batch_rows(settings: Settings, processes: Processes) -> list[slice]:
    """This process's micro-batches, as rows of the whole batch. Their sizes differ by at most one."""
    parts = processes.world_size * settings.accumulate
    if settings.batch_size < parts:
        raise UsageError(
            f"A batch of {settings.batch_size} cannot be split among {processes.world_size} processes with "
            f"{settings.accumulate} micro-batches each. Raise --batch-size, or lower --processes or accumulate."
        )
    own = range(processes.rank * settings.accumulate, (processes.rank + 1) * settings.accumulate + 1)
    edges = [settings.batch_size * part // parts for part in own]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def collate(items: Sequence[Any]) -> Any:
    """Stack items leaf by leaf. Texts, and whatever else is no array or number, become a list."""
    try:
        return tree_map(_stack, *items)
    except ValueError as error:
        raise CalotypeError(
            f"These items make no batch: {error}. Crop, resize or pad them to one form, "
            "and leave out the columns that the recipe does not need."
        ) from error


def _stack(*leaves: Any) -> Any:
    if all(leaf is None for leaf in leaves):
        return None
    if not all(map(_is_numeric, leaves)):
        return list(leaves)
    shapes = list(dict.fromkeys(tuple(np.shape(leaf)) for leaf in leaves))
    if len(shapes) > 1:
        raise ValueError(f"one has the shape {shapes[0]} and another {shapes[1]}")
    return torch.stack(leaves) if isinstance(leaves[0], Tensor) else torch.from_numpy(np.stack(leaves))


def _is_numeric(leaf: Any) -> bool:
    is_array = hasattr(leaf, "__array__") or hasattr(leaf, "__array_interface__")
    return isinstance(leaf, Number) or (is_array and not isinstance(leaf, str))  # NumPy's texts are both.


class StepBatches(Dataset[Any]):
    """A step's micro-batches as a pure function of the step's number."""

    def __init__(self, samples: Samples, settings: Settings, rows: list[slice]) -> None:
        self.samples, self.rows = samples, rows
        self.seed, self.batch_size = settings.seed, settings.batch_size
        self._epoch, self._order = -1, np.empty(0, int)

    def __getitem__(self, step: int) -> tuple[list[Any], list[str]] | CalotypeError:
        """Also return what went wrong. Failures are values, which a loader would wrap in a traceback."""
        epoch, batch = divmod(step - 1, steps_per_epoch(len(self.samples), self.batch_size))
        if epoch != self._epoch:
            order = generator(self.seed, Stream.ORDER, epoch).permutation(len(self.samples))
            self._epoch, self._order = epoch, order
        first, problems = batch * self.batch_size, list[str]()
        try:
            parts = [range(first + rows.start, first + rows.stop) for rows in self.rows]
            return [self._micro_batch(part, problems) for part in parts], problems
        except CalotypeError as error:
            return error

    def _micro_batch(self, places: range, problems: list[str]) -> Any:
        return collate([self._item(place, problems) for place in places])

    def _item(self, place: int, problems: list[str]) -> Any:
        random = generator(self.seed, Stream.SAMPLE, self._epoch, place)
        seed_globals(random)
        index = int(self._order[place % len(self._order)])
        for _ in range(_ATTEMPTS):
            try:
                return self.samples.sample(index, random)
            except CalotypeError as error:
                problems.append(str(error))
                index = int(random.integers(len(self.samples)))
        raise CalotypeError(f"{_ATTEMPTS} training samples in a row could not be read. The last: {problems[-1]}")


@contextmanager
def load_steps(
    batches: StepBatches, steps: range, workers: int | None, device: torch.device
) -> Iterator[Iterator[list[Any]]]:
    """Start loading, and lend an iterator over the micro-batches of each of `steps`."""
    workers = min(_default_workers(device) if workers is None else workers, len(steps))
    if not workers or not can_reach_a_child(batches):
        yield _unpack(_load_here(batches, step) for step in steps)
        return
    with _preserved_child_handler(), _load_in_workers(batches, steps, workers, device) as results:
        yield _unpack(results)


@contextmanager
def _preserved_child_handler() -> Iterator[None]:
    """A loader sets its SIGCHLD handler once for the process, so the next one must be told that it is gone."""
    was_set = signal_handling._SIGCHLD_handler_set
    try:
        with preserved_handlers():
            yield
    finally:
        signal_handling._SIGCHLD_handler_set = was_set


@contextmanager
def _load_in_workers(batches: StepBatches, steps: range, workers: int, device: torch.device) -> Iterator[Iterator[Any]]:
    with blocked_signals(), paused_collector(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This DataLoader will create")
        loader = DataLoader(
            batches,
            batch_size=None,
            sampler=steps,
            num_workers=workers,
            collate_fn=partial(_packed, piped_bytes=_PIPED_BYTES if device.type == "cpu" else -1),
            pin_memory=device.type == "cuda",
            worker_init_fn=_start_worker,
        )
        results: Any = iter(loader)
    try:
        yield results
    except RuntimeError as error:
        if "DataLoader worker (pid" not in str(error):
            raise
        raise CalotypeError(
            "A loader process died, most likely for lack of memory or shared memory. "
            "Lower --workers or cache_megabytes; the same command resumes."
        ) from error
    finally:
        # Python's exit would wait for ever on a worker that was left, since workers ignore SIGTERM.
        results._shutdown_workers()
        for worker in results._workers:
            worker.kill()


def _unpack(results: Iterator[Any]) -> Iterator[list[Any]]:
    said: set[str] = set()
    for result in results:
        if isinstance(result, CalotypeError):
            raise result
        micro_batches, problems = result
        for problem in sorted(set(problems) - said):
            log.warning("Training goes on without a sample. %s", problem)
        said.update(problems)
        yield tree_map_only(np.ndarray, torch.from_numpy, micro_batches)


def _load_here(batches: StepBatches, step: int) -> Any:
    # On one thread, as in a worker, or the number of workers could change a sample's last bits.
    with one_thread():
        return batches[step]


def _default_workers(device: torch.device) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cores //= int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return max(min(cores // 8 if device.type == "cpu" else cores - 1, 8), 1)


def _start_worker(_: int) -> None:
    # Collecting its parent's garbage, such as a video's scaler, a forked worker would wait for threads that it lacks.
    gc.freeze()
    gc.enable()
    for number in STOP_SIGNALS:  # The training process decides when to stop, and needs batches until then.
        signal.signal(number, signal.SIG_IGN)
    exit_with_parent()


def _packed(result: Any, piped_bytes: int) -> Any:
    """Put each tensor in shared memory or, as an array, into the pipe.

    The loader would do it on a thread that drops the batch when that memory is full, as a container's 64 MB soon is.
    """

    def pack(tensor: Tensor) -> Any:
        if tensor.layout != torch.strided:
            return tensor
        with suppress(TypeError):  # NumPy lacks some types, such as bfloat16 and the float8 ones.
            if tensor.nbytes <= piped_bytes:
                return tensor.numpy(force=True)
        try:
            return tensor.share_memory_()
        except RuntimeError:
            return tensor.numpy(force=True)

    try:
        return tree_map_only(Tensor, pack, result)
    except TypeError:
        return CalotypeError("Shared memory is full. Use --workers 0, or give Docker a larger --shm-size.")
