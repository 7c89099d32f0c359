"""What the 478 points of the face mesh mean. Left and right are the picture's; y runs down, and z away."""

from typing import NamedTuple

import numpy as np

UPPER_LIP = [78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308]
LOWER_LIP = [78, 95, 88, 178, 87, 14, 317, 402, 318, 324, 308]
"""The inner edges, from left to right."""
LOWER_LIP_MIDDLE = [90, 180, 85, 16, 315, 404, 320]
"""Along the red of the lip."""
UPPER_LIDS = [[33, 246, 161, 160, 159, 158, 157, 173, 133], [362, 398, 384, 385, 386, 387, 388, 466, 263]]
LOWER_LIDS = [[33, 7, 163, 144, 145, 153, 154, 155, 133], [362, 382, 381, 380, 374, 373, 390, 249, 263]]
LID_MIDDLE = 4
"""The place of the middle in each of those."""
IRISES = [468, 473]
EYE_CORNERS, MOUTH_CORNERS, CHEEKS = [33, 263], [61, 291], [234, 454]
INNER_BROWS, OUTER_BROWS = [107, 336], [63, 293]
LIPS_INNER, LIPS_OUTER = [13, 14], [0, 17]
"""The middles of the upper and the lower lip."""
CHIN, JAW_CORNERS = 152, [172, 397]
BROWS = [70, 63, 105, 66, 107, 336, 296, 334, 293, 300]
NOSE = [168, 197, 4, 2, 129, 358, 98, 327]
LIP_OUTLINE = [61, 40, 37, 0, 267, 270, 291, 321, 314, 17, 84, 91]
FOLDS = [50, 280, 206, 426, 212, 432]
"""The cheeks, and the folds that run from the nose past the mouth."""
# fmt: off
OUTLINE = [
    10, 338, 297, 332, 284, 251, 389, 356, 454, 323, 361, 288, 397, 365, 379, 378, 400, 377,
    152, 148, 176, 149, 150, 136, 172, 58, 132, 93, 234, 127, 162, 21, 54, 103, 67, 109,
]
SKULL = [
    10, 109, 338, 103, 332, 162, 389, 127, 356, 234, 454, 143,
    372, 33, 263, 243, 463, 168, 6, 197, 195, 5, 45, 275,
]
"""Points that no expression moves."""
# fmt: on


class Placement(NamedTuple):
    """A turn, a scale and a shift, which take a shape into a picture."""

    rotation: np.ndarray
    scale: float
    origin: np.ndarray

    @classmethod
    def fit(cls, shape: np.ndarray, points: np.ndarray) -> "Placement":
        """The one that best lays the skull of `shape` on that of `points`."""
        shape_centre, centre = shape[SKULL].mean(0), points[SKULL].mean(0)
        start, end = shape[SKULL] - shape_centre, points[SKULL] - centre
        left, stretches, right = np.linalg.svd(end.T @ start)
        rotation, scale = left @ right, float(stretches.sum() / np.square(start).sum())
        return cls(rotation, scale, centre - scale * rotation @ shape_centre)

    def apply(self, shape: np.ndarray) -> np.ndarray:
        points: np.ndarray = self.scale * shape @ self.rotation.T + self.origin
        return points

    def undo(self, points: np.ndarray) -> np.ndarray:
        shape: np.ndarray = (points - self.origin) @ self.rotation / self.scale
        return shape


def span(points: np.ndarray, pair: list[int]) -> np.ndarray:
    """The vector from the first point of `pair` to the second, for one face or for several."""
    vector: np.ndarray = points[..., pair[1], :] - points[..., pair[0], :]
    return vector
