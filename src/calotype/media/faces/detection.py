"""Finding the faces in a picture."""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from calotype.media.faces.boxes import Box
from calotype.media.faces.yunet import YuNet

_SEARCHES = ((200, (0,), 4), (400, (0,), 8), (200, (20, -20, 40, -40), 8))
"""Tried until one finds a face: the picture's longer side, its tilts in degrees, and how many hits must agree."""
_WINDOW = 24


Detector = Callable[[np.ndarray], list[Box]]
"""Given a uint8 RGB picture, returns a box from brow to chin around each face."""


def find_face(picture: np.ndarray, detector: Detector | None = None) -> Box | None:
    """Return the largest face's box."""
    return max((detector or detect_faces)(picture), key=lambda box: box.side, default=None)


def detect_faces(picture: np.ndarray) -> list[Box]:
    """The offline detector: scikit-image's cascade, for frontal faces of 6% of the longer side or more."""
    grey = Image.fromarray(picture).convert("L")
    for longest, tilts, hits in _SEARCHES:
        small = grey.copy()
        small.thumbnail((longest, longest), Image.Resampling.BILINEAR)
        scale = max(grey.size) / max(small.size)
        if found := [face for tilt in tilts for face in _search(small, tilt, hits)]:
            return [Box.around(x * scale, y * scale, side * scale) for x, y, side in found]
    return []


def load_detector(path: Path | None) -> Detector:
    """Return the YuNet detector in an ONNX file, or without one the offline detector."""
    if path is None:
        return detect_faces
    return YuNet(path)


def _search(grey: Image.Image, tilt: float, hits: int) -> list[tuple[float, float, float]]:
    """Return the centre and side of each face that is upright once the picture is turned by `tilt` degrees."""
    shorter = min(grey.size)
    if shorter < _WINDOW:
        return []
    windows = _cascade().detect_multi_scale(
        np.array(grey.rotate(tilt, Image.Resampling.BILINEAR)),
        scale_factor=1.2,
        step_ratio=1,
        min_neighbor_number=hits,
        min_size=(_WINDOW, _WINDOW),
        max_size=(shorter, shorter),
    )
    middle, turn = (
        complex(*grey.size) / 2,
        complex(math.cos(math.radians(tilt)), math.sin(math.radians(tilt))),
    )
    faces = []
    for window in windows:
        centre = complex(window["c"] + window["width"] / 2, window["r"] + window["height"] / 2)
        centre = middle + (centre - middle) * turn
        faces.append((centre.real, centre.imag, window["width"]))
    return faces


@cache
def _cascade() -> Any:
    from skimage.data import lbp_frontal_face_cascade_filename
    from skimage.feature import Cascade

    return Cascade(lbp_frontal_face_cascade_filename())
