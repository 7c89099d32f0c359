"""The vertices by which a head is moved. Triangles fill in between them."""

import cmath

import numpy as np

from calotype.recipes.reenact.puppet.drawing import Layer, Window
from calotype.recipes.reenact.puppet.face import ROLL, Face

_SPACING = 0.12


class Lattice:
    """A grid over a window. Its rows run across the face, however that is tilted, since a turn moves along them."""

    def __init__(self, face: Face, window: Window) -> None:
        self.window = window
        self.across = cmath.rect(1, face.motion[ROLL])
        step = _SPACING * face.placement.scale * self.across
        corners = np.add.outer([window.left, window.right], [1j * window.top, 1j * window.bottom])
        left, top, right, bottom = Window.around((corners - face.neck) / step)
        self.places = face.neck + step * np.add.outer(1j * np.arange(top, bottom + 1), np.arange(left, right + 1))

    def sample(self, field: np.ndarray, beyond: str = "border") -> np.ndarray:
        """The value at each vertex of a field that covers the window."""
        values: np.ndarray = Layer(field[None].astype(np.float32), self.window).at(self.places, "bilinear", beyond)[0]
        return values

    def triangles(self) -> np.ndarray:
        columns = self.places.shape[1]
        corner = np.arange(self.places.size).reshape(-1, columns)[:-1, :-1].reshape(-1, 1)
        return np.concatenate([corner + np.array([0, 1, columns]), corner + np.array([1, columns + 1, columns])])
