"""The shape of a head, guessed from its face and its outline, and where a nod and a turn take each part of it.

The face turns as the solid that the mesh measured. Skull and neck are round, so their outline hardly changes while the
face slides across them. Lengths are in eye distances: heights run down from the eyes, and depths back from the neck.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from calotype.media.faces import landmarks
from calotype.recipes.reenact.puppet.drawing import flat, mix, smoothstep
from calotype.recipes.reenact.puppet.face import ANGLES, PITCH, YAW, Face
from calotype.recipes.reenact.puppet.lattice import Lattice
from calotype.recipes.reenact.puppet.silhouette import CELL, Chart

_GAIN = 1.2
"""A photo shows nothing new as it turns, so it must turn further than a head to look turned as far."""
_CROWN_DEPTH, _EAR_DEPTH, _THROAT_DEPTH = -0.03, 0.2, -0.25
_SIDE_HEIGHTS = [-1.4, -0.7, 0.1, 0.5, 0.8, 1.1, 1.4, 2.0]
_SIDE_DEPTHS = [-0.06, 0.01, -0.16, -0.33, -0.42, -0.32, -0.18, 0.0]
"""The outline that turns towards the camera: the back of the skull shows; ear, jaw and neck follow the face."""
_JAW_RISE = 0.3
"""Seen from the side, a jaw climbs to the ear, and the neck shows behind it."""
_NARROWEST = 0.3
"""What turns away is squeezed to this share of its width. The rest of it is hidden."""


class Turned(NamedTuple):
    """Where each vertex lies in two layers, which differ only where the far cheek hides something."""

    behind: np.ndarray
    in_front: np.ndarray
    within_cheek: np.ndarray
    """How many pixels each vertex of the front layer lies inside the far cheek's contour, at which that layer ends."""


class Relief:
    """`share` is how much of the head's movement each vertex takes."""

    def __init__(self, face: Face, chart: Chart, lattice: Lattice, person: np.ndarray, share: np.ndarray) -> None:
        self.face, self.scale, self.share = face, face.placement.scale, share
        self.lattice, self.places = lattice, lattice.places
        self.sideways, self.height = lattice.sample(chart.on_head.real), lattice.sample(chart.on_head.imag)
        self.off_face = lattice.sample(chart.off_face)

        height, to_outline = chart.on_head.imag, _way_to_outline(chart, person)
        ears = smoothstep(height, -0.45, 0.05) * smoothstep(height, 1.2, 0.6) * smoothstep(chart.off_face, 1.0, 0.35)
        throat = _THROAT_DEPTH * smoothstep(np.abs(chart.on_head.real), 1.2, 0.2)
        outline = mix(np.where(height > 0.8, throat, _CROWN_DEPTH), _EAR_DEPTH, ears)
        self.depth = self.scale * self._smoothed(mix(chart.face_depth, outline, to_outline**1.6))
        # A face narrows as it turns and takes its ears along, but hair and neck keep their width.
        offsets = (chart.places - face.neck) * np.maximum(1 - to_outline, ears)
        self.offsets = self._smoothed(offsets.real) + 1j * self._smoothed(offsets.imag)

        side = ndimage.gaussian_filter(np.interp(height, _SIDE_HEIGHTS, _SIDE_DEPTHS), 0.16 / CELL)
        side *= smoothstep(chart.off_face, 1.2, 0.35)
        side += 0.4 * ears * np.minimum(chart.off_face, 0.3)  # An ear opens out.
        self.side_depth = self.scale * lattice.sample(side)
        self.sides = lattice.sample(_sides(chart, to_outline))

    def _smoothed(self, field: np.ndarray) -> np.ndarray:
        """The field at the vertices. Off the face it is blurred more, since the outline is only roughly known."""
        fine, coarse = (self.lattice.sample(ndimage.gaussian_filter(field, blur / CELL)) for blur in (0.025, 0.12))
        return mix(fine, coarse, smoothstep(self.off_face, 0.0, 0.3))

    def turned(self, change: np.ndarray) -> Turned:
        pitch, yaw, roll = self.face.motion[ANGLES]
        nod, turn = _GAIN * change[PITCH], _GAIN * change[YAW]
        rotation = Rotation.from_euler("xyz", [pitch + nod, yaw + turn, roll]).as_matrix()
        across, down, away = flat((rotation @ self.face.placement.rotation.T - np.eye(3)).T)
        moves = self.offsets.real * across + self.offsets.imag * down + self.depth * away

        near = 1 if turn > 0 else -1
        # A head that only turns back towards the camera has no such side yet.
        side_on = smoothstep(min(abs(turn), near * (yaw + turn)), 0.0, math.radians(12))
        near_side = side_on * self.sides * smoothstep(near * self.sideways, 0.05, 0.55)
        moves = mix(moves, self.side_depth * away + abs(math.sin(turn)) * self._jaw_rise(near), near_side)
        return self._layers(self.places + self.share * moves, -near)

    def _jaw_rise(self, side: int) -> np.ndarray:
        corner = flat(self.face.points[landmarks.JAW_CORNERS[side > 0]])
        closeness: np.ndarray = np.exp(-np.square(np.abs(self.places - corner) / (0.5 * self.scale)))
        closeness *= smoothstep(self.height, 0.3, 0.9)  # The ear stays.
        rise: np.ndarray = closeness * (-1j * self.lattice.across * _JAW_RISE * self.scale)
        return rise

    def _layers(self, places: np.ndarray, far: int) -> Turned:
        """Unfold each row of `places` in two ways. `far` is 1 if the right side turns away, and -1 if the left does.

        In front, the cheek pushes out what it would overtake. Behind, the ear pulls in what would overtake it.
        """
        direction = far * self.lattice.across
        outward = (places / direction).real
        lead = (outward - _NARROWEST * (self.places / direction).real)[:, ::far]
        pushed = (np.maximum.accumulate(lead, 1) - lead)[:, ::far]
        pulled = (np.minimum.accumulate(lead[:, ::-1], 1)[:, ::-1] - lead)[:, ::far]
        contour = (outward - 2 * self.scale * self.off_face).max(1, keepdims=True)
        # The forehead never hides all the hair beside it.
        behind = mix(pushed, pulled, smoothstep(self.height, -0.8, 0.0))
        return Turned(places + direction * behind, places + direction * pushed, contour - outward - pushed)


def _way_to_outline(chart: Chart, person: np.ndarray) -> np.ndarray:
    """From 0 on the face to 1 at the outline of the head, or a little way down the neck."""
    rounded = ndimage.gaussian_filter(person.astype(np.float32), 0.12 / CELL) > 0.5
    head = rounded & (chart.off_face < np.interp(chart.on_head.imag, [0.0, 0.9], [2.0, 0.45]))
    inside = CELL * ndimage.distance_transform_edt(head | (chart.off_face < 0.2))
    way: np.ndarray = chart.off_face / (chart.off_face + inside)
    return way


def _sides(chart: Chart, to_outline: np.ndarray) -> np.ndarray:
    """From 0 on the face's features to 1 at the outline.

    Hair and cheek take the stretch between the two. It would lengthen a brow, and make the outline itself lumpy.
    """
    height = chart.on_head.imag
    beyond_face = chart.off_face - CELL * ndimage.distance_transform_edt(chart.off_face == 0)
    start, end = np.interp(height, [-0.1, 0.5], [-0.08, -0.3]), np.interp(height, [-0.1, 0.4], [0.12, 0.0])
    cheek = smoothstep((beyond_face - start) / (end - start), 0, 1)
    sides: np.ndarray = ndimage.gaussian_filter(mix(to_outline**0.8, cheek, smoothstep(height, -0.6, 0.0)), 1)
    return sides
