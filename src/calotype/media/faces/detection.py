"""Finding the faces in a picture."""

import cmath
import logging
import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from calotype.errors import CalotypeError
from calotype.media.faces.boxes import Box
from calotype.media.faces.choice import choose_face
from calotype.media.faces.published import YUNET
from calotype.media.faces.yunet import YuNet
from calotype.media.faces.yunet_network import OnnxYuNet, TorchYuNet

log = logging.getLogger(__name__)

_SEARCHES = ((200, (0,), 4), (400, (0,), 8), (200, (20, -20, 40, -40), 8))
"""Tried until one finds a face: the picture's longer side, its tilts in degrees, and how many hits must agree."""
_WINDOW = 24


Detector = Callable[[np.ndarray], list[Box]]
"""Given a uint8 RGB picture, returns a box from brow to chin around each face."""


def find_face(picture: np.ndarray, detector: Detector | None = None) -> Box | None:
    """Return the largest face's box."""
    return max((detector or default_detector())(picture), key=lambda box: box.side, default=None)


def pick_face(picture: np.ndarray, detector: Detector, number: int | None, name: object) -> Box | None:
    """Return the box of face `number` from the left, or else of the largest, which is said if there are several."""
    faces = detector(picture)
    if not faces:
        return None
    places, sides = [face.centre[0] for face in faces], [face.side for face in faces]
    return faces[choose_face(places, sides, number, name)]


def detect_faces(picture: np.ndarray) -> list[Box]:
    """The offline detector: scikit-image's cascade, for frontal faces of 6% of the longer side or more."""
    grey = Image.fromarray(picture).convert("L")
    for longest, tilts, hits in _SEARCHES:
        small = grey.copy()
        small.thumbnail((longest, longest), Image.Resampling.BILINEAR)
        scale = max(grey.size) / max(small.size)
        found = []
        for tilt in tilts:
            found += _search(small, tilt, hits)
        if found:
            return [Box.around(x * scale, y * scale, side * scale) for x, y, side in found]
    return []


def load_detector(path: Path | None) -> Detector:
    """Return the YuNet detector in an ONNX file, or without one the default detector."""
    return default_detector() if path is None else YuNet(OnnxYuNet(path))


@cache
def default_detector() -> Detector:
    """The published YuNet, fetched at its first use. Where that fails, the offline detector stands in."""
    try:
        (path,) = YUNET.fetch()
    except CalotypeError as error:
        log.warning("Using the offline face detector, which misses turned, small and very near faces. %s", error)
        return detect_faces
    return YuNet(TorchYuNet(path))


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
    middle, turn = complex(*grey.size) / 2, cmath.rect(1, math.radians(tilt))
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
