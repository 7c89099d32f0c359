"""What a Python caller shares with the processes that it starts: objects that no file holds, and its callbacks.

The callbacks stay in the caller's process, where their effects are wanted. The main rank calls them through a
connection that only this job's key opens.
"""

import io
import json
import os
import pickle
import re
import secrets
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Listener
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import cloudpickle

from calotype.engine.contract.callback import Callback, Outcome
from calotype.engine.contract.registry import RecipeType, find_recipe, source_of
from calotype.engine.contract.samples import Data
from calotype.engine.runtime.host import environment
from calotype.engine.training.callbacks import Callbacks
from calotype.errors import UsageError

_VARIABLE = "CALOTYPE_CALLER"
_MOST_RANKS = 128


class _Parcel(NamedTuple):
    import_paths: list[str]
    recipe_is_importable: bool
    pickled: bytes
    has_callbacks: bool


@contextmanager
def sharing(recipe: RecipeType, data: Data | None, callbacks: Sequence[Callback]) -> Iterator[None]:
    """Answer the processes that are started inside this block. A callback's exception is raised at its end."""
    importable = _is_importable(recipe)
    if importable and not (data or callbacks):
        yield
        return
    parcel = _Parcel(sys.path, importable, _pickled((None if importable else recipe, data)), bool(callbacks))
    key, called = secrets.token_hex(16), Callbacks(callbacks)
    listener = Listener(backlog=_MOST_RANKS, authkey=key.encode())
    server = threading.Thread(target=_serve, args=(listener, parcel, called), daemon=True)
    server.start()
    with environment({_VARIABLE: json.dumps([listener.address, key])}):
        try:
            yield
        finally:
            with suppress(OSError), _connect("close"):
                server.join()
    called.raise_failure()


def receive(spec: str) -> tuple[RecipeType, Data | None, list[Callback]]:
    """In a started process: the recipe, the caller's data if it gave any, and stand-ins for its callbacks."""
    if _VARIABLE not in os.environ:
        return find_recipe(spec), None, []
    with _connect("objects") as connection:
        parcel: _Parcel = connection.recv()
    sys.path += [path for path in parcel.import_paths if path not in sys.path]
    # First, since the data's classes may lie in the recipe's file, which is imported under a name of our own.
    imported = find_recipe(spec) if parcel.recipe_is_importable else None
    copied, data = _unpickled(parcel.pickled)
    return imported or copied, data, [_Relay()] if parcel.has_callbacks else []


def _is_importable(recipe: RecipeType) -> bool:
    """Not so a notebook's or a function's class, nor that of a script which importing would run again."""
    source = source_of(recipe)
    if not (source and source.is_file()) or recipe.__qualname__ != recipe.__name__:
        return False
    before_guard = rf"^class {recipe.__name__}\b.*^if __name__ =="
    text = source.read_text("utf-8", "replace")
    return recipe.__module__ != "__main__" or bool(re.search(before_guard, text, re.MULTILINE | re.DOTALL))


def _serve(listener: Listener, parcel: _Parcel, callbacks: Callbacks) -> None:
    """One connection at a time: every rank has its objects before the main one makes its first call."""
    with listener:
        while True:
            with suppress(EOFError, ConnectionError, AuthenticationError), listener.accept() as connection:
                wanted = connection.recv()
                if wanted == "close":
                    return
                if wanted == "objects":
                    connection.send(parcel)
                while wanted == "callbacks":
                    callbacks.call(*connection.recv())
                    connection.send(callbacks.stop_requested)


def _connect(wanted: str) -> Any:
    address, key = json.loads(os.environ[_VARIABLE])
    connection = Client(address, authkey=key.encode())
    connection.send(wanted)
    return connection


class _Relay(Callback):
    def on_start(self, run: Path, settings: dict[str, Any], step: int) -> bool:
        return self._call("on_start", run, settings, step)

    def on_step(self, step: int, metrics: dict[str, float]) -> bool:
        return self._call("on_step", step, metrics)

    def on_validation(self, step: int, metrics: dict[str, float]) -> bool:
        return self._call("on_validation", step, metrics)

    def on_picture(self, step: int, name: str, path: Path) -> bool:
        return self._call("on_picture", step, name, path)

    def on_end(self, step: int, outcome: Outcome) -> None:
        self._call("on_end", step, outcome)

    def _call(self, *message: object) -> bool:
        self._connection.send(message)
        return bool(self._connection.recv())

    @cached_property
    def _connection(self) -> Any:
        return _connect("callbacks")


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Notes what the caller's script or notebook defines."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.defined_in_main: dict[str, object] = {}

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, type | FunctionType) and value.__module__ == "__main__":
            self.defined_in_main[value.__qualname__] = value
        return super().reducer_override(value)


def _pickled(objects: object) -> bytes:
    file = io.BytesIO()
    pickler = _Pickler(file)
    try:
        pickler.dump(objects)
        pickler.dump(dict(pickler.defined_in_main))
    except (pickle.PicklingError, TypeError) as error:
        raise UsageError(
            f"The recipe or its data cannot be copied to other processes: {error}. "
            "Make the data in the recipe's `training_data`, or use one process."
        ) from error
    return file.getvalue()


def _unpickled(content: bytes) -> Any:
    unpickler = pickle.Unpickler(io.BytesIO(content))
    objects = unpickler.load()
    # Loader processes send their batches by plain pickle, which looks an item's class up by its name.
    vars(sys.modules["__main__"]).update(unpickler.load())
    return objects
