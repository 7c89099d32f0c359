"""Other projects' PyTorch and safetensors checkpoints, read without running any code."""

import argparse
import logging
import pickle
import pickletools
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from torch import Tensor

from calotype.errors import CalotypeError
from calotype.media.files.finding import open_file, utf8_path
from calotype.media.files.limits import CHECKPOINT_ALLOWANCE_BYTES, MAX_CHECKPOINT_EXPANSION, MEGABYTE
from calotype.media.weights.legacy_torch import as_archive

log = logging.getLogger(__name__)

_AVERAGED_KEYS = ("params_ema", "params-ema", "state_dict_ema", "ema_state_dict", "model_ema", "ema")
_PLAIN_KEYS = ("params", "state_dict", "model_state_dict", "model", "net", "module")
_NUMPY_SCALAR: Any = np.float64(0).__reduce__()[0]
# Training scripts save their arguments and NumPy scores beside the weights.
_HARMLESS: list[Any] = [
    argparse.Namespace,
    np.dtype,
    _NUMPY_SCALAR,
    (_NUMPY_SCALAR, "numpy.core.multiarray.scalar"),
]
_HARMLESS += [type(np.dtype(code)) for code in "?ilqfd"]


def read_torch_file(path: Path) -> Any:
    """What `torch.save` or safetensors stored, on the CPU."""
    with open_file(path) as file:
        start = file.read(64)
    try:
        if start[8:9] == b"{" and start[4:8] == bytes(4):
            from safetensors.torch import load_file

            with utf8_path(path) as name:
                return load_file(name)
        if start.startswith((b"PK", b"\x80")):
            return _unpickle(path, zipped=start.startswith(b"PK"))
    except CalotypeError:
        raise
    except Exception as error:  # A damaged pickle can raise anything at all.
        raise _refusal(path, error) from error
    if start.startswith(b"version https://git-lfs"):
        raise CalotypeError(f"{path} is a Git LFS pointer, not the weights. Run `git lfs pull`.")
    cause = "is not a PyTorch or safetensors file" if start else "is empty"
    raise CalotypeError(f"{path} {cause}. Check the path, or download it again.")


def read_tensors(path: Path) -> dict[str, Tensor]:
    return unwrap_tensors(read_torch_file(path), path)


def unwrap_tensors(content: Any, source: str | Path) -> dict[str, Tensor]:
    """The weights in a checkpoint, averaged ones first, without the prefixes that wrappers add to names."""
    seen = set()
    while isinstance(content, Mapping) and id(content) not in seen:
        seen.add(id(content))
        keys = [key for key in _AVERAGED_KEYS + _PLAIN_KEYS if isinstance(content.get(key), Mapping) and content[key]]
        if keys:
            if keys[0] in _AVERAGED_KEYS:
                log.info("Using the averaged (EMA) weights, %r, of %s.", keys[0], source)
            content = content[keys[0]]
    if not isinstance(content, Mapping) or not content:
        raise CalotypeError(f"{source} holds no named weights. Save the network's state_dict().")
    others = [key for key, value in content.items() if not (isinstance(key, str) and isinstance(value, Tensor))]
    if others:
        raise CalotypeError(
            f"{source} is not one network's weights: it holds {repr(others[:8])[1:-1]:.300}. "
            "Save the network's state_dict(), alone or under 'params' or 'state_dict'."
        )
    names = [re.sub(r"(?<![^.])_orig_mod\.", "", name) for name in content]
    while all(name.startswith("module.") for name in names):
        names = [name.removeprefix("module.") for name in names]
    if len(set(names)) < len(names):
        raise CalotypeError(f"{source} holds the same weights with and without a prefix. Save one network.")
    return dict(zip(names, content.values(), strict=True))


def _unpickle(path: Path, *, zipped: bool) -> Any:
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        archive = file if zipped else as_archive(file)
        _check_archive(archive, path)
        archive.seek(0)
        with torch.serialization.safe_globals(_HARMLESS):
            content = torch.load(archive, map_location="cpu", weights_only=True)
    tensors = list(_tensors_in(content))
    _check_claim(sum(tensor.numel() * tensor.element_size() for tensor in tensors), path)
    if any(tensor.is_meta or tensor.layout != torch.strided for tensor in tensors):
        raise CalotypeError(f"{path} holds sparse tensors or tensors without values. Save ordinary weights.")
    return content


def _check_archive(file: IO[bytes], path: Path) -> None:
    with zipfile.ZipFile(file) as archive:
        _check_claim(sum(member.file_size for member in archive.infolist()), path)
        names = [name.rpartition("/")[2] for name in archive.namelist()]
        if "constants.pkl" in names:
            raise CalotypeError(f"{path} is a TorchScript program, which is never run. Save its state_dict().")
        if "data.pkl" not in names:
            raise CalotypeError(f"{path} is a zip archive, not a checkpoint. Unpack it first.")
        for member in archive.infolist():
            with archive.open(member) as stream:
                if member.filename.lower().endswith("data.pkl"):
                    _check_pickle(stream)
                # Reading to the end verifies the checksum, which torch does not.
                while member.CRC and stream.read(MEGABYTE):
                    pass


def _check_pickle(stream: IO[bytes]) -> None:
    # torch allows bytearray(n), which fills n bytes of memory for a few bytes of file.
    for opcode, argument, _ in pickletools.genops(stream):
        if opcode.name == "GLOBAL" and str(argument).endswith(" bytearray"):
            raise pickle.UnpicklingError("GLOBAL bytearray")


def _check_claim(claimed: int, path: Path) -> None:
    size = path.stat().st_size
    if claimed > MAX_CHECKPOINT_EXPANSION * size + CHECKPOINT_ALLOWANCE_BYTES:
        raise CalotypeError(
            f"{path} claims {claimed // MEGABYTE:,} MB of tensors in a file of {size:,} bytes, past the "
            f"limit of {MAX_CHECKPOINT_EXPANSION} times its size. Download it again."
        )


def _tensors_in(content: Any) -> Iterator[Tensor]:
    pending, seen = [content], set()
    while pending:
        item = pending.pop()
        if isinstance(item, Tensor):
            yield item
        elif id(item) not in seen:
            seen.add(id(item))
            if isinstance(item, argparse.Namespace):
                pending.append(vars(item))
            elif isinstance(item, Mapping):
                pending.extend(item.values())
            elif isinstance(item, list | tuple | set):
                pending.extend(item)


def _refusal(path: Path, error: Exception) -> CalotypeError:
    named = re.search(r"GLOBAL (\S+)", str(error))
    if isinstance(error, pickle.UnpicklingError) and named:
        return CalotypeError(
            f"{path} holds Python objects ({named[1]}) that could run code, so it is not loaded. "
            "Where it was made, save the network's state_dict() alone."
        )
    return CalotypeError(f"{path} is damaged, cut off or not a checkpoint. Download or copy it again.")
