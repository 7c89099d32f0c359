"""Frames with the square around their face, as files and arrays both give them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from calotype.media.faces import boxes
from calotype.media.faces.boxes import Box

MARGIN = 1.8
"""The side of a crop, in widths of the face."""


class Shot(NamedTuple):
    """One frame. Without a box, it is a face crop as a whole."""

    pixels: np.ndarray
    box: Box | None
    has_face: bool = True

    @property
    def side(self) -> int:
        return self.box.side if self.box else max(self.pixels.shape[:2])

    @property
    def face(self) -> Box | None:
        """From brow to chin."""
        return self.box and self.box.grown(1 / MARGIN)

    def crop(self, size: int) -> np.ndarray:
        return boxes.crop(self.pixels, self.box, size) if self.box else boxes.resize(self.pixels, size, size)

    def with_face(self, face: np.ndarray) -> np.ndarray:
        if not self.has_face:
            return self.pixels
        if self.box:
            return boxes.paste(self.pixels, face, self.box)
        return boxes.resize(face, self.pixels.shape[1], self.pixels.shape[0])


class Take(NamedTuple):
    """A source or a driver: one shot if it is `still`, and otherwise one for each frame of the result."""

    name: str
    shots: Iterable[Shot]
    still: bool
