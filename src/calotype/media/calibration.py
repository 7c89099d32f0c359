"""Where a LiDAR lies from a camera: KITTI's calibration files, or a plain matrix."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotype.errors import CalotypeError
from calotype.media.files.limits import MAX_INTRINSICS_BYTES
from calotype.media.intrinsics import read_numbers
from calotype.media.text.reading import read_text

Matrix = NDArray[np.float64]

_KITTI_ENTRY = re.compile(r"^[ \t]*(\w+):?[ \t]+(.*)$", re.MULTILINE)
_RAW_FILES = ("calib_cam_to_cam.txt", "calib_velo_to_cam.txt")


class Calibration(NamedTuple):
    pose: Matrix
    """3 x 4: takes the cloud's points to the camera's axes, x right, y down and z forward."""
    intrinsics: Matrix | None
    """If the file has them too."""


def read_calibration(path: Path, kitti_camera: int = 2) -> Calibration:
    """`path` is a 3x4 or 4x4 matrix, KITTI's file for a frame or sequence, or its raw data's calibration folder."""
    if path.is_dir() or path.name in _RAW_FILES:
        folder = path if path.is_dir() else path.parent
        return _kitti(_entries(folder / _RAW_FILES[0]) | _entries(folder / _RAW_FILES[1]), kitti_camera, folder)
    entries = {} if path.suffix.lower() == ".npy" else _entries(path)
    if "P2" in entries:
        return _kitti(entries, kitti_camera, path)
    values = read_numbers(path)
    if len(values) not in (12, 16):
        raise CalotypeError(
            f"{path} holds {len(values)} numbers. Give the 3x4 or 4x4 matrix that takes the cloud's points to the "
            "camera's axes, or KITTI's calibration."
        )
    matrix = np.reshape(values, (-1, 4))
    if len(matrix) == 4 and matrix[3, :3].any():  # Open3D and OpenGL store it by columns.
        matrix = matrix.T
    return Calibration(_rigid(matrix[:3], path), None)


def _entries(path: Path) -> dict[str, str]:
    return dict(_KITTI_ENTRY.findall(read_text(path, MAX_INTRINSICS_BYTES)))


def _kitti(entries: dict[str, str], camera: int, source: Path) -> Calibration:
    def matrix(columns: int, *names: str) -> Matrix:
        name = next((name for name in names if name in entries), None)
        if name is None:
            raise CalotypeError(f"{source} has no {' or '.join(names)}. Give KITTI's whole calibration.")
        try:
            return np.asarray_chkfinite(entries[name].split(), np.float64).reshape(3, columns)
        except ValueError:
            raise CalotypeError(f"{source}: {name} should be {3 * columns} numbers. Copy the file again.") from None

    projection = matrix(4, f"P{camera}", f"P_rect_0{camera}")
    if "R" in entries:
        pose = np.hstack([matrix(3, "R"), matrix(1, "T")])
    else:
        pose = matrix(4, "Tr_velo_to_cam", "Tr_velo_cam", "Tr")
    if "Tr" not in entries:  # The odometry set's is rectified already.
        pose = matrix(3, "R0_rect", "R_rect", "R_rect_00") @ pose
    intrinsics = projection[:, :3]
    if not np.linalg.det(intrinsics) > 0:
        raise CalotypeError(f"{source} has no usable matrix for camera {camera}. Copy the file again.")
    pose[:, 3] += np.linalg.solve(intrinsics, projection[:, 3])
    return Calibration(_rigid(pose, source), intrinsics)


def _rigid(pose: Matrix, source: Path) -> Matrix:
    if not (np.isfinite(pose).all() and np.allclose(pose[:, :3] @ pose[:, :3].T, np.eye(3), atol=0.02)):
        raise CalotypeError(
            f"{source} is not a rotation and a shift: {pose.tolist()}. Give the matrix that takes the cloud's points "
            "to the camera's axes, without the intrinsics."
        )
    return pose
