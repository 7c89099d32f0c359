"""Point clouds: PLY and KITTI's .bin, to and from a camera's depth map."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calotype import atomic
from calotype.errors import CalotypeError
from calotype.media.depth import Metres
from calotype.media.files.finding import open_file
from calotype.media.files.limits import MAX_CLOUD_BYTES, MEGABYTE
from calotype.media.images.picture import Pixels

CLOUD_SUFFIXES = frozenset({".ply", ".bin"})

_VERTEX = np.dtype([("position", "<f4", 3), ("colour", "u1", 3)])
_KITTI_POINT = np.dtype([("position", "<f4", 3), ("reflectance", "<f4")])
_NEARER = 0.85  # A point hides others only if its depth is under this share of theirs.


def read_points(path: Path) -> NDArray[np.float64]:
    """N x 3 positions, without those that are not finite or lie at the origin, as a sensor's misses do."""
    with open_file(path) as file:
        if path.stat().st_size > MAX_CLOUD_BYTES:
            raise CalotypeError(f"{path} is over the limit of {MAX_CLOUD_BYTES // MEGABYTE} MB. Thin the cloud.")
        positions = _read_ply(file, path) if path.suffix.lower() == ".ply" else _read_kitti(file.read(), path)
    return np.asarray(positions[np.isfinite(positions).all(1) & positions.any(1)], np.float64)


def project(points: NDArray[np.float64], camera: NDArray[np.float64], shape: tuple[int, ...]) -> Metres:
    """The depth of the nearest point in each pixel, or 0. The 3 x 4 `camera` takes a point to depth x (x, y, 1)."""
    seen = points @ camera[:, :3].T + camera[:, 3]
    seen = seen[seen[:, 2] > 0]
    columns, rows = np.rint(seen[:, :2] / seen[:, 2:]).T
    inside = (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])
    depth = np.full(shape, np.inf)
    np.minimum.at(depth, (rows[inside].astype(int), columns[inside].astype(int)), seen[inside, 2])
    return np.where(depth < np.finfo(np.float32).max, depth, 0).astype(np.float32)


def without_hidden(depth: Metres) -> Metres:
    """Drop the points that show between those of a nearer surface: such a point has one on all four sides."""
    from scipy.ndimage import minimum_filter

    rows, columns = np.nonzero(depth)
    if not len(rows):
        return depth
    spacing = math.sqrt((np.ptp(rows) + 1) * (np.ptp(columns) + 1) / len(rows))
    down, across = math.ceil(3 * spacing), math.ceil(2 * spacing)  # Scan lines lie farther apart than their points.
    padded = np.pad(np.where(depth > 0, depth, np.inf), [(down, down), (across, across)], constant_values=np.inf)
    # Each pixel now holds the nearest depth in the window of which it is the top left corner.
    nearest = minimum_filter(padded, (down, across), origin=(-(down // 2), -(across // 2)))
    quadrants = [nearest[rows + top, columns + left] for top in (0, down + 1) for left in (0, across + 1)]
    visible = depth.copy()
    visible[rows, columns] *= np.max(quadrants, axis=0) >= _NEARER * depth[rows, columns]
    return visible


def write_point_cloud(path: Path, metres: Metres, rgb: Pixels, intrinsics: NDArray[np.floating]) -> None:
    """Write a coloured point for each reading as binary PLY, in metres: x right, y down, z forward."""
    rows, columns = np.nonzero(np.isfinite(metres) & (metres > 0))
    rays = np.stack([columns, rows, np.ones_like(rows)], axis=1) @ np.linalg.inv(intrinsics).T
    vertices = np.empty(len(rows), _VERTEX)
    vertices["position"] = rays * metres[rows, columns, None]
    vertices["colour"] = rgb[rows, columns]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(vertices)}",
        "property float x",
        "property float y",
        "property float z",
        "property uchar red",
        "property uchar green",
        "property uchar blue",
        "end_header\n",
    ]
    atomic.write_bytes(path, "\n".join(header).encode() + vertices.tobytes())


def _read_ply(file: Any, path: Path) -> NDArray[np.float64]:
    from trimesh.exchange.ply import load_ply

    try:
        content = load_ply(file, fix_texture=False, skip_materials=True)
        count = content["metadata"]["_ply_raw"]["vertex"]["length"]
        return np.asarray(content["vertices"], np.float64).reshape(count, 3)
    except Exception as error:  # The parser raises many kinds.
        raise CalotypeError(f"{path} is cut off, or is no PLY file with points x, y, z. Export it again.") from error


def _read_kitti(content: bytes, path: Path) -> NDArray[np.float32]:
    if len(content) % _KITTI_POINT.itemsize or path.name.lower().endswith(".pcd.bin"):  # nuScenes has five numbers.
        raise CalotypeError(
            f"{path} is cut off, or is not in KITTI's format: x, y, z and reflectance as float32. "
            "Save other clouds as PLY."
        )
    return np.frombuffer(content, _KITTI_POINT)["position"]
