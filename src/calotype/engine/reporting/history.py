"""The run's append-only records: metrics.jsonl, TensorBoard's events and log.txt."""

import json
import logging
import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from calotype.atomic import write_bytes, write_error
from calotype.engine.contract.scorer import finite
from calotype.engine.reporting.tensorboard_events import EVENT_FILES, EventWriter, new_file_name
from calotype.engine.runtime.console import MessageFormatter
from calotype.engine.storage.run_folder import RunFolder

_SECONDS_PER_FLUSH = 2.0


class History:
    """Continues the records from a checkpoint, so that they show every step once."""

    def __init__(self, folder: RunFolder, step: int, sizes: dict[str, int]) -> None:
        self.folder = folder
        folder.tensorboard.mkdir(exist_ok=True)
        for path in self._files():
            size = sizes.get(self._key(path), 0)
            if not size:
                path.unlink()
            elif path.stat().st_size > size:
                os.truncate(path, size)
        _drop_log_lines_after(folder.log, step)
        _drop_cut_line(folder.metrics)
        events = folder.tensorboard / new_file_name()
        self._line: dict[str, Any] = {}
        self._flushed = time.monotonic()
        self._open = ExitStack()
        self._metrics = self._open.enter_context(folder.metrics.open("ab"))
        self._events = self._open.enter_context(events.open("ab"))
        self._tensorboard = EventWriter(self._events, step + 1)

    def record(self, step: int, entry: dict[str, Any], scalars: dict[str, float]) -> None:
        """Add to a step's one line, which is written once the step is over."""
        self._line |= {"step": step} | entry
        with self._writing():
            self._tensorboard.add_scalars(step, scalars)

    def end_step(self) -> None:
        with self._writing():
            self._metrics.write(json.dumps(finite(self._line)).encode() + b"\n" if self._line else b"")
        self._line = {}
        if time.monotonic() - self._flushed > _SECONDS_PER_FLUSH:
            self.flush()

    def record_picture(self, step: int, name: str, png: bytes, height: int, width: int) -> None:
        with self._writing():
            self._tensorboard.add_image(step, f"previews/{name}", png, height, width)

    def flush(self) -> None:
        with self._writing():
            self._metrics.flush()
            self._events.flush()
        self._flushed = time.monotonic()

    def sizes(self) -> dict[str, int]:
        """Make all that was recorded durable, and return each file's length."""
        self.flush()
        with self._writing():
            os.fsync(self._metrics.fileno())
            os.fsync(self._events.fileno())
        return {self._key(path): path.stat().st_size for path in self._files()}

    def close(self) -> None:
        with suppress(OSError):  # Anything unwritten came after the last checkpoint, and will be redone.
            self._open.close()

    def _files(self) -> list[Path]:
        return [path for path in (self.folder.metrics, *self.folder.tensorboard.glob(EVENT_FILES)) if path.exists()]

    def _key(self, path: Path) -> str:
        return path.relative_to(self.folder.path).as_posix()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise write_error(self.folder.metrics, error) from error


class RunLog(logging.Handler):
    """Keeps messages until the run folder exists, then appends them to its log.txt."""

    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(MessageFormatter())
        self.path: Path | None = None
        self._unwritten: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self._unwritten.append(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {self.format(record)}\n")
        if self.path:
            # A full disk is reported where it matters, by the next checkpoint.
            with suppress(OSError), self.path.open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.writelines(self._unwritten)
            self._unwritten.clear()


def _drop_cut_line(path: Path) -> None:
    """A copy of a live run may end in mid-line."""
    if path.exists():
        with path.open("rb") as file:
            whole = sum(len(line) for line in file if line.endswith(b"\n"))
        os.truncate(path, whole)


def _drop_log_lines_after(path: Path, step: int) -> None:
    """Remove the progress lines of steps that will be taken again. Warnings and errors stay."""
    lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    steps = (re.match(rb"\S+ \S+ step (\d+)", line) for line in lines)
    kept = [line for line, match in zip(lines, steps, strict=True) if not match or int(match[1]) <= step]
    if kept != lines:
        write_bytes(path, b"".join(kept))
