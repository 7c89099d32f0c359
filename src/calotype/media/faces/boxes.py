"""A square around a face: cutting it out, and pasting an edited one back."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from calotype.errors import CalotypeError, UsageError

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
