"""Finding a face in a picture, cutting a square around it, and pasting an edited one back."""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from calotype.errors import CalotypeError, UsageError

_SEARCHES = ((200, (0,), 4), (400, (0,), 8), (200, (20, -20, 40, -40), 8))
"""Tried until one finds a face: the picture's longer side, its tilts in degrees, and how many hits must agree."""
_WINDOW = 24
_FEATHER = 0.15


class Box(NamedTuple):
    """A square in pixels. It may reach beyond its picture."""

    left: int
    top: int
    side: int

    @classmethod
    def around(cls, x: float, y: float, side: float) -> "Box":
        return cls(round(x - side / 2), round(y - side / 2), max(round(side), 1))

    @classmethod
    def parse(cls, text: str) -> "Box":
        """Read "LEFT,TOP,SIDE"."""
        try:
            box = cls(*map(int, text.split(",")))
        except (TypeError, ValueError):
            box = None
        if box is None or box.side < 1:
            raise UsageError(f"The box {text!r} should be LEFT,TOP,SIDE in whole pixels, as in 60,40,256.")
        return box

    @property
    def centre(self) -> tuple[float, float]:
        return self.left + self.side / 2, self.top + self.side / 2

    def distance(self, other: "Box") -> float:
        """Return the distance between the centres, in sides of `other`."""
        return math.dist(self.centre, other.centre) / other.side

    def grown(self, factor: float, *, lift: float = 0.0) -> "Box":
        """Return a box `factor` times as wide, its centre raised by `lift` of this box's side."""
        x, y = self.centre
        return Box.around(x, y - lift * self.side, factor * self.side)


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
    from calotype.media.yunet import YuNet

    return YuNet(path)


def crop(picture: np.ndarray, box: Box, size: int) -> np.ndarray:
    """Cut `box` out of a uint8 picture as `size` x `size`, repeating the edge where the box reaches beyond it."""
    rows, columns = _overlap(picture, box)
    margins = [
        (span.start - start, start + box.side - span.stop) for span, start in ((rows, box.top), (columns, box.left))
    ]
    return resize(np.pad(picture[rows, columns], [*margins, (0, 0)], mode="edge"), size, size)


def paste(picture: np.ndarray, face: np.ndarray, box: Box) -> np.ndarray:
    """Return `picture` with `face` faded in over `box`. Pixels outside the box keep their values."""
    rows, columns = _overlap(picture, box)
    inside = np.s_[rows.start - box.top : rows.stop - box.top, columns.start - box.left : columns.stop - box.left]
    old, new = picture[rows, columns].astype(np.float32), resize(face, box.side, box.side)[inside]
    result = picture.copy()
    result[rows, columns] = np.rint(old + _soft_mask(box.side)[inside] * (new - old))
    return result


def resize(picture: np.ndarray, width: int, height: int) -> np.ndarray:
    return np.array(Image.fromarray(picture).resize((width, height), Image.Resampling.BICUBIC))


def _overlap(picture: np.ndarray, box: Box) -> tuple[slice, slice]:
    height, width = picture.shape[:2]
    rows = slice(max(box.top, 0), min(box.top + box.side, height))
    columns = slice(max(box.left, 0), min(box.left + box.side, width))
    if rows.start >= rows.stop or columns.start >= columns.stop or box.side > 4 * max(height, width):
        raise CalotypeError(
            f"The box {box.left},{box.top},{box.side} does not fit a picture of {width} x {height} pixels. "
            "Give LEFT,TOP,SIDE of a square around the head."
        )
    return rows, columns


@lru_cache(maxsize=2)
def _soft_mask(side: int) -> np.ndarray:
    """A rounded square that is 1 in the middle and falls smoothly to 0 at the edge."""
    axis = np.linspace(-1, 1, side, dtype=np.float32) ** 4
    depth = np.clip((1 - (axis[:, None] + axis) ** 0.25) / (2 * _FEATHER), 0, 1)
    mask: np.ndarray = (depth * depth * (3 - 2 * depth))[..., None]
    return mask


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
