"""A face's points, and the few numbers that say how it stands and what it does."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from calotype.media.faces import landmarks
from calotype.media.faces.landmarks import Placement
from calotype.media.faces.mesh import FaceMesh

# The places in a motion. Angles are in radians; the neck's position is in pixels, and zoom is their logarithm.
# The room is the distance from the face to the picture's nearer side, and to its top.
PITCH, YAW, ROLL, ANGLES, POSITION, ZOOM, ROOM = 0, 1, 2, slice(0, 3), slice(3, 5), 5, slice(6, 8)
GAP, JAW, LIFT, WIDTH, THICKNESS, CORNERS = 8, 9, 10, 11, 12, slice(13, 15)
INNER_BROWS, OUTER_BROWS, LIDS, GAZE = 15, slice(16, 18), slice(18, 20), slice(20, 22)
POSE, SKIN, EXPRESSION, LENGTH = slice(0, 8), slice(8, 18), slice(8, 22), 22

NECK = np.array([0.0, 1.2, 0.85])
"""Where a head turns."""
UPPER_LIP_SHARE, CHIN_SHARE = 0.2, 0.6
"""How much of the gap between the lips goes with the upper one's rising, and with the chin's sinking."""


@dataclass
class Face:
    picture: np.ndarray
    points: np.ndarray
    mesh: FaceMesh

    @cached_property
    def placement(self) -> Placement:
        return Placement.fit(self.mesh.typical, self.points)

    @cached_property
    def shape(self) -> np.ndarray:
        """The points, upright and facing the camera."""
        return self.placement.undo(self.points)

    @property
    def neck(self) -> complex:
        return complex(*self.motion[POSITION])

    @cached_property
    def motion(self) -> np.ndarray:
        motion = np.empty(LENGTH)
        motion[ANGLES] = Rotation.from_matrix(self.placement.rotation).as_euler("xyz")
        motion[POSITION] = self.placement.apply(NECK)[:2]
        motion[ZOOM] = np.log(self.placement.scale)
        left, top, _ = self.points.min(0)
        right = self.picture.shape[1] - self.points[:, 0].max()
        motion[ROOM] = np.array([min(left, right), top]) / self.placement.scale

        _x, y, _ = self.shape.T
        upper_lip, lower_lip = y[landmarks.LIPS_INNER]
        gap = lower_lip - upper_lip
        motion[GAP] = max(gap, 0)
        motion[JAW] = y[landmarks.CHIN] - CHIN_SHARE * gap
        motion[LIFT] = upper_lip + UPPER_LIP_SHARE * gap
        motion[WIDTH] = landmarks.span(self.shape, landmarks.MOUTH_CORNERS)[0] / 2
        motion[THICKNESS] = landmarks.span(self.shape, landmarks.LIPS_OUTER)[1] - gap
        motion[CORNERS] = y[landmarks.MOUTH_CORNERS] - (upper_lip + lower_lip) / 2
        motion[INNER_BROWS] = y[landmarks.INNER_BROWS].mean()
        motion[OUTER_BROWS] = y[landmarks.OUTER_BROWS]

        upper_lids, lower_lids = self.shape[landmarks.UPPER_LIDS], self.shape[landmarks.LOWER_LIDS]
        motion[LIDS] = (lower_lids - upper_lids)[:, landmarks.LID_MIDDLE, 1]
        sockets = upper_lids[:, [0, -1]].mean((0, 1))
        motion[GAZE] = (self.shape[landmarks.IRISES].mean(0) - sockets)[:2]
        return motion
