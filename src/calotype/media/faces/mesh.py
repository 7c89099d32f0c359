"""The 478 points of a face: found in a picture, and followed through a clip."""

import cmath
import math
import zipfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from calotype.media.faces.boxes import Box, crop
from calotype.media.faces.detection import default_detector, find_face
from calotype.media.faces.landmarks import EYE_CORNERS, span
from calotype.media.faces.mesh_network import SIDE, MeshNetwork
from calotype.media.faces.published import FACE_LANDMARKER

_MARGIN = 1.5
"""The network wants a square of this many faces across, in which the eyes are level."""
_CROP_MARGIN = 1.2
_LEVEL = math.radians(5)
_TILTS, _TURNS = (0, 45, -45), (90, -90, 180)
_SLACK, _LOOSE = 0.03, 0.12
"""A square that is off by less than the first is kept; one that is off by more than the second is looked at again."""
_FURTHEST = 1.0
"""Points that are further than this from their box, in its sides, are someone else's."""

Sight = tuple[np.ndarray, Box | None]
"""A uint8 RGB picture, and a box from brow to chin around the face if that is known."""


class _Square(NamedTuple):
    centre: complex
    across: complex
    """From its left edge to its right."""

    @classmethod
    def around(cls, points: np.ndarray) -> "_Square":
        low, high, eyes = points[:, :2].min(0), points[:, :2].max(0), complex(*span(points, EYE_CORNERS)[:2])
        direction = 1 if abs(cmath.phase(eyes)) < _LEVEL else eyes / abs(eyes)
        return cls(complex(*(low + high) / 2), complex(_MARGIN * (high - low).max() * direction))

    def distance(self, other: "_Square") -> float:
        return max(abs(self.centre - other.centre), abs(self.across - other.across) / 2) / abs(self.across)

    def cut(self, picture: np.ndarray) -> np.ndarray:
        reach = 0.72 * abs(self.across)
        left, top = (max(int(middle - reach), 0) for middle in (self.centre.real, self.centre.imag))
        near = picture[top : top + int(2 * reach) + 2, left : left + int(2 * reach) + 2]
        if not near.size:
            return np.zeros((SIDE, SIDE, 3), np.uint8)
        corner = self.centre - self.across * (1 + 1j) / 2 - complex(left, top)
        image = Image.fromarray(near)
        if self.across == abs(self.across):  # Resizing takes a quarter of the time of turning.
            side, x, y = abs(self.across), math.floor(corner.real), math.floor(corner.imag)
            padded = image.crop((x, y, x + int(side) + 2, y + int(side) + 2))
            area = corner.real - x, corner.imag - y, corner.real - x + side, corner.imag - y + side
            return np.asarray(padded.resize((SIDE, SIDE), Image.Resampling.BILINEAR, area))
        shrink = max(round(abs(self.across) / SIDE), 1)
        step, corner = self.across / SIDE / shrink, corner / shrink
        matrix = step.real, -step.imag, corner.real, step.imag, step.real, corner.imag
        turned = image.reduce(shrink).transform((SIDE, SIDE), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
        return np.asarray(turned)

    def in_picture(self, points: np.ndarray) -> np.ndarray:
        step = self.across / SIDE
        places = self.centre + step * (points[:, 0] + 1j * points[:, 1] - SIDE * (1 + 1j) / 2)
        return np.stack([places.real, places.imag, points[:, 2] * abs(step)], 1).astype(np.float64)


class FaceMesh:
    """Points are 478 x 3, in pixels from the picture's top left corner."""

    def __init__(self, path: Path) -> None:
        with zipfile.ZipFile(path) as bundle:
            self.network = MeshNetwork(bundle.read("face_landmarks_detector.tflite"))
            geometry = bundle.read("geometry_pipeline_metadata_landmarks.binarypb")
        self.typical, self.triangles = _read_geometry(geometry)
        """An average face without its irises, measured from between the eyes in eye distances, and its surface."""

    def find(self, picture: np.ndarray, box: Box | None = None, *, any_way_up: bool = False) -> np.ndarray | None:
        """Return the points of the face at `box`, which may be rough, or else of the largest."""
        box = _detect(picture, box)
        centre, side = complex(*box.centre), _MARGIN * box.side
        tilts = _TILTS + _TURNS if any_way_up else _TILTS
        squares = [_Square(centre, side * cmath.exp(1j * math.radians(tilt))) for tilt in tilts]
        points, _ = max(self.look([picture] * len(squares), squares), key=lambda look: look[1])
        for _ in range(2):
            points, logit = self.look_again(picture, points)
        return points if logit > 0 else None

    def find_in_crops(self, crops: Sequence[np.ndarray]) -> list[np.ndarray | None]:
        """As `find`, for square pictures that a face nearly fills. It seldom needs the detector."""
        squares = [_Square(len(crop) * (1 + 1j) / 2, _CROP_MARGIN * len(crop)) for crop in crops]
        squares = [_Square.around(points) for points, _ in self.look(crops, squares)]
        looks = zip(crops, squares, self.look(crops, squares), strict=True)
        return [
            points if logit > 0 and square.distance(_Square.around(points)) < _LOOSE else self.find(crop)
            for crop, square, (points, logit) in looks
        ]

    def look_again(self, picture: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the points in a square that fits these rough ones, and the logit that there is a face."""
        return self.look([picture], [_Square.around(points)])[0]

    def look(self, pictures: Sequence[np.ndarray], squares: Sequence[_Square]) -> list[tuple[np.ndarray, float]]:
        """Return the points in each picture's square, and the logit that there is a face."""
        crops = [square.cut(picture) for picture, square in zip(pictures, squares, strict=True)]
        points, logits = self.network(np.stack(crops))
        return [(square.in_picture(own), logit) for square, own, logit in zip(squares, points, logits, strict=True)]


class Follower:
    """Gives the points in each batch of a clip's frames, looking where the face was last."""

    def __init__(self, mesh: FaceMesh) -> None:
        self.mesh = mesh
        self._square: _Square | None = None

    def __call__(self, sights: Sequence[Sight]) -> list[np.ndarray | None]:
        if not sights:
            return []
        if self._square is None:
            first = self.mesh.find(*sights[0])
            if first is None:
                return [None, *self(sights[1:])]
            self._square = _Square.around(first)
        square = self._square
        looks = self.mesh.look([picture for picture, _ in sights], [square] * len(sights))
        found = [self._confirm(sight, square, *look) for sight, look in zip(sights, looks, strict=True)]
        latest = None if found[-1] is None else _Square.around(found[-1])
        # A square that stays put gives a still face the same points in every frame.
        if latest is None or square.distance(latest) > _SLACK:
            self._square = latest
        return found

    def _confirm(self, sight: Sight, square: _Square, points: np.ndarray, logit: float) -> np.ndarray | None:
        picture, box = sight
        better = _Square.around(points)
        if logit > 0 and square.distance(better) > _LOOSE:
            points, logit = self.mesh.look_again(picture, points)
        strayed = box is not None and abs(better.centre - complex(*box.centre)) > _FURTHEST * box.side
        return points if logit > 0 and not strayed else self.mesh.find(picture, box)


def _detect(picture: np.ndarray, rough: Box | None) -> Box:
    """The detector's box nearest a `rough` one, or its largest. Failing that, the face is taken to be there."""
    if rough is None:
        height, width = picture.shape[:2]
        return find_face(picture) or Box.around(width / 2, height / 2, 0.6 * max(height, width))
    near = rough.grown(1.8)
    scale = near.side / SIDE
    faces = []
    for face in default_detector()(crop(picture, near, SIDE)):
        x, y = face.centre
        faces.append(Box.around(near.left + scale * x, near.top + scale * y, scale * face.side))
    return min(faces, key=lambda face: face.distance(rough), default=rough)


def face_mesh() -> FaceMesh:
    """The published mesh, fetched at its first use."""
    (path,) = FACE_LANDMARKER.fetch()
    return _load(path)


_load = cache(FaceMesh)


def _read_geometry(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Read the protocol buffer by its field numbers: 1 is the mesh, in which 3 holds x, y, z, u, v and 4 corners."""
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.unknown_fields import UnknownFieldSet

    def values(message: bytes, number: int) -> list[Any]:
        return [field.data for field in UnknownFieldSet(Empty.FromString(message)) if field.field_number == number]

    (mesh,) = values(content, 1)
    vertices = np.array(values(mesh, 3), np.uint32).view(np.float32).reshape(-1, 5)
    points = vertices[:, :3] * np.array([1.0, -1.0, -1.0])
    points = (points - points[EYE_CORNERS].mean(0)) / np.linalg.norm(span(points, EYE_CORNERS))
    return points, np.array(values(mesh, 4)).reshape(-1, 3)
