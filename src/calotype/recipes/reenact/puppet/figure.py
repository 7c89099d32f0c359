"""A picture and its face, ready to be redrawn under any motion."""

from functools import cached_property

import numpy as np

from calotype.media.faces import landmarks
from calotype.recipes.reenact.puppet.drawing import flat
from calotype.recipes.reenact.puppet.eyes import Eye
from calotype.recipes.reenact.puppet.face import EXPRESSION, GAZE, LIDS, POSE, Face
from calotype.recipes.reenact.puppet.head import Head
from calotype.recipes.reenact.puppet.mouth import Mouth
from calotype.recipes.reenact.puppet.retargeting import SHUT, eased
from calotype.recipes.reenact.puppet.skin import Skin

_NO_CHANGE = 1e-4


class Puppet:
    """Each part is prepared when it is first moved.

    A frame of a video is not `cut` from its background, because the cut would flicker.
    """

    def __init__(self, face: Face, *, cut: bool) -> None:
        self.picture, self.face, self._cut = face.picture, face, cut
        self.motion = face.motion
        """Its own, from which changes count."""

    def draw(self, motion: np.ndarray) -> np.ndarray:
        change = eased(self.motion, motion)
        picture = self.picture.copy()
        if np.abs(change[EXPRESSION]).max() > _NO_CHANGE:
            self._draw_eyes(picture, change)
            self._mouth.hide_teeth(picture, change)
            moved = self._skin.moved(change)
            self._skin.draw(picture, moved)
            self._mouth.draw(picture, moved, change)
        if np.abs(change[POSE]).max() > _NO_CHANGE:
            picture = self._head.draw(picture, change)
        return picture

    def _draw_eyes(self, picture: np.ndarray, change: np.ndarray) -> None:
        placement = self.face.placement
        gaze = complex(placement.scale * flat(placement.rotation[:, :2] @ change[GAZE]))
        for eye, gap, widening in zip(self._eyes, self.motion[LIDS], change[LIDS], strict=True):
            if gap > SHUT:
                eye.draw(picture, float(1 + widening / gap), gaze)

    @cached_property
    def _eyes(self) -> list[Eye]:
        places = flat(self.face.points)
        lids = zip(places[landmarks.UPPER_LIDS], places[landmarks.LOWER_LIDS], strict=True)
        return [Eye(self.picture, upper, lower) for upper, lower in lids]

    @cached_property
    def _skin(self) -> Skin:
        return Skin(self.face)

    @cached_property
    def _mouth(self) -> Mouth:
        return Mouth(self.face, np.max([eye.white() for eye in self._eyes], axis=0))

    @cached_property
    def _head(self) -> Head:
        return Head(self.face, cut=self._cut)
