"""Numeric arrays in NumPy and HDF5 files, checked before they are allocated."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calotype.errors import CalotypeError
from calotype.media.files.finding import open_file
from calotype.media.files.limits import MAX_PIXELS


def read_array(path: Path) -> NDArray[Any]:
    with open_file(path):
        try:
            # Mapping refuses pickled objects, and a shape larger than the file.
            mapped = np.lib.format.open_memmap(path, mode="r")
        except Exception as error:  # The header's parser raises many kinds.
            raise CalotypeError(
                f"{path} is damaged, cut off or not an array of numbers. Save it again with numpy.save."
            ) from error
    _check_array(mapped, str(path))
    return np.array(mapped)


def read_hdf5_arrays(path: Path, names: Sequence[str]) -> list[NDArray[Any]]:
    """Top-level data sets whose values lie in the file itself."""
    import h5py

    def read(content: Any, name: str) -> NDArray[Any]:
        link = content.get(name, getlink=True)
        if link is None:
            raise CalotypeError(f"{path} has no {name!r}, only {list(content)[:8]}. It needs {list(names)}.")
        array = content[name] if isinstance(link, h5py.HardLink) else None
        if not isinstance(array, h5py.Dataset) or array.external or array.is_virtual:
            raise CalotypeError(f"{path}: {name!r} is a link or a group. Store the values in the file itself.")
        _check_array(array, f"{path}: {name!r}")
        return np.asarray(array[()])

    with open_file(path):
        try:
            with h5py.File(path, "r", locking=False) as content:
                return [read(content, name) for name in names]
        except (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError) as error:
            raise CalotypeError(f"{path} is damaged, cut off or not HDF5. Download or copy it again.") from error


def _check_array(array: Any, source: str) -> None:
    if array.dtype.kind not in "uif" or not 0 < math.prod(array.shape) <= MAX_PIXELS:
        raise CalotypeError(
            f"{source} claims {array.dtype} values of shape {array.shape}. "
            f"Give plain numbers, within the limit of {MAX_PIXELS:,}."
        )
