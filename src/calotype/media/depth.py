"""Depth maps, in metres with 0 for no reading."""

import io
import logging
import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from calotype import atomic
from calotype.errors import CalotypeError, UsageError
from calotype.media.files.arrays import read_array, read_exr_channels, read_hdf5_arrays, read_npz_arrays
from calotype.media.files.typed_paths import typed_path
from calotype.media.images import ImageLike, write_image
from calotype.media.images.decoding import from_pillow, refusing_damage
from calotype.media.images.picture import Pixels, upright
from calotype.media.images.raw import RawImage
from calotype.media.images.reading import read_raw

log = logging.getLogger(__name__)

ARRAY_SUFFIXES = frozenset({".npy", ".npz", ".exr"})
DEPTH_SUFFIXES = ARRAY_SUFFIXES | {".png", ".tif", ".tiff", ".pgm", ".pfm"}

Metres = NDArray[np.float32]

_NO_READING = 2**16 - 1
"""Many sensors write this, where others write 0."""
_LARGEST_COUNT = _NO_READING - 1
# No camera sees past this many metres, and no scene ends within this many millimetres.
_METRES_CEILING = 200
_NEAREST_SCENE = 0.02  # Metres.
# Renderers fill the sky with the largest half float, or with a number beyond any distance in any units.
_LARGEST_HALF, _BEYOND_ANY_COUNT, _BEYOND_ANY_METRES = 65504, 1e9, 1e5


def read_depth(path: Path, units: float) -> Metres:
    """Height x width metres from a file with `units` per metre; 0 means no reading."""
    _check_units(units)
    samples = _read_samples(path)
    readings = _measurements(samples, path)
    return _in_metres(readings, 1 if samples.dtype.kind == "f" and _are_metres(readings, units) else units)


def as_metres(depth: ImageLike, units: float) -> Metres:
    """What `read_depth` gives, from a path, a Pillow image or an array. Floats in memory are always metres."""
    if isinstance(depth, str | Path):
        return read_depth(typed_path(depth), units)
    _check_units(units)
    if isinstance(depth, Image.Image):
        with refusing_damage("The depth map"):
            depth = _shown(from_pillow(depth))
    samples = np.asarray(depth)
    if samples.dtype.kind not in "uif":
        raise UsageError(f"Depth must be height x width numbers; got {samples.dtype} of shape {samples.shape}.")
    return _in_metres(_measurements(samples, "The depth map"), 1 if samples.dtype.kind == "f" else units)


def write_depth(path: Path, metres: Metres, units: float) -> None:
    """Write a 16-bit .png with `units` per metre, or a .npy of metres."""
    _check_units(units)
    readings = _readings(metres)
    if path.suffix.lower() == ".npy":
        stream = io.BytesIO()
        np.save(stream, readings)
        atomic.write_bytes(path, stream.getvalue())
    elif path.suffix.lower() == ".png":
        counts = np.rint(readings.astype(np.float64) * units)
        if too_far := np.count_nonzero(counts > _LARGEST_COUNT):
            log.warning(
                "%s: %d pixels lie past %g m, the most that 16 bits hold, and are clipped. "
                "Use fewer units per metre. A .npy holds any depth.",
                path,
                too_far,
                _LARGEST_COUNT / units,
            )
        write_image(path, counts.clip(readings > 0, _LARGEST_COUNT).astype(np.uint16))
    else:
        raise UsageError(f"Cannot write a depth map as {path}. Use .png or .npy.")


def read_rgbd_h5(path: Path) -> tuple[Pixels, Metres]:
    """The colour (height x width x 3) and metres of one NYUv2 frame."""
    rgb, depth = read_hdf5_arrays(path, ["rgb", "depth"])
    if rgb.shape == (3, *depth.shape):
        rgb = np.moveaxis(rgb, 0, -1)
    if depth.ndim != 2 or depth.dtype.kind != "f" or rgb.shape != (*depth.shape, 3) or rgb.dtype != np.uint8:
        raise CalotypeError(
            f"{path} holds rgb {rgb.dtype} {rgb.shape} and depth {depth.dtype} {depth.shape}. "
            "Save rgb as uint8 (3, height, width) and depth as float metres (height, width)."
        )
    return np.ascontiguousarray(rgb), _readings(depth)


def _check_units(units: float) -> None:
    if not 0 < units < math.inf:
        raise UsageError(f"Units per metre must be above 0, not {units}. Millimetres are 1000.")


def _read_samples(path: Path) -> Pixels:
    match path.suffix.lower():
        case ".npy":
            return read_array(path)
        case ".npz":
            return _only_map(read_npz_arrays(path, _depth_names), path)
        case ".exr":
            return _only_map(read_exr_channels(path, _depth_names), path)
        case _:
            return _shown(read_raw(path))


def _depth_names(names: list[str]) -> list[str]:
    """Return the likeliest names of depth among a file's arrays or channels, such as Blender's ViewLayer.Depth.Z."""
    names = [name for name in names if name.rpartition(".")[2] != "A"]
    exact = [name for name in names if name.lower() in ("depth", "z")]
    return exact or [name for name in names if "depth" in name.lower()] or names


def _only_map(arrays: dict[str, Pixels], path: Path) -> Pixels:
    """Renderers save depth as three equal colours."""
    maps = [array for array in arrays.values() if array.ndim >= 2]
    if not maps or not all(np.array_equal(maps[0], other, equal_nan=True) for other in maps[1:]):
        raise CalotypeError(
            f"{path} holds {list(arrays)[:8]}, and not one depth map. Save the map alone, or name it 'depth' or 'Z'."
        )
    return maps[0]


def _shown(stored: RawImage) -> Pixels:
    """Upright and without alpha. A clear pixel, which is how GDAL and editors mark a hole, is no reading."""
    samples, channels = upright(stored.samples, stored.orientation), len(stored.mode)
    if samples.shape[2] > channels:
        return np.where(samples[..., channels, None] > 0, samples[..., :channels], 0)
    return samples


def _measurements(samples: Pixels, source: object) -> Metres:
    if samples.itemsize == 1:
        raise CalotypeError(
            f"{source} has 8 bits a value, so it is a picture of depth, not the measurements. "
            "Give the 16-bit or floating-point original."
        )
    if samples.ndim == 3 and samples.shape[0] == 1 and samples.shape[2] > 4:
        samples = samples[0]
    # Editors save grey as three equal channels.
    if samples.ndim == 3 and samples.shape[2] in (1, 3) and not np.diff(_readings(samples), axis=2).any():
        samples = samples[..., 0]
    if samples.ndim != 2:
        raise CalotypeError(f"{source} has the shape {samples.shape}. Give a depth map with one value a pixel.")
    readings = _readings(samples)
    marked = (readings == _NO_READING) | (readings >= _BEYOND_ANY_COUNT)
    if samples.dtype.kind == "f":
        marked |= readings == _LARGEST_HALF
    elif samples.itemsize == 2:
        marked |= samples == np.iinfo(samples.dtype).max
    readings[marked] = 0
    return readings


def _are_metres(floats: Metres, units: float) -> bool:
    """Whether the values are too small to be counts of 1 / `units` metres."""
    if units <= 1 or not floats.any():
        return False
    near = np.quantile(floats[floats > 0], 0.25)  # The far ones may be sky.
    return bool(floats.max() < min(units, _METRES_CEILING) or near < _NEAREST_SCENE * units)


def _in_metres(readings: Metres, units: float) -> Metres:
    metres = readings / np.float32(units)
    return np.where(metres < _BEYOND_ANY_METRES, metres, np.float32(0))


def _readings(values: Pixels) -> Metres:
    with np.errstate(over="ignore", invalid="ignore"):
        values = values.astype(np.float32)
    return np.where(np.isfinite(values) & (values > 0), values, np.float32(0))
