"""Cutting a face out of a photo as the training images were cut, and putting its edit back."""

import logging
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from calotype.errors import CalotypeError, UsageError
from calotype.media.faces.boxes import Box, crop, paste, resize
from calotype.media.faces.detection import default_detector, detect_faces, find_face, pick_face
from calotype.media.faces.mesh import face_mesh

log = logging.getLogger(__name__)

Face = int | Literal["all"] | None
"""A number counts from 1 on the left, and None is the largest."""

CELEBA_FRAMING = (1.6, 0.1)
"""A training image's side, and the height of its centre above the face's, both in sides of the detector's box."""

_SURVEY_SIDE = 64
_SURVEY_MARGIN = 16
_FEWEST_FACES = 3
_MORPH_MARGIN = 1.7
_SURE_LOGIT = 3
"""The mesh gives 99 in 100 real faces more than 6, and a pattern that it mistakes for one about 2."""


def central_square(picture: np.ndarray) -> Box:
    height, width = picture.shape[:2]
    side = min(height, width)
    return Box((width - side) // 2, (height - side) // 2, side)


def measure_framing(images: Iterable[np.ndarray]) -> list[float]:
    """How square training images frame their faces. Without enough faces among them, CelebA's is assumed."""
    margins = [(_SURVEY_MARGIN, _SURVEY_MARGIN)] * 2 + [(0, 0)]
    padded = (np.pad(resize(image, _SURVEY_SIDE, _SURVEY_SIDE), margins, mode="edge") for image in images)
    # The offline detector, whose boxes are as large as YuNet's, keeps training free of downloads.
    found = (find_face(image, detect_faces) for image in padded)
    faces = [face for face in found if face]
    if len(faces) < _FEWEST_FACES:
        return list(CELEBA_FRAMING)
    middle = _SURVEY_MARGIN + _SURVEY_SIDE / 2
    framings = [(_SURVEY_SIDE / face.side, (face.centre[1] - middle) / face.side) for face in faces]
    return [round(float(value), 2) for value in np.median(framings, axis=0)]


def locate(
    photo: np.ndarray, size: int, framing: Sequence[float], *, search: bool, face: Face, box: Box | None
) -> list[Box]:
    """The squares to edit. A photo that is no larger than a training image is taken to be framed like one."""
    if [not search, face is not None, box is not None].count(True) > 1:
        raise UsageError("--face, --box and --no-crop each say where the face is. Give only one of them.")
    if box:
        return [box]
    if not search or (min(photo.shape[:2]) <= size and face is None):
        return [central_square(photo)]
    detector = default_detector()
    found = sorted(detector(photo)) if face == "all" else [pick_face(photo, detector, face, "The photo")]
    if any(found):
        growth, lift = framing
        return [each.grown(growth, lift=lift) for each in found if each]
    if photo.shape[0] != photo.shape[1]:
        raise CalotypeError(
            "No face was found. Say where it is with --box LEFT,TOP,SIDE, or crop it and add --no-crop."
        )
    log.warning("No face was found in a square photo, so it is tried whole, as with --no-crop.")
    return [central_square(photo)]


def around_mesh(photo: np.ndarray, rough: Box) -> tuple[Box, np.ndarray]:
    """A square that holds all that a morph changes of the face at `rough`, and the face's points in the square."""
    crop(photo, rough, 1)  # Refuses a box that lies outside.
    points = face_mesh().find(photo, rough, any_way_up=True)
    if points is None or not _is_face_at(photo, points, rough):
        raise CalotypeError(
            f"The face mesh finds no face at {rough.left},{rough.top},{rough.side}. It needs both eyes in view."
        )
    low, high = points[:, :2].min(0), points[:, :2].max(0)
    x, y = (low + high) / 2
    box = Box.around(x, y, _MORPH_MARGIN * (high - low).max())
    return box, points - (box.left, box.top, 0)


def _is_face_at(photo: np.ndarray, points: np.ndarray, box: Box) -> bool:
    is_inside = np.abs(points[:, :2].mean(0) - box.centre).max() < box.side / 2
    return bool(is_inside and face_mesh().look_again(photo, points)[1] > _SURE_LOGIT)


def put_back(photo: np.ndarray, box: Box, edited: np.ndarray, *, keep_detail: bool) -> np.ndarray:
    """Return `photo` with the `edited` square in its place.

    With `keep_detail` only the change is enlarged, so the photo keeps what is too fine for the networks.
    """
    face = resize(edited, box.side, box.side)
    if keep_detail and len(edited) != box.side:
        before = resize(crop(photo, box, len(edited)), box.side, box.side)
        face = (crop(photo, box, box.side) + face.astype(np.int16) - before).clip(0, 255).astype(np.uint8)
    whole = box == (0, 0, len(photo)) and photo.shape == face.shape
    return face if whole else paste(photo, face, box)
