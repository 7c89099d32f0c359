"""Stopping at a step's end when asked to, and not outliving a killed parent."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

STOP_SIGNALS = tuple(getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name))


@dataclass
class StopRequest:
    signal: int = 0


@contextmanager
def deferred_signals() -> Iterator[StopRequest]:
    """Note Ctrl-C, SIGTERM and a hang-up instead of dying of them. A second Ctrl-C is obeyed at once."""
    request = StopRequest()

    def note(number: int, _: object) -> None:
        if request.signal == number == signal.SIGINT:
            raise KeyboardInterrupt
        request.signal = number

    with _stop_handler(note):
        yield request


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Have SIGTERM and a hang-up raise, as Ctrl-C does, so that unfinished files are removed."""

    def unwind(number: int, _: object) -> None:
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    with _stop_handler(unwind):
        yield


@contextmanager
def _stop_handler(handler: Callable[[int, object], None]) -> Iterator[None]:
    with preserved_handlers():
        for number in STOP_SIGNALS if _in_main_thread() else ():
            is_under_nohup = number.name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
            if not is_under_nohup:
                signal.signal(number, handler)
        yield


@contextmanager
def preserved_handlers() -> Iterator[None]:
    """Put back the handlers that PyTorch's launcher and loader replace for good."""
    handlers = {number: signal.getsignal(number) for number in signal.valid_signals()}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            if handler is not None and signal.getsignal(number) != handler and _in_main_thread():
                signal.signal(number, handler)


def _in_main_thread() -> bool:
    """Only that one may set handlers."""
    return threading.current_thread() is threading.main_thread()


@contextmanager
def blocked_signals() -> Iterator[None]:
    """Hold stop signals back, so that a child started here cannot die of one before it has set itself up."""
    if sys.platform == "win32":
        yield
        return
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def exit_with_parent() -> None:
    """An orphan would go on holding the run folder's lock."""
    # Under a fork server the operating system's parent is that server, which may live on.
    parent, starter = os.getppid(), multiprocessing.parent_process()

    def watch() -> None:
        while os.getppid() == parent and (starter is None or starter.is_alive()):
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
