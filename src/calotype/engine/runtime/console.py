"""How a command talks and ends: messages on standard error, and an exit code in place of a traceback."""

import atexit
import gc
import io
import logging
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from calotype.engine.runtime.host import log_levels, tune_process
from calotype.errors import CalotypeError, is_out_of_memory

log = logging.getLogger("calotype")

# A message's own lines end a sentence or are followed by an indent. Any other break came out of a name.
_CONTROLS = re.compile(r"(?!\n  |(?<=[.:?!])\n)[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Show as text what a terminal would obey, such as an escape code in a file's name."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)


class MessageFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        return prefix + printable(super().formatMessage(record))


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, because a progress bar replaces it while it is shown.
        if getattr(record, "on_console", True):
            with suppress(OSError):  # A closed terminal or pipe must not cost the work.
                print(self.format(record), file=sys.stderr, flush=True)


class _ToHost(logging.Handler):
    """Stands in for propagation, which would hand the host's handlers messages below the level that it chose."""

    def emit(self, record: logging.LogRecord) -> None:
        has_own_level = record.name != log.name and logging.getLogger(record.name).level
        if has_own_level or logging.root.isEnabledFor(record.levelno):
            logging.root.handle(record)


@contextmanager
def handled_by(handler: logging.Handler) -> Iterator[None]:
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


@contextmanager
def messages_on_stderr() -> Iterator[None]:
    if any(isinstance(handler, _StandardError) for handler in log.handlers):
        yield
        return
    handler = _StandardError()
    handler.setFormatter(MessageFormatter())
    with handled_by(handler), log_levels({log.name: log.level or logging.INFO}):
        yield


@contextmanager
def messages_to_host() -> Iterator[None]:
    """Leave messages to the host's logging, or print them if it has none. A run's log.txt gets them either way."""
    with ExitStack() as stack:
        if not log.hasHandlers():
            stack.enter_context(messages_on_stderr())
        elif not (log.level or log.isEnabledFor(logging.INFO)):
            stack.enter_context(log_levels({log.name: logging.INFO}))
            if log.propagate and logging.root.handlers:
                stack.enter_context(handled_by(_ToHost()))
                stack.callback(setattr, log, "propagate", True)
                log.propagate = False
        yield


def tune_command() -> None:
    """Set up a process that is ours."""
    tune_process()
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime would report to its makers.
    # Importing torch makes a million lasting objects; collecting over and over, and at exit, costs a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def exit_code_of(command: Callable[[], object]) -> int:
    """Run `command` in a process that is ours, and explain any failure that is not a fault in the code."""
    tune_command()
    with messages_on_stderr(), _forgiving_streams():
        try:
            command()
        except SystemExit as stop:
            return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
        except KeyboardInterrupt:
            return 128 + signal.SIGINT
        except CalotypeError as error:
            log.error("%s", error)
            return error.exit_code
        except BrokenPipeError:  # The reader of our output, such as `head`, has seen enough.
            return 1
        except OSError as error:
            log.error("%s", f"{error.filename}: {error.strerror}." if error.filename else error)
            return 1
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            log.error("Out of memory. Try a smaller input or, on a GPU, --device cpu.")
            return 1
    return 0


@contextmanager
def _forgiving_streams() -> Iterator[None]:
    """Output that a code page lacks is escaped, and what a lost reader never took does not change the exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    finally:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
