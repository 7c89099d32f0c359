"""One press of a button: uploads under their own names, the recipe's `predict`, and what it had to say."""

import logging
import os
import re
import shutil
import tempfile
import threading
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from torch.nn.modules.module import register_module_forward_pre_hook

from calotype.engine.contract.commands import Commands
from calotype.engine.contract.model import Model
from calotype.engine.runtime.console import handled_by
from calotype.errors import CalotypeError, UsageError, is_out_of_memory
from calotype.media.files.progress import Stage
from calotype.web.wording import for_the_page

log = logging.getLogger(__name__)

_WAITING, _CANCELLED = Stage("Waiting for another job"), "Cancelled."

Upload = dict[str, Any]
"""A file as the browser describes it: its stored `path` and its `orig_name`."""


class _Cancelled(Exception):
    """No `CalotypeError`, which would only fail one file of several."""


class Job:
    def __init__(self, load_model: Callable[[], Model[Any]], labels: Mapping[str, str]) -> None:
        """`labels` names the field that stands for each flag."""
        self._load_model, self._labels = load_model, labels
        self.folder = Path()
        self.began = time.monotonic()
        self.stage = _WAITING
        self.views: list[str] = []
        self.notes: list[str] = []
        self.errors: list[str] = []
        self.finished, self.is_cancelled = threading.Event(), False

    def run(self, work: Callable[[], list[str]], make_folder: Callable[[], Path]) -> None:
        """A cancelled job stops at its network's next layer, or at its next word of progress."""
        try:
            self.stage = Stage("Working")
            self._check_wanted()
            self.folder = make_folder()
            with handled_by(_Listener(self)), register_module_forward_pre_hook(self._check_wanted):
                self.views = work()
        except _Cancelled:
            self.notes = [_CANCELLED]
        except Exception as error:
            self.errors.append(self._worded(_explain(error)))
        finally:
            self.finished.set()

    @property
    def is_wanted(self) -> bool:
        """Whether it is waiting or running, and has not been cancelled."""
        return not (self.finished.is_set() or self.is_cancelled)

    def cancel(self) -> None:
        self.is_cancelled = True
        if self.stage is _WAITING and not self.finished.is_set():
            self.notes = [_CANCELLED]
            self.finished.set()

    def reach(self, stage: Stage) -> None:
        self._check_wanted()
        self.stage = stage

    def note(self, message: str) -> None:
        if (note := self._worded(message)) not in self.notes:
            self.notes.append(note)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """A failure that the user can mend is shown, and ends only this block."""
        try:
            yield
        except CalotypeError as error:
            self.errors.append(self._worded(str(error)))

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def file(self, upload: Upload | None, wanted: str) -> Path:
        """The upload, byte for byte, under the name that the user gave it."""
        return self.files([upload] if upload else [], wanted)[0]

    def files(self, uploads: Sequence[Upload] | None, wanted: str) -> list[Path]:
        """`file` for several, which come side by side in a folder of their own."""
        if not uploads:
            raise UsageError(f"Add {wanted} first.")
        folder, paths = self.new_folder(), []
        for upload in uploads:
            stored = Path(upload["path"])
            # Gradio drops characters such as ! and $ from the stored name, and a glyph is named after its own.
            name = upload.get("orig_name") or ""
            path = folder / (name if _is_plain_name(name) else stored.name)
            if not stored.is_file():
                raise CalotypeError(f"{path} was deleted to make room for newer files. Add it again.")
            if path.exists():
                raise UsageError(f"Two files are named {path}. Remove one of them.")
            paths.append(shutil.copyfile(stored, path))
        return paths

    def predict(self, commands: Commands, out: Path, /, *inputs: object, **flags: object) -> None:
        """Do what `calotype predict` does with these arguments. A list repeats its flag."""
        words = []
        for name, given in flags.items():
            for value in given if isinstance(given, list) else [given]:
                if value is not None and value is not False:
                    words.append(flag_for(name) if value is True else f"{flag_for(name)}={value}")
        if inputs:  # After "--", no text that was typed can pass for a flag.
            words += ["--", *map(str, inputs)]
        parser = _Parser()
        commands.add_predict_arguments(parser)
        arguments = parser.parse_args(words, Namespace(out=out, overwrite=False))
        commands.predict(self._load_model(), arguments)

    def _worded(self, message: str) -> str:
        return for_the_page(message, self.folder, self._labels)

    def _check_wanted(self, *_: object) -> None:
        if self.is_cancelled:
            raise _Cancelled


def flag_for(name: str) -> str:
    return name if name.startswith("-") else f"--{name.replace('_', '-')}"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message.removeprefix("argument "))


class _Listener(logging.Handler):
    def __init__(self, job: Job) -> None:
        super().__init__(logging.INFO)
        self._job = job

    def emit(self, record: logging.LogRecord) -> None:
        if stage := getattr(record, "stage", None):
            self._job.reach(stage)
        elif record.name != __name__ and not record.getMessage().startswith("Wrote "):
            self._job.note(record.getMessage())


def _is_plain_name(name: str) -> bool:
    forbidden = r'[\0-\x1f/\\:*?"<>|]' if os.name == "nt" else r"[\0/]"
    return bool(name.strip(". ")) and not re.search(forbidden, name) and len(name.encode(errors="replace")) <= 200


def _explain(error: Exception) -> str:
    if isinstance(error, CalotypeError):
        return str(error)
    if is_out_of_memory(error):
        return "Out of memory. Try a smaller input, or close other programs."
    if isinstance(error, OSError) and error.strerror:
        return f"Cannot use the temporary folder: {error.strerror}. Make room, or set TMPDIR and serve again."
    log.error("The page met a fault in the code.", exc_info=error)
    return "That failed for a reason that calotype did not foresee. The terminal shows the details."
