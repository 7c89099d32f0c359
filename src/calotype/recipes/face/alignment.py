"""An upright crop of a face, framed as FairFace's are, and whether it is fit to learn from."""

import math

import numpy as np
from PIL import Image
from scipy import ndimage

from calotype.media.faces import landmarks
from calotype.media.faces.boxes import Box, crop
from calotype.media.faces.landmarks import Placement, span
from calotype.media.faces.mesh import face_mesh

_ANCHORS = [*landmarks.EYE_CORNERS, 133, 362, 2]
"""The corners of the eyes and the base of the nose."""
_SIDE, _DROP = 2.03, 0.135
"""The crop's side in eye distances, and how far its centre lies below the anchors', in sides."""
# Both limits were set by looking at FairFace's faces, sorted by each measure.
_FURTHEST_TURN, _LEAST_SHARPNESS = math.radians(35), 0.32
_JUDGED_SIDE = 96


def is_turned_away(points: np.ndarray) -> bool:
    return bool(Placement.fit(face_mesh().typical, points).rotation[2, 2] < math.cos(_FURTHEST_TURN))


def own_side(points: np.ndarray) -> float:
    """The side of the face's crop, in the photo's pixels."""
    return _SIDE * Placement.fit(face_mesh().typical, points).scale


def aligned(photo: np.ndarray, points: np.ndarray, size: int) -> np.ndarray:
    side, eyes = own_side(points), complex(*span(points, landmarks.EYE_CORNERS)[:2])
    centre = complex(*points[_ANCHORS, :2].mean(0)) + 1j * eyes / abs(eyes) * _DROP * side
    # Turning blurs a little, so it is done at twice the size. The margin fills the corners.
    around = Image.fromarray(crop(photo, Box.around(centre.real, centre.imag, 1.5 * side), 3 * size))
    upright = around.rotate(math.degrees(math.atan2(eyes.imag, eyes.real)), Image.Resampling.BICUBIC)
    return np.array(upright.resize((size, size), Image.Resampling.BICUBIC, (size / 2,) * 2 + (2.5 * size,) * 2))


def is_blurred(photo: np.ndarray, points: np.ndarray) -> bool:
    """Compares fine detail with coarse, so that a dark or pale face does not count as blurred."""
    grey = aligned(photo, points, _JUDGED_SIDE).mean(2)
    fine, coarse = (ndimage.gaussian_laplace(grey, reach)[20:-16, 20:-20].std() * reach**2 for reach in (0.8, 2.5))
    return bool(fine <= _LEAST_SHARPNESS * coarse)
