"""Lips, jaw, cheeks and brows: each number of an expression moves the source's own points in one smooth way."""

import numpy as np

from calotype.media.faces import landmarks
from calotype.recipes.reenact.puppet.drawing import Window, draw_triangles, flat, shifted, smoothstep
from calotype.recipes.reenact.puppet.face import (
    CHIN_SHARE,
    CORNERS,
    GAP,
    INNER_BROWS,
    JAW,
    LENGTH,
    LIFT,
    OUTER_BROWS,
    THICKNESS,
    UPPER_LIP_SHARE,
    WIDTH,
    Face,
)

_FLOW_CELL = 0.025
_SKIRT = 0.4
"""The jaw drags this much of its surroundings along."""


class Skin:
    def __init__(self, face: Face) -> None:
        placement, count = face.placement, len(face.mesh.typical)
        self.step = max(_FLOW_CELL * placement.scale, 1)
        outline = face.shape[landmarks.OUTLINE]
        outward = (outline - outline.mean(0)) * [1, 1, 0]
        skirt = outline + _SKIRT * smoothstep(outline[:, 1:2], -1.0, 1.0) * outward
        self.places = flat(np.concatenate([face.points[:count], placement.apply(skirt)]))
        self.moves = np.zeros((LENGTH, len(self.places)), complex)
        """How far each point goes for a change of 1 in each number of a motion."""
        self.moves[:, :count] = placement.scale * flat(_fields(face) @ placement.rotation[:, :2].T)

        far_to_near = np.argsort(-face.points[face.mesh.triangles, 2].mean(1))
        self.triangles = np.concatenate([_band(landmarks.OUTLINE, count), face.mesh.triangles[far_to_near]])
        self.window = Window.around(self.places).within(face.picture)
        self._pixels = self.window.places()

    def moved(self, change: np.ndarray) -> np.ndarray:
        places: np.ndarray = self.places + change @ self.moves
        return places

    def draw(self, picture: np.ndarray, places: np.ndarray) -> None:
        back = self.places - places
        flow = draw_triangles(places, np.stack([back.real, back.imag]), self.triangles, self.window, self.step)
        across, down = flow.enlarged()
        self.window.write(picture, self.window.read(picture).at(shifted(self._pixels, across, down)))


def _band(ring: list[int], first: int) -> np.ndarray:
    """The triangles between the vertices of `ring` and as many others, numbered from `first`."""
    inner, outer = np.array(ring), first + np.arange(len(ring))
    next_inner, next_outer = np.roll(inner, 1), np.roll(outer, 1)
    return np.concatenate([np.stack([inner, outer, next_outer], 1), np.stack([inner, next_outer, next_inner], 1)])


def _fields(face: Face) -> np.ndarray:
    """Return motion numbers x points x (right, down), on the upright face."""
    typical = face.mesh.typical
    x, y = face.shape[: len(typical), :2].T
    upper, lower = face.shape[landmarks.UPPER_LIP], face.shape[landmarks.LOWER_LIP]
    left, right = face.shape[landmarks.MOUTH_CORNERS]
    half_width = (right[0] - left[0]) / 2
    sideways = x - (left[0] + right[0]) / 2

    # On closed lips only the typical face can tell which of the two a point belongs to.
    side = np.sign(typical[:, 1] - typical[landmarks.UPPER_LIP[0], 1])
    top, bottom = np.interp(x, upper[:, 0], upper[:, 1]), np.interp(x, lower[:, 0], lower[:, 1])
    from_lips = np.abs(y - np.where(side > 0, bottom, top))
    away = smoothstep(from_lips, 0.03, 0.27)
    # Open lips close along their own outline, and closed ones part in a lens.
    lens = np.maximum(1 - (2 * (x - upper[5, 0]) / (upper[-1, 0] - upper[0, 0])) ** 2, 0) ** 0.8
    own_gap = np.maximum(bottom - top, 0)
    parting = (own_gap + 0.01 * lens) / (face.motion[GAP] + 0.01)
    jaw = np.exp(-((sideways / 0.72) ** 4)) * (1 + side * away) / 2

    def near(centre_x: float, centre_y: float, width: float, height: float) -> np.ndarray:
        closeness: np.ndarray = np.exp(-(((x - centre_x) / width) ** 2 + ((y - centre_y) / height) ** 2))
        return closeness

    fields = np.zeros((LENGTH, len(typical), 2))
    right_by, down_by = fields[..., 0], fields[..., 1]
    lips = side * (CHIN_SHARE / 2 + UPPER_LIP_SHARE)
    down_by[GAP] = CHIN_SHARE * jaw + lips * parting * (1 - away)
    down_by[JAW] = jaw * away * (side > 0)
    reach = np.where(side > 0, 0.38, 0.26)  # The nose stays.
    mouth = smoothstep(from_lips / reach, 1.0, 0.15) * smoothstep(np.abs(sideways), half_width + 0.4, half_width)
    down_by[LIFT] = mouth
    right_by[WIDTH] = mouth * np.clip(sideways / half_width, -1, 1)
    down_by[THICKNESS] = side / 2 * lens * np.interp(from_lips, [0, 0.1, 0.27], [0, 1, 0])
    cheeks = smoothstep(from_lips, 0.5, 0.05) * smoothstep(np.abs(sideways), half_width + 0.5, half_width)
    down_by[CORNERS] = cheeks * np.clip(np.outer([-1, 1], sideways) / half_width, 0, 1) ** 2

    above_eyes = smoothstep(-y, 0.07, 0.2)
    down_by[INNER_BROWS] = above_eyes * near(0.0, -0.27, 0.36, 0.25)
    down_by[OUTER_BROWS] = [above_eyes * near(across, -0.25, 0.25, 0.25) for across in (-0.52, 0.52)]
    # The eyes are drawn by themselves, and the upper outline stays.
    fields[:, np.ravel([landmarks.UPPER_LIDS, landmarks.LOWER_LIDS])] = 0
    fields[:, [point for point in landmarks.OUTLINE if typical[point, 1] < 0.3]] = 0
    return fields
