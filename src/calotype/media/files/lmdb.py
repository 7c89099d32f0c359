"""LMDB databases, read without locks and without writing anything."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from calotype.errors import CalotypeError
from calotype.media.files.limits import MEGABYTE

_VERIFIED_BYTES = 128 * MEGABYTE  # Walking every page of a larger file would hold up each start.


class Database:
    """Opens on first use, so it can be pickled or forked into a loader's workers."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._environment: Any = None

    def __reduce__(self) -> tuple[type["Database"], tuple[Path]]:
        return Database, (self.path,)

    def get(self, key: str) -> bytes | None:
        with self._transaction() as transaction:
            encoded = key.encode(errors="surrogateescape")
            if not 0 < len(encoded) <= self._environment.max_key_size():
                return None
            value: bytes | None = transaction.get(encoded)
        return value

    def keys(self) -> list[str]:
        with self._transaction() as transaction:
            return [key.decode(errors="surrogateescape") for key in transaction.cursor().iternext(values=False)]

    @contextmanager
    def _transaction(self) -> Iterator[Any]:
        import lmdb

        try:
            if self._environment is None:
                self._environment = _shared_environment(self.path)
            with self._environment.begin() as transaction:
                yield transaction
        except lmdb.Error as error:
            raise CalotypeError(
                f"{self.path} is damaged, or not an LMDB database ({error}). Copy or build it again."
            ) from error


# py-lmdb refuses to open a file twice in one process.
_ENVIRONMENTS: WeakValueDictionary[tuple[Path, int, int], Any] = WeakValueDictionary()
_OPENING = threading.Lock()
# Nor does it let a forked process open again what it inherited, so that must outlive its first owners.
_INHERITED: list[Any] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _INHERITED.extend(_ENVIRONMENTS.values()))


def _shared_environment(path: Path) -> Any:
    import lmdb

    file = (path / "data.mdb" if path.is_dir() else path).resolve()
    if not file.is_file():
        raise CalotypeError(f"{path} is not an LMDB database. Give the folder that holds data.mdb.")
    status = file.stat()
    identity = (file, status.st_size, status.st_mtime_ns)
    with _OPENING:
        environment = _ENVIRONMENTS.get(identity)
        if environment is None:
            environment = lmdb.open(os.fspath(file), subdir=False, readonly=True, lock=False, readahead=False)
            if fault := _find_fault(environment, file):
                environment.close()
                raise CalotypeError(f"{file} is {fault}. Copy or build it again.")
            _ENVIRONMENTS[identity] = environment
    return environment


def _find_fault(environment: Any, file: Path) -> str | None:
    """LMDB trusts its pages, and one that leads past the end of the mapped file kills the process."""
    from lmdb.verify import VerifyError, verify

    size = file.stat().st_size
    if (environment.info()["last_pgno"] + 1) * environment.stat()["psize"] > size:
        return "cut off"
    try:
        problems = verify(os.fspath(file), subdir=False) if size <= _VERIFIED_BYTES else []  # type: ignore[no-untyped-call]
    except VerifyError as error:
        return f"damaged ({error})"
    # The rest concern free pages, which only a writer uses.
    return next((f"damaged ({problem})" for problem in problems if problem.startswith("main DB")), None)
