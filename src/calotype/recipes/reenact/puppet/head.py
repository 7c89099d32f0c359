"""The head as a relief that turns on its neck, in front of a background that stays."""

import math

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from calotype.recipes.reenact.puppet.drawing import (
    Layer,
    Window,
    draw_triangles,
    flat,
    mix,
    resampled,
    shifted,
    smoothstep,
)
from calotype.recipes.reenact.puppet.face import ANGLES, PITCH, POSITION, ROLL, YAW, ZOOM, Face
from calotype.recipes.reenact.puppet.silhouette import CELL, REACH, Chart, cut_silhouette, usual_silhouette

_CELLS_PER_VERTEX = 3
_FACE_DEPTH, _CROWN_DEPTH, _SIDE_DEPTH, _NECK_DEPTH = 0.15, -0.15, 0.42, -0.05
_DEPTH_GAIN = 1.25
"""A relief hides nothing as it turns, so it must be deeper than the face to look turned as far."""
_OUTLINE_BLUR = 0.22
_FLOW_CELL = 0.045
_NARROWEST = 0.33
"""The side that turns away is squeezed to this share of its width, and never folds under."""
_UPRIGHT_TILT, _LEAN = math.radians(8), 0.45
"""The shoulders take that share of a tilt beyond this one."""


class Head:
    """With `cut`, the head is lifted off its background. Otherwise the background near it stretches along."""

    def __init__(self, face: Face, *, cut: bool) -> None:
        self.face, self.scale = face, face.placement.scale
        self.neck = complex(*face.motion[POSITION])
        chart = Chart(face)
        person, opacity, self.background = (cut_silhouette if cut else usual_silhouette)(face.picture, chart)
        self.seen, self.opacity = chart.seen, Layer(opacity[None].astype(np.float32), chart.window)

        below_ears = smoothstep(chart.on_body.imag, 0.2, 1.7)
        head = 1 - below_ears * smoothstep(chart.off_face, 0.05, 0.85)
        body = smoothstep(chart.on_body.imag, REACH + 1, 2.2) * smoothstep(np.abs(chart.on_body.real), REACH, 2.3)
        if not cut:
            head *= smoothstep(chart.skull_radius, 2.3, 1.15)
            body = head
        # In a narrow picture the shoulders swing aside, so that a tilted head stays in view.
        room = min(self.neck.real, face.picture.shape[1] - self.neck.real) / self.scale
        self.lean_centre = self.neck + 1j * self.scale * np.interp(room, [2.0, 3.5], [-1.8, 0.3])

        vertices = np.s_[::_CELLS_PER_VERTEX, ::_CELLS_PER_VERTEX]
        self.places = chart.places[vertices].astype(complex)
        self.depth = self.scale * _smooth_off_face(_relief(chart, person), chart)[vertices]
        # Beyond the picture lies its mirror image, which at the sides would soon show a second face.
        self.origins = self.places.flatten()
        self.origins.real = self.origins.real.clip(
            self.seen.left - 0.1 * self.scale, self.seen.right + 0.1 * self.scale
        )
        self.middle = int(np.abs(self.places[0].real - face.placement.origin[0]).argmin())
        self.head, self.body = head[vertices], np.maximum(head, body)[vertices]
        # A face narrows as it turns, but hair and neck are round, and do not.
        narrowing = (chart.places - self.neck) * smoothstep(chart.off_face, 0.9, 0.1)
        self.narrowing = _smooth_off_face(narrowing, chart)[vertices]
        triangles = _grid_triangles(*self.places.shape)
        visible = ndimage.maximum_filter(opacity, _CELLS_PER_VERTEX + 2)[vertices].ravel() > 0
        triangles = triangles[visible[triangles].any(1)]
        # What is only near the person lies behind them, and the head in front of the shoulders.
        nearness = (2 * person[vertices].ravel()[triangles].any(1)) + self.head.ravel()[triangles].mean(1)
        self.triangles = triangles[np.argsort(nearness)]

    def draw(self, picture: np.ndarray, change: np.ndarray) -> np.ndarray:
        """Return `picture`, which is the source under any expression, with the head moved by `change`."""
        places = self._moved(change).ravel()
        window = Window.around(places[self.triangles]).within(picture)
        back = self.origins - places
        values = np.stack([back.real, back.imag, np.ones(len(back))])
        step = max(_FLOW_CELL * self.scale, 1)
        flow = draw_triangles(places, values, self.triangles, window, step)
        across, down, covered = flow.values
        covered *= self.opacity.at(shifted(window.places(covered.shape), across, down), "bilinear")[0]
        across, down, opacity = flow.enlarged()
        origins = shifted(window.places(), across, down)
        result = self.background.copy()
        window.write(result, mix(window.read(result).values, resampled(picture, self.seen, origins), opacity))
        return result

    def _moved(self, change: np.ndarray) -> np.ndarray:
        offsets = self.places - self.neck
        offsets += _unfolded(self.head * self._turn(change), self.middle, _CELLS_PER_VERTEX * CELL * self.scale)
        lean = _LEAN * (change[ROLL] - np.clip(change[ROLL], -_UPRIGHT_TILT, _UPRIGHT_TILT))
        offsets *= np.exp(self.head * complex(change[ZOOM], change[ROLL] - lean))
        places = self.neck + offsets + self.head * complex(*change[POSITION])
        leaning: np.ndarray = self.lean_centre + (places - self.lean_centre) * np.exp(1j * lean * self.body)
        return leaning

    def _turn(self, change: np.ndarray) -> np.ndarray:
        """How far a nod and a turn move each vertex."""
        pitch, yaw, roll = self.face.motion[ANGLES]
        turned = Rotation.from_euler("xyz", [pitch + change[PITCH], yaw + change[YAW], roll]).as_matrix()
        across, down, away = flat((turned @ self.face.placement.rotation.T - np.eye(3)).T)
        moves: np.ndarray = self.narrowing.real * across + self.narrowing.imag * down + self.depth * away
        return moves


def _relief(chart: Chart, person: np.ndarray) -> np.ndarray:
    """Depth behind the neck: the face's own, curving back to the person's outline, and stepping to the neck."""
    inside = CELL * ndimage.distance_transform_edt(person)
    to_outline = chart.off_face / (chart.off_face + inside + CELL)
    outline = np.interp(np.abs(chart.on_body.real), [0.2, 0.95], [_CROWN_DEPTH, _SIDE_DEPTH])
    head = mix(_DEPTH_GAIN * chart.face_depth + _FACE_DEPTH, outline, to_outline**2)
    to_neck = smoothstep(chart.on_body.imag, 0.3, 1.0) * smoothstep(chart.off_face, 0.0, 0.5)
    relief: np.ndarray = ndimage.gaussian_filter(mix(head, _NECK_DEPTH, to_neck), 1.3)
    return relief


def _smooth_off_face(field: np.ndarray, chart: Chart) -> np.ndarray:
    """Ears, hair and neck move nearly as one, or their outline would turn lumpy."""
    return mix(field, ndimage.gaussian_filter(field, _OUTLINE_BLUR / CELL), smoothstep(chart.off_face, 0.0, 0.3))


def _unfolded(moves: np.ndarray, middle: int, spacing: float) -> np.ndarray:
    """Push outward, away from the column `middle`, whatever the vertices of a row would overtake."""
    ahead = moves.real + (1 - _NARROWEST) * spacing * np.arange(moves.shape[1])
    left = np.minimum.accumulate(ahead[:, middle::-1], 1)[:, :0:-1]
    right = np.maximum.accumulate(ahead[:, middle:], 1)
    pushed: np.ndarray = moves + ndimage.gaussian_filter1d(np.hstack([left, right]) - ahead, 1.5, axis=0)
    return pushed


def _grid_triangles(rows: int, columns: int) -> np.ndarray:
    corner = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return np.concatenate([corner + np.array([0, 1, columns]), corner + np.array([1, columns + 1, columns])])
