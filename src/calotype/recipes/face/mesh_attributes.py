"""Attributes that the face mesh can read. They are model-labelled: no person has looked at the images."""

from collections.abc import Callable, Sequence

import numpy as np

from calotype.media.faces import landmarks
from calotype.media.faces.landmarks import Placement, span
from calotype.media.faces.mesh import face_mesh
from calotype.media.text.tables import plain_name


def mouth_corners(shape: np.ndarray) -> tuple[float, float]:
    """How far apart the corners are, and how far above the middle of the upper lip, in eye distances."""
    upper_lip = shape[[landmarks.LIPS_OUTER[0], landmarks.LIPS_INNER[0]], 1].mean()
    width = np.linalg.norm(span(shape, landmarks.MOUTH_CORNERS))
    return float(width), float(upper_lip - shape[landmarks.MOUTH_CORNERS, 1].mean())


# The limits were set by looking at FairFace's training faces, sorted by each measure.
READERS: dict[str, Callable[[np.ndarray], bool]] = {
    "Smiling": lambda shape: sum(mouth_corners(shape)) > 0.635,
    "Mouth_Open": lambda shape: span(shape, landmarks.LIPS_INNER)[1] > 0.06,
}


def reader_named(name: str) -> str | None:
    """The key in READERS that `name` spells, in any letter case."""
    return next((known for known in READERS if plain_name(known) == plain_name(name)), None)


def from_the_front(mesh: np.ndarray) -> np.ndarray:
    """The points without the head's turn and size."""
    points = mesh.astype(np.float64)
    return Placement.fit(face_mesh().typical, points).undo(points)


def read_from_mesh(mesh: np.ndarray, names: Sequence[str]) -> np.ndarray:
    shape = from_the_front(mesh)
    return np.array([READERS[name](shape) for name in names], bool)
