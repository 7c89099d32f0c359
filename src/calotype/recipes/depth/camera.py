"""The camera of a `predict` command, which a point cloud needs on its way in or out."""

import logging
from pathlib import Path

import numpy as np

from calotype.errors import CalotypeError, UsageError
from calotype.media.calibration import read_calibration
from calotype.media.files.log_once import log_once
from calotype.media.intrinsics import read_intrinsics
from calotype.media.point_clouds import project, read_points, without_hidden

log = logging.getLogger(__name__)

_KITTI_RIGHT = {"image_03", "image_3"}
_OFF_CENTRE = 0.2  # Of the frame's side. A lens is centred far better, unless the frame was cropped.
_FARTHEST_MEDIAN = 200  # Metres.


class Camera:
    """Without a calibration, a cloud is taken to be in the camera's axes already."""

    def __init__(self, intrinsics: Path | None, calibration: Path | None, colour: Path) -> None:
        self.pose, self.calibrated = np.eye(3, 4), calibration is not None
        if calibration:
            self.pose, matrix = read_calibration(calibration, 3 if _KITTI_RIGHT.intersection(colour.parts) else 2)
            if matrix is not None and intrinsics is None:
                self.source, self.matrix = calibration, matrix
                return
        self.source = intrinsics or _intrinsics_beside(colour)
        self.matrix = read_intrinsics(self.source)

    def intrinsics_for(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return the matrix for a frame of `shape`. Its centre tells whether it was written for another size."""
        size = np.array(shape[::-1])
        implied = 2 * self.matrix[:2, 2] + 1
        ratios = implied / size
        if ratios.min() <= 0:  # Only cropping puts the centre there.
            return self.matrix
        if np.abs(ratios - 1).max() < 2 * _OFF_CENTRE and not _is_resized(ratios):
            return self.matrix
        mismatch = (
            f"The camera in {self.source} is centred for a frame of about {implied[0]:.0f}x{implied[1]:.0f}, "
            f"but the colour image is {size[0]}x{size[1]}."
        )
        if not _is_resized(ratios):
            log_once(f"{mismatch} Unless the image was cropped, give the matrix for its size.")
            return self.matrix
        log_once(f"{mismatch} The matrix is scaled to fit; for exact widths, give the one for that size.")
        scale = 1 / ratios[0]
        resizing = np.array([[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2], [0, 0, 1]])
        return np.asarray(resizing @ self.matrix)

    def depth_of(self, cloud: Path, shape: tuple[int, ...]) -> np.ndarray:
        """Return the points of `cloud` that the camera sees, as a depth map."""
        if cloud.suffix.lower() == ".bin" and not self.calibrated:
            raise UsageError(f"{cloud} is in the LiDAR's own axes. Give its calibration with --calibration.")
        points = read_points(cloud)
        depth = without_hidden(project(points, self.intrinsics_for(shape) @ self.pose, shape))
        if not depth.any():
            raise CalotypeError(
                f"None of the {len(points):,} points of {cloud} is in the camera's view. Give --calibration the "
                "matrix that takes them to the camera's axes: x right, y down, z forward."
            )
        if (median := np.median(depth[depth > 0])) > _FARTHEST_MEDIAN:
            raise CalotypeError(f"{cloud} has a median depth of {median:.4g}. Save the cloud in metres.")
        return depth


def _is_resized(ratios: np.ndarray) -> bool:
    """Whether both sides are off by one factor, and by more than a lens can be."""
    return bool(abs(np.log(ratios[0] / ratios[1])) < 0.12 and np.abs(np.log(ratios)).min() > 0.15)


def _intrinsics_beside(colour: Path) -> Path:
    for folder in colour.absolute().parents[:2]:
        if (path := folder / "intrinsics.txt").is_file():
            log.info("Using the camera in %s.", path)
            return path
    raise UsageError(
        "A point cloud needs the camera's intrinsics. Give --intrinsics a file with the 3x3 matrix, "
        "or with 'fx fy cx cy' in pixels."
    )
