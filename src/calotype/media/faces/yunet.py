"""The YuNet face detector (Wu et al., 2023), looking at a picture from several distances."""

import math
from collections.abc import Iterator

import numpy as np

from calotype.media.faces.boxes import Box, resize
from calotype.media.faces.yunet_network import STRIDES, YuNetNetwork

_LONGER_SIDES = (128, 512, 1280)
"""YuNet knows faces of about 10 to 300 pixels. The first size finds close-ups, the last small faces in 4K."""
_LEAST_SCORE = 0.7
_SAME_FACE = 0.5
"""Boxes whose centres are nearer than this, in sides, lie on one face."""


class YuNet:
    """A `Detector` that also finds turned, tilted and small faces."""

    def __init__(self, network: YuNetNetwork) -> None:
        self.network = network

    def __call__(self, picture: np.ndarray) -> list[Box]:
        candidates = [found for scale in self._scales(picture) for found in self._search(picture, scale)]
        faces: list[Box] = []
        for _, box in sorted(candidates, reverse=True):
            if not any(min(box.distance(better), better.distance(box)) < _SAME_FACE for better in faces):
                faces.append(box)
        return faces

    def _scales(self, picture: np.ndarray) -> set[float]:
        height, width = picture.shape[:2]
        if self.network.fixed_size:
            return {min(self.network.fixed_size[0] / height, self.network.fixed_size[1] / width)}
        nearest, *others = (side / max(height, width) for side in _LONGER_SIDES)
        return {nearest} | {min(scale, 1.0) for scale in others}

    def _search(self, picture: np.ndarray, scale: float) -> Iterator[tuple[float, Box]]:
        """Yield the score and box of each cell that sees a face in the picture at `scale`."""
        height, width = (max(round(side * scale), 1) for side in picture.shape[:2])
        rows, columns = self.network.fixed_size or (32 * math.ceil(side / 32) for side in (height, width))
        canvas = np.zeros((rows, columns, 3), np.float32)
        canvas[:height, :width, ::-1] = resize(picture, width, height)
        outputs = iter(self.network(canvas))
        for stride in STRIDES:
            is_face, is_object, shapes = next(outputs), next(outputs), next(outputs)
            scores = np.sqrt(is_face.clip(0, 1) * is_object.clip(0, 1)).ravel()
            for cell in np.flatnonzero(scores >= _LEAST_SCORE):
                row, column = divmod(int(cell), columns // stride)
                right, down, log_width, log_height = shapes[0, cell].tolist()
                side = (math.exp(log_width) + math.exp(log_height)) / 2
                pixels = stride / scale
                yield scores[cell], Box.around((column + right) * pixels, (row + down) * pixels, side * pixels)
