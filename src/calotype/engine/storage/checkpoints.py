"""Checkpoints: folders of safetensors files, and a manifest with their checksums."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from pydantic import BaseModel, ValidationError
from torch import Tensor

from calotype.atomic import PARTIAL_PREFIX, atomic_path, remove
from calotype.engine.storage.model_file import MODEL_FILE, Header, plain_tensors, refuse_newer
from calotype.errors import CalotypeError
from calotype.nn.weights import with_plain_names

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
_WEIGHTS, _OPTIMIZERS = "weights.safetensors", "optimizers.safetensors"


class Progress(BaseModel):
    """All that the loop remembers between steps, besides tensors."""

    step: int = 0
    skipped_updates: dict[str, int] = {}
    """By group, how many updates in a row were not finite."""
    validation_owed: bool = False
    """Whether this step was saved because its validation or preview failed."""
    merits: list[float] = []
    start_validation: dict[str, Any] | None = None
    """That of the model that a fine-tune began from."""
    permanent: bool = False
    """Whether thinning must spare this checkpoint."""
    conditions: dict[str, Any] = {}
    """What else decides a step's exact bits: device, precision, threads, processes and sample count."""
    data_files: str | None = None
    """A summary of the names and sizes in the data folder."""
    log_sizes: dict[str, int] = {}
    """How long each append-only file was, so that a resume can cut off what came after."""


@dataclass
class Checkpoint:
    header: Header
    progress: Progress
    weights: dict[str, Tensor]
    """Of every network but the frozen ones that a new start rebuilds, and not averaged."""
    groups: dict[str, Any]
    """Each group's optimiser, moving averages, loss scale and count of updates."""


def checkpoint_path(folder: Path, step: int) -> Path:
    return folder / f"step-{step}"


def checkpoint_steps(folder: Path) -> list[int]:
    matches = (re.fullmatch(r"step-([1-9][0-9]*)", path.name) for path in folder.glob("step-*"))
    return sorted(int(match[1]) for match in matches if match)


def write_checkpoint(folder: Path, checkpoint: Checkpoint, model_file: bytes) -> None:
    moments: dict[str, Tensor] = {}
    manifest: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "header": checkpoint.header.model_dump(mode="json"),
        "progress": checkpoint.progress.model_dump(mode="json"),
        "groups": _take_tensors(checkpoint.groups, "", moments),
        "files": {},
    }
    with atomic_path(checkpoint_path(folder, checkpoint.progress.step)) as partial:
        partial.mkdir()
        for name, tensors in {MODEL_FILE: None, _WEIGHTS: checkpoint.weights, _OPTIMIZERS: moments}.items():
            content = model_file if tensors is None else safetensors.torch.save(plain_tensors(tensors))
            (partial / name).write_bytes(content)
            manifest["files"][name] = hashlib.sha256(content).hexdigest()
        (partial / MANIFEST).write_text(json.dumps(manifest | {"sha256": _digest(manifest)}), "utf-8")


def read_checkpoint(path: Path) -> Checkpoint:
    """Return a checkpoint only if every byte of it is as it was written."""
    manifest = _read_manifest(path)
    try:
        contents = {name: (path / name).read_bytes() for name in (MODEL_FILE, _WEIGHTS, _OPTIMIZERS)}
        for name, content in contents.items():
            if hashlib.sha256(content).hexdigest() != manifest["files"][name]:
                raise _damaged(path, f"{name} does not match its checksum")
        return Checkpoint(
            Header.model_validate(manifest["header"]),
            Progress.model_validate(manifest["progress"]),
            with_plain_names(safetensors.torch.load(contents[_WEIGHTS])),
            _put_tensors(manifest["groups"], safetensors.torch.load(contents[_OPTIMIZERS])),
        )
    except OSError as error:
        raise _damaged(path, f"a file cannot be read ({error})") from None
    except (KeyError, ValidationError, safetensors.SafetensorError):
        raise _damaged(path, "its files are not in calotype's format") from None


def peek_at_checkpoint(path: Path) -> Checkpoint:
    """Return what the manifest says, without the tensors, which are slow to read and to check."""
    manifest = _read_manifest(path)
    try:
        header, progress = Header.model_validate(manifest["header"]), Progress.model_validate(manifest["progress"])
        return Checkpoint(header, progress, weights={}, groups={})
    except (KeyError, ValidationError):
        raise _damaged(path, "its files are not in calotype's format") from None


def thin_checkpoints(folder: Path, keep_last: int, keep_every: int) -> None:
    for step in checkpoint_steps(folder)[:-keep_last]:
        path = checkpoint_path(folder, step)
        try:
            if (keep_every and step % keep_every == 0) or _read_manifest(path)["progress"]["permanent"]:
                continue
        except CalotypeError:  # What we cannot read is not ours to delete.
            continue
        # Renamed first, so that a kill cannot leave half a checkpoint under a whole one's name.
        with suppress(PermissionError):  # Windows, while someone reads it. The next checkpoint tries again.
            remove(path.rename(path.with_name(PARTIAL_PREFIX + path.name)))


def _read_manifest(path: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
    except (OSError, ValueError, RecursionError):
        manifest = None
    if not isinstance(manifest, dict):
        raise _damaged(path, f"{MANIFEST} is missing or unreadable")
    refuse_newer(path, "format", manifest.get("format_version"), FORMAT_VERSION)
    if manifest.pop("sha256", None) != _digest(manifest):
        raise _damaged(path, f"{MANIFEST} does not match its checksum")
    return manifest


def _damaged(path: Path, reason: str) -> CalotypeError:
    return CalotypeError(f"The checkpoint {path} is damaged: {reason}.")


def _digest(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def _take_tensors(tree: Any, name: str, tensors: dict[str, Tensor]) -> Any:
    """Move a tree's tensors into `tensors`, leaving their names."""
    if isinstance(tree, Tensor):
        tensors[name] = tree
        return {"$tensor": name}
    if isinstance(tree, dict):
        return {key: _take_tensors(value, f"{name}/{key}".lstrip("/"), tensors) for key, value in tree.items()}
    return tree


def _put_tensors(tree: Any, tensors: dict[str, Tensor]) -> Any:
    if not isinstance(tree, dict):
        return tree
    if "$tensor" in tree:
        return tensors[tree["$tensor"]]
    return {key: _put_tensors(value, tensors) for key, value in tree.items()}
