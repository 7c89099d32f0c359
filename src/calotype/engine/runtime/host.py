"""The process that we run in: a host whose state is only borrowed, unless it was handed over with `tune_process`."""

import gc
import logging
import multiprocessing
import os
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_tuned = threading.Event()


def tune_process() -> None:
    """Let calotype make the changes that cannot be undone, as its own command does. Results stay the same.

    From the next step or prediction on the CPU, glibc keeps up to 1 GB of freed memory for reuse. From the next step,
    calotype's kernels for `aten::convolution` stay registered. They hand your own convolutions on to PyTorch's.
    """
    _tuned.set()


def is_tuned() -> bool:
    return _tuned.is_set()


@contextmanager
def environment(values: Mapping[str, str | None]) -> Iterator[None]:
    """Set environment variables, or with None remove them, for a while."""
    before = {name: os.environ.get(name) for name in values}
    _set_variables(values)
    try:
        yield
    finally:
        _set_variables(before)


def _set_variables(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextmanager
def log_levels(levels: Mapping[str, int]) -> Iterator[None]:
    """Set the levels of loggers, by name, for a while."""
    before = {name: logging.getLogger(name).level for name in levels}
    for name, level in levels.items():
        logging.getLogger(name).setLevel(level)
    try:
        yield
    finally:
        for name, level in before.items():
            logging.getLogger(name).setLevel(level)


@contextmanager
def paused_collector() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def preserved_interpreter() -> Iterator[None]:
    """Undo what importing a recipe's file, PyTorch's lazy imports and starting processes leave behind."""
    path, start_method = list(sys.path), multiprocessing.get_start_method(allow_none=True)
    cache = "TORCHINDUCTOR_CACHE_DIR"  # The first optimiser imports torch._dynamo, which sets it.
    try:
        with warnings.catch_warnings(), environment({cache: os.environ.get(cache)}):
            yield
    finally:
        sys.path[:] = path
        multiprocessing.set_start_method(start_method, force=True)
