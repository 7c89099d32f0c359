"""Reads Paddle's checkpoints, which are pickles, without Paddle and without running anything in them."""

import io
import math
import pickle
import pickletools
from pathlib import Path
from typing import Any

import numpy as np

from calotype.errors import CalotypeError
from calotype.media.files.finding import open_file
from calotype.media.files.limits import CHECKPOINT_ALLOWANCE_BYTES, MAX_CHECKPOINT_EXPANSION

_NAME_TABLE = "StructuredToParameterName@@"
_NUMBER_TYPES = ("f2", "f4", "f8", "i4", "i8")


class _Stub:
    """Stands in for a NumPy object, so that NumPy never sees the file's claims unchecked."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        match f"{module}.{name}":
            case "builtins.tuple":
                return lambda pair: (pair[0], pair[1])
            case "collections.OrderedDict":
                return lambda: {}
            case (
                "numpy.ndarray"
                | "numpy.dtype"
                | "numpy.core.multiarray._reconstruct"
                | "numpy._core.multiarray._reconstruct"
            ):
                return lambda *arguments: _Stub(*arguments)
        raise _ForeignObjectError(f"{module}.{name}")


class _ForeignObjectError(Exception):
    pass


def read_pdparams(path: Path) -> tuple[dict[str, dict[str, np.ndarray]], int]:
    """Return the tensors of each section, and the step. A bare file's one section is named ""."""
    with open_file(path) as file:
        data = file.read()
    try:
        _check_opcodes(data)
        content = _Unpickler(io.BytesIO(data)).load()
        sections = {name: value for name, value in content.items() if isinstance(value, dict)}
        sections.pop(_NAME_TABLE, None)
        sections = sections or {"": content}
        if sum(map(len, sections.values())) > len(data):  # One section under many names.
            raise ValueError
        found = {name: _tensors(section) for name, section in sections.items()}
        step = content.get("epoch", 0)
        if not (any(found.values()) and type(step) is int and 0 <= step < 2**63):
            raise ValueError
    except _ForeignObjectError as error:
        raise CalotypeError(
            f"{path} holds Python objects ({str(error)!r:.80}) that could run code, so it is not loaded. "
            "Give a .pdparams file that FsFont's training wrote."
        ) from None
    except Exception as error:  # A damaged pickle can raise anything at all.
        raise CalotypeError(
            f"{path} is damaged, cut off or not a Paddle checkpoint. Download or copy it again."
        ) from error
    claimed = sum(tensor.nbytes for tensors in found.values() for tensor in tensors.values())
    if claimed > MAX_CHECKPOINT_EXPANSION * len(data) + CHECKPOINT_ALLOWANCE_BYTES:
        raise CalotypeError(
            f"{path} claims {claimed:,} bytes of tensors, past the limit of {MAX_CHECKPOINT_EXPANSION} times "
            "its size. Get it again from a source that you trust."
        )
    return found, step


def _check_opcodes(data: bytes) -> None:
    """The unpickler sets memory aside for whatever length or memo slot a file claims. This pass does not."""
    for opcode, argument, _ in pickletools.genops(data):
        if opcode.name in ("PUT", "LONG_BINPUT", "FRAME") and int(argument or 0) > len(data):
            raise ValueError


def _tensors(section: dict[Any, Any]) -> dict[str, np.ndarray]:
    tensors = {}
    for name, value in section.items():
        if isinstance(value, tuple):
            _, value = value
        if isinstance(value, _Stub) and isinstance(name, str):
            tensors[name] = _array(*value.state)
    return tensors


def _array(_: int, shape: tuple[int, ...], dtype: _Stub, fortran: bool, data: bytes) -> np.ndarray:
    kind, byte_order = dtype.arguments[0], dtype.state[1]
    if kind not in _NUMBER_TYPES or byte_order not in ("<", ">") or type(data) is not bytes:
        raise ValueError
    flat = np.frombuffer(data, byte_order + kind)
    if len(shape) > 8 or not all(type(side) is int for side in shape) or math.prod(shape) != flat.size:
        raise ValueError
    return flat.reshape(shape, order="F" if fortran else "C")
