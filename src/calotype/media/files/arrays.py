"""Numeric arrays in NumPy, HDF5 and OpenEXR files, checked before they are allocated."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calotype.errors import CalotypeError
from calotype.media.files.finding import open_file
from calotype.media.files.limits import MAX_PIXELS, check_pixels

Choice = Callable[[list[str]], list[str]]
"""Takes the names of a file's arrays, and returns those to read."""

_MOST_BYTES = 8 * MAX_PIXELS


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


def read_npz_arrays(path: Path, choose: Choice) -> dict[str, NDArray[Any]]:
    with open_file(path) as file:
        try:
            with np.lib.npyio.NpzFile(file) as archive:
                assert archive.zip
                if sum(entry.file_size for entry in archive.zip.infolist()) > _MOST_BYTES:
                    raise CalotypeError(f"{path} unpacks to over {_MOST_BYTES:,} bytes. Save one frame in a file.")
                arrays = {name: np.asarray(archive[name]) for name in choose(archive.files)}
        except CalotypeError:
            raise
        except Exception as error:  # The archive's and the header's parsers raise many kinds.
            raise CalotypeError(
                f"{path} is damaged, cut off or not an archive of numbers. Save it again with numpy.savez."
            ) from error
    for name, array in arrays.items():
        _check_array(array, f"{path}: {name!r}")
    return arrays


def read_exr_channels(path: Path, choose: Choice) -> dict[str, NDArray[Any]]:
    """Channels of any part, as the whole picture: where a renderer stored only a region, the rest is 0."""
    import OpenEXR

    damaged = CalotypeError(f"{path} is damaged, cut off or not OpenEXR. Export or copy it again.")
    with open_file(path) as file:
        try:
            described = OpenEXR.File(file, header_only=True)
            for part in described.parts:
                _check_exr_header(part.header, path)
            file.seek(0)
            content = OpenEXR.File(file, separate_channels=True)
            if len(content.parts) < len(described.parts):  # The library leaves out a part that it cannot decode.
                raise damaged
            parts = {name: part for part in content.parts for name in part.channels}
            return {name: _exr_picture(parts[name], name) for name in choose(list(parts))}
        except (RuntimeError, ValueError) as error:
            raise damaged from error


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


def _check_exr_header(header: dict[str, Any], path: Path) -> None:
    for first, last in (header["dataWindow"], header["displayWindow"]):
        width, height = (last.astype(int) - first + 1).tolist()
        check_pixels(width, height, path, MAX_PIXELS // max(len(header["channels"]), 1))
    if header["type"].name.startswith("deep"):
        raise CalotypeError(f"{path} is a deep image, with many values a pixel. Export a flat one.")


def _exr_picture(part: Any, name: str) -> NDArray[Any]:
    stored = part.channels[name].pixels
    first, last = part.header["displayWindow"]
    width, height = last - first + 1
    left, top = part.header["dataWindow"][0].astype(int) - first
    picture = np.zeros((height, width), stored.dtype)
    shown = stored[max(-top, 0) : max(height - top, 0), max(-left, 0) : max(width - left, 0)]
    picture[max(top, 0) :, max(left, 0) :][: shown.shape[0], : shown.shape[1]] = shown
    return picture


def _check_array(array: Any, source: str) -> None:
    if array.dtype.kind not in "uif" or not 0 < math.prod(array.shape) <= MAX_PIXELS:
        raise CalotypeError(
            f"{source} claims {array.dtype} values of shape {array.shape}. "
            f"Give plain numbers, within the limit of {MAX_PIXELS:,}."
        )
