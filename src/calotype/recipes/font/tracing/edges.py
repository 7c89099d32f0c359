"""The edges of a picture's ink, to a small part of a pixel. A point is the complex number x + iy."""

import numpy as np
from numpy.typing import NDArray
from skimage.measure import find_contours

Points = NDArray[np.complex128]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

_CORNER_REACH = 2  # Points to either side, between which a turn is measured.


def find_edges(ink: Floats, smallest_area: float) -> list[Points]:
    """Closed paths with the ink to their right, each from its sharpest corner back to it. `ink` has a blank rim."""
    edges = []
    for contour in find_contours(ink, 0.5, positive_orientation="low"):
        points = _crossings(ink, contour[:-1])
        if abs(_area(points)) >= smallest_area:
            start = _sharpest(points)
            edges.append(np.concatenate([points[start:], points[: start + 1]]))
    return edges


def _crossings(ink: Floats, contour: Floats) -> Points:
    """Correct each point, which lies between the centres of two pixels.

    At a sharp edge a grey is the share of its pixel that ink covers, so the two greys add up to the edge's place.
    Interpolating between them, which is right for a soft edge, would make straight lines ripple.
    """
    before, after = np.floor(contour).astype(int), np.ceil(contour).astype(int)
    first, second = ink[before[:, 0], before[:, 1]], ink[after[:, 0], after[:, 1]]
    share = np.where(first > second, first + second - 0.5, 1.5 - first - second)
    is_sharp = np.abs(first - second) > 0.5
    rows, columns = np.where(is_sharp[:, None], before + (after - before) * share[:, None], contour).T
    points: Points = columns + 0.5 + 1j * (rows + 0.5)
    return points


def _area(points: Points) -> float:
    return float((points.conj() * np.roll(points, -1)).imag.sum()) / 2


def _sharpest(points: Points) -> int:
    inward = points - np.roll(points, _CORNER_REACH)
    onward = np.roll(points, -_CORNER_REACH) - points
    return int(np.abs(np.angle(onward * inward.conj())).argmax())
