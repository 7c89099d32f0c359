"""One press of a button: uploads under their own names, the recipe's `predict`, and what it had to say."""

import logging
import os
import re
import shutil
import tempfile
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

from torch.nn.modules.module import register_module_forward_pre_hook

from calotype.engine.contract.commands import Commands
from calotype.engine.contract.model import Model
from calotype.engine.runtime.console import handled_by
from calotype.errors import CalotypeError, UsageError, is_out_of_memory
from calotype.media.files.limits import MEGABYTE

log = logging.getLogger(__name__)

FOLDER_BYTES = 2048 * MEGABYTE

Upload = dict[str, Any]
"""A file as the browser describes it: its stored `path` and its `orig_name`."""


class JobRunner:
    """The model, and the temporary folder that holds every upload and result. It runs one job at a time."""

    def __init__(self, model: Model[Any], folder: Path) -> None:
        self.model, self.folder = model, folder
        self._busy, self._closed = threading.Lock(), False

    def holds(self, path: str) -> bool:
        """Judged by the name alone, since looking up a network path is already a connection."""
        return Path(os.path.normpath(path)).is_relative_to(self.folder)

    @contextmanager
    def job(self) -> Iterator["Job"]:
        """A failure ends the block and becomes the job's `error`."""
        with self._busy:
            if self._closed:
                _interrupt()
            self.make_room()
            job = Job(self.model, Path(tempfile.mkdtemp(prefix="job-", dir=self.folder)))
            with handled_by(_Listener(job)):
                try:
                    yield job
                except Exception as error:
                    job.error = job.as_user_knows_it(_explain(error))

    def make_room(self) -> None:
        """Delete the oldest uploads and results, once the folder is past its limit."""
        entries = []
        for entry in self.folder.iterdir():
            with suppress(FileNotFoundError):  # Another request may be moving or deleting it.
                if entry.is_dir():
                    size = sum(path.stat().st_size for path in entry.rglob("*"))
                    entries.append((entry.stat().st_mtime_ns, size, entry))
        room = FOLDER_BYTES
        for _, size, entry in sorted(entries, reverse=True):
            if room < 0:
                shutil.rmtree(entry, ignore_errors=True)
            room -= size

    def close(self) -> None:
        """Stop a running job at its network's next layer, and wait until it has let go of the folder."""
        self._closed = True
        with register_module_forward_pre_hook(_interrupt), self._busy:
            pass


class Job:
    def __init__(self, model: Model[Any], folder: Path) -> None:
        self._model, self._folder = model, folder
        self.notes: list[str] = []
        self.error = ""

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._folder))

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
            flag = name if name.startswith("-") else f"--{name.replace('_', '-')}"
            for value in given if isinstance(given, list) else [given]:
                if value is not None and value is not False:
                    words.append(flag if value is True else f"{flag}={value}")
        if inputs:  # After "--", no text that was typed can pass for a flag.
            words += ["--", *map(str, inputs)]
        parser = _Parser()
        commands.add_predict_arguments(parser)
        arguments = parser.parse_args(words, Namespace(out=out, overwrite=False))
        commands.predict(self._model, arguments)

    def as_user_knows_it(self, message: str) -> str:
        """Leave only the names of this job's files."""
        folder = re.escape(f"{self._folder}{os.sep}") + r"\w+"
        message = re.sub(folder + re.escape(os.sep), "", message)
        return re.sub(folder, "the upload", message)


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message.removeprefix("argument "))


class _Listener(logging.Handler):
    def __init__(self, job: Job) -> None:
        super().__init__(logging.INFO)
        self._job = job

    def emit(self, record: logging.LogRecord) -> None:
        note = self._job.as_user_knows_it(record.getMessage())
        if record.name != __name__ and not note.startswith("Wrote ") and note not in self._job.notes:
            self._job.notes.append(note)


def _is_plain_name(name: str) -> bool:
    forbidden = r'[\0-\x1f/\\:*?"<>|]' if os.name == "nt" else r"[\0/]"
    return bool(name.strip(". ")) and not re.search(forbidden, name) and len(name.encode(errors="replace")) <= 200


def _interrupt(*_: object) -> NoReturn:
    raise CalotypeError("The server is stopping.")


def _explain(error: Exception) -> str:
    if isinstance(error, CalotypeError):
        return str(error)
    if is_out_of_memory(error):
        return "Out of memory. Try a smaller input or, on a GPU, serve with --device cpu."
    if isinstance(error, OSError) and error.strerror:
        return f"Cannot use the temporary folder: {error.strerror}. Make room, or set TMPDIR and serve again."
    log.error("The page met a fault in the code.", exc_info=error)
    return "That failed for a reason that calotype did not foresee. The terminal shows the details."
