"""The run folder: its lock, its checkpoints, and going back to one of them."""

import logging
import re
import secrets
import shutil
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from calotype.atomic import PARTIAL_PREFIX, remove, write_bytes, write_error
from calotype.engine.storage.checkpoints import Checkpoint, checkpoint_path, checkpoint_steps, read_checkpoint
from calotype.engine.storage.model_file import MODEL_FILE, NewerFormat, read_model, refuse_newer
from calotype.errors import CalotypeError, UsageError
from calotype.media.text.yaml_json import read_json

log = logging.getLogger(__name__)

FORMAT_VERSION = 1

# Long enough for the orphans of a killed command to notice and let go.
_LOCK_WAIT_SECONDS = 3


def dated_name(prefix: str) -> str:
    return f"{prefix}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


class RunFolder:
    def __init__(self, path: Path, read: Callable[[Path], Checkpoint] = read_checkpoint) -> None:
        self.path, self._read = path, read
        self.provenance = path / "provenance.json"
        self.config = path / "config.yaml"
        self.log = path / "log.txt"
        self.metrics = path / "metrics.jsonl"
        self.tensorboard = path / "tensorboard"
        self.samples = path / "samples"
        self.checkpoints = path / "checkpoints"
        self.model = path / MODEL_FILE
        self.best = path / "best.safetensors"
        self.report = path / "report.html"
        self.code = path / "code.zip"
        self._lock = FileLock(path / ".lock")

    def lock(self) -> None:
        """Make the folder and keep other commands out of it, until `unlock` or this process's end."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(timeout=_LOCK_WAIT_SECONDS)
        except Timeout:
            raise CalotypeError(
                f"Another command is using the run folder {self.path}. Stop it, or choose another --out."
            ) from None
        except OSError as error:
            raise write_error(self.path, error) from error

    def check_in_place(self) -> None:
        """A save would make the old path anew, without the lock and the rest of the run."""
        if not self.provenance.exists():
            raise CalotypeError(
                f"The run folder {self.path} was moved or deleted, so training stops. "
                "To go on from its last checkpoint, run the command again with --out naming its new place."
            )

    def unlock(self) -> None:
        self._lock.release(force=True)

    def read_provenance(self) -> dict[str, Any] | None:
        """Return None for a folder in which a run can begin without replacing anything."""
        if self.path.exists() and not self.path.is_dir():
            raise UsageError(f"--out {self.path} is a file. A run needs a folder.")
        provenance = read_json(self.provenance) if self.provenance.is_file() else None
        if isinstance(provenance, dict) and {"format_version", "recipe"} <= provenance.keys():
            refuse_newer(self.path, "format", provenance["format_version"], FORMAT_VERSION)
            return provenance
        ours = [path for path in vars(self).values() if isinstance(path, Path) and path != self.path]
        taken = [path.name for path in ours if path.exists()]
        if taken:
            raise CalotypeError(
                f"{self.path} is not a calotype run, and a run would replace its {', '.join(taken)}. "
                "Choose another --out."
            )
        return None

    def checkpoint_to_resume(self, from_step: int | None) -> Checkpoint | None:
        """Return the checkpoint of `from_step`, or else the latest sound one. Nothing is changed."""
        steps = checkpoint_steps(self.checkpoints)
        if from_step is not None:
            if from_step not in steps:
                have = f"It has steps {', '.join(map(str, steps))}." if steps else "It has none."
                raise UsageError(f"{self.path} has no checkpoint of step {from_step}. {have}")
            return self._read(checkpoint_path(self.checkpoints, from_step))
        for step in reversed(steps):
            try:
                return self._read(checkpoint_path(self.checkpoints, step))
            except NewerFormat:
                raise
            except CalotypeError as error:
                log.warning("%s Falling back to the one before.", error)
        if steps or self.model.exists():
            raise CalotypeError(
                f"{self.path} has no sound checkpoint to resume from. "
                f"Start a new run with another --out; --init {self.model} carries the latest weights over."
            )
        return None

    def go_back_to(self, step: int, *, on_request: bool) -> None:
        """Set aside, never delete, what was saved after `step`."""
        for folder in (self.path, self.checkpoints, self.samples):
            for partial in folder.glob(f"{PARTIAL_PREFIX}*"):
                remove(partial)
        later = [checkpoint_path(self.checkpoints, n) for n in checkpoint_steps(self.checkpoints) if n > step]
        previews = []
        for at, paths in self.previews().items():
            if at > step:
                previews += paths
        if later or on_request:
            aside = self.path / "set-aside" / dated_name(f"after-step-{step}")
            best = [self.best] if self.best_validation().get("step", 0) > step else []
            aside.mkdir(parents=True)
            for path in (self.config, self.log, self.metrics, self.model):
                with suppress(FileNotFoundError):
                    shutil.copy(path, aside)
            with suppress(FileNotFoundError):
                shutil.copytree(self.tensorboard, aside / self.tensorboard.name)
            for path in [*best, *previews, *reversed(later)]:
                target = aside / path.relative_to(self.path)
                target.parent.mkdir(exist_ok=True)
                path.rename(target)
            if best:
                self._choose_best_again()
            log.info("What was saved after step %d is now in %s", step, aside)
        for path in previews:
            remove(path)
        if step:  # A kill may have come between the checkpoint and its copy.
            write_bytes(self.model, (checkpoint_path(self.checkpoints, step) / MODEL_FILE).read_bytes())

    def _choose_best_again(self) -> None:
        merits = {}
        for step in checkpoint_steps(self.checkpoints):
            file = checkpoint_path(self.checkpoints, step) / MODEL_FILE
            validation = _validation_in(file)
            if validation.get("step") == step and validation["merit"] is not None:
                merits[file] = validation["merit"]
        if merits:
            write_bytes(self.best, max(merits, key=merits.__getitem__).read_bytes())

    def previews(self) -> dict[int, list[Path]]:
        by_step: dict[int, list[Path]] = {}
        for path in sorted(self.samples.glob("step-*")):
            if match := re.fullmatch(r"step-(\d+)-.+\.(png|json)", path.name):
                by_step.setdefault(int(match[1]), []).append(path)
        return by_step

    def preview_path(self, step: int, name: str, suffix: str) -> Path:
        return self.samples / f"step-{step:07}-{re.sub(r'[^A-Za-z0-9_-]', '_', name)}{suffix}"

    def best_validation(self) -> dict[str, Any]:
        """The validation that earned `best.safetensors` its place, if there is a sound one."""
        return _validation_in(self.best)


def _validation_in(model: Path) -> dict[str, Any]:
    try:
        return (model.is_file() and read_model(model)[0].validation) or {}
    except CalotypeError:
        return {}
