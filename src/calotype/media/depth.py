"""Depth maps, camera intrinsics and point clouds."""

import io
import logging
import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from calotype import atomic
from calotype.errors import CalotypeError, UsageError
from calotype.media.files.arrays import read_array, read_hdf5_arrays
from calotype.media.files.log_once import log_once
from calotype.media.images import ImageLike, write_image
from calotype.media.images.decoding import from_pillow, refusing_damage
from calotype.media.images.picture import Pixels, upright
from calotype.media.images.raw import RawImage
from calotype.media.images.reading import read_raw
from calotype.media.intrinsics import read_intrinsics

__all__ = [
    "DEPTH_SUFFIXES",
    "as_metres",
    "read_depth",
    "read_intrinsics",
    "read_rgbd_h5",
    "write_depth",
    "write_point_cloud",
]

log = logging.getLogger(__name__)

DEPTH_SUFFIXES = frozenset({".png", ".tif", ".tiff", ".pgm", ".npy"})

Metres = NDArray[np.float32]

_LARGEST_COUNT = 2**16 - 1
# No camera sees past this many metres, and no scene ends within this many millimetres.
_METRES_CEILING = 200
_VERTEX = np.dtype([("position", "<f4", 3), ("colour", "u1", 3)])


def read_depth(path: Path, units: float) -> Metres:
    """Height x width metres from a file with `units` per metre; 0 means no reading."""
    _check_units(units)
    samples = read_array(path) if path.suffix.lower() == ".npy" else _shown(read_raw(path))
    readings = _measurements(samples, path)
    if samples.dtype.kind == "f" and units > 1 and 0 < readings.max() < min(units, _METRES_CEILING):
        log_once(f"The float depth in {path.parent} is too small for 1/{units:g} m; reading it as metres.")
        return readings
    return np.asarray(readings / np.float32(units))


def as_metres(depth: ImageLike, units: float) -> Metres:
    """What `read_depth` gives, from a path, a Pillow image or an array. Floats in memory are always metres."""
    if isinstance(depth, str | Path):
        return read_depth(Path(depth), units)
    _check_units(units)
    if isinstance(depth, Image.Image):
        with refusing_damage("The depth map"):
            depth = _shown(from_pillow(depth))
    samples = np.asarray(depth)
    if samples.dtype.kind not in "uif":
        raise UsageError(f"Depth must be height x width numbers; got {samples.dtype} of shape {samples.shape}.")
    return np.asarray(_measurements(samples, "The depth map") / np.float32(1 if samples.dtype.kind == "f" else units))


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
                "Use fewer units per metre, or write .npy.",
                path,
                too_far,
                _LARGEST_COUNT / units,
            )
        write_image(path, counts.clip(readings > 0, _LARGEST_COUNT).astype(np.uint16))
    else:
        raise UsageError(f"Cannot write a depth map as {path}. Use .png or .npy.")


def write_point_cloud(path: Path, metres: Metres, rgb: Pixels, intrinsics: NDArray[np.floating]) -> None:
    """Write a coloured point for each reading as binary PLY, in metres: x right, y down, z forward."""
    rows, columns = np.nonzero(_readings(metres))
    rays = np.stack([columns, rows, np.ones_like(rows)], axis=1) @ np.linalg.inv(intrinsics).T
    vertices = np.empty(len(rows), _VERTEX)
    vertices["position"] = rays * metres[rows, columns, None]
    vertices["colour"] = rgb[rows, columns]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(vertices)}",
        *(f"property float {axis}" for axis in "xyz"),
        *(f"property uchar {colour}" for colour in ("red", "green", "blue")),
        "end_header\n",
    ]
    atomic.write_bytes(path, "\n".join(header).encode() + vertices.tobytes())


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
    return _readings(samples)


def _readings(values: Pixels) -> Metres:
    with np.errstate(over="ignore", invalid="ignore"):
        values = values.astype(np.float32)
    return np.where(np.isfinite(values) & (values > 0), values, np.float32(0))
