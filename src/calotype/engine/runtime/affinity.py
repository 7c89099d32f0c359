"""Keeping PyTorch's threads on cores of their own.

A thread spins while it waits for the others. Beside one busy program, Linux often puts two of them on one core, where
each spins away the time that the other needs. Sleeping instead of spinning would slow an idle machine.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module

from calotype.engine.runtime.host import environment

_CHOICES = ("OMP_", "GOMP_", "KMP_", "MKL_NUM_THREADS")
_first_core: set[int] = set()


def bind_threads() -> None:
    """Import PyTorch so that OpenMP binds its threads, unless it is too late or the user has made a choice."""
    if sys.platform != "linux" or "torch" in sys.modules or any(name.startswith(_CHOICES) for name in os.environ):
        return
    import_module("numpy")  # Its own threads would otherwise start on the first core.
    # OpenMP binds this thread too, and every process and thread that it starts would inherit that.
    with _confined_to(os.sched_getaffinity(0)), environment({"OMP_PLACES": "cores", "OMP_PROC_BIND": "close"}):
        import_module("torch")
        _first_core.update(os.sched_getaffinity(0))


def on_own_core() -> AbstractContextManager[None]:
    """Keep the main thread on the core that `bind_threads` left for it."""
    return _confined_to(_first_core)


@contextmanager
def _confined_to(cores: set[int]) -> Iterator[None]:
    if sys.platform != "linux" or not cores:
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
