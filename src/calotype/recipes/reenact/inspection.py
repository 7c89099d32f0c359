"""Noticing when a trained network has bent a face out of shape."""

import logging

import numpy as np

from calotype.errors import CalotypeError
from calotype.media.faces.mesh import face_mesh
from calotype.recipes.reenact.shots import Shot
from calotype.recipes.reenact.signals import shape_drift

log = logging.getLogger(__name__)

_MOST_DRIFT = 0.022
"""Sound results of `small` drift by up to 0.011, and melted ones by 0.035 or more."""
_REMEDY = "Look before you use it; try --relative, a lower strength, or the default model."


class Inspection:
    """Keeps the first frame and the one that moved furthest, to compare their faces with the source's."""

    def __init__(self) -> None:
        self._kept: list[tuple[Shot, np.ndarray]] = []
        self._furthest = -1.0

    def note(self, shots: list[Shot], frames: list[np.ndarray], distances: list[float]) -> None:
        for number, (frame, distance) in enumerate(zip(frames, distances, strict=True)):
            shot = shots[number % len(shots)]
            if shot.has_face and distance > self._furthest:
                self._kept, self._furthest = [*self._kept[:1], (shot, frame)], distance

    def report(self) -> None:
        try:
            mesh = face_mesh()
        except CalotypeError as error:
            log.warning("The result was not checked for a deformed face. %s", error)
            return
        for shot, frame in self._kept:
            before, after = mesh.find(shot.pixels, shot.face), mesh.find(frame, shot.face)
            if before is None:
                log.warning("The source shows no clear face, so the result may be deformed. %s", _REMEDY)
                return
            if after is None or shape_drift(before, after) > _MOST_DRIFT:
                log.warning("This model seems to have deformed the face. %s", _REMEDY)
                return
