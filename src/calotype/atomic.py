"""Writes that either happen whole or leave nothing behind."""

import errno
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from calotype.errors import CalotypeError

PARTIAL_PREFIX = ".partial-"

_READERS_BLOCK = os.name == "nt"
_PAUSES = (0.05, 0.2, 0.75, 2.0)


class InUse(CalotypeError):
    """Windows does not replace a file that another program has open."""


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a hidden path with `target`'s suffix; the file or folder made there then becomes `target`."""
    # Beside the target, because a rename across filesystems is not atomic.
    partial = target.parent / f"{PARTIAL_PREFIX}{secrets.token_hex(4)}{target.suffix}"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        for path in [*partial.rglob("*"), partial]:
            _sync(path)
        _replace(partial, target)
        _sync(target.parent)
    except OSError as error:
        raise write_error(target, error) from error
    finally:
        remove(partial)


def write_bytes(target: Path, content: bytes) -> None:
    with atomic_path(target) as partial:
        partial.write_bytes(content)


def write_text(target: Path, text: str) -> None:
    write_bytes(target, text.encode(errors="backslashreplace"))


def write_error(target: Path, error: OSError) -> CalotypeError:
    return CalotypeError(
        f"Cannot write {target}: {error.strerror or error}. "
        "Check that the disk has room and that the folder is writable, then run the command again."
    )


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    elif path.exists():
        path.unlink()


def _replace(partial: Path, target: Path) -> None:
    for pause in (*_PAUSES, None):
        try:
            partial.replace(target)
            return
        except PermissionError as error:
            if not _READERS_BLOCK:
                raise
            if pause is None:
                raise InUse(f"Cannot replace {target}. Close the program that has it open.") from error
            time.sleep(pause)


def _sync(path: Path) -> None:
    if os.name == "nt" and path.is_dir():  # Windows cannot open a folder.
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some network filesystems cannot sync a folder.
            raise
    finally:
        os.close(descriptor)
