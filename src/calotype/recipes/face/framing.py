"""Cutting a face out of a photo as the training images were cut, and putting its edit back."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np

from calotype.errors import CalotypeError, UsageError
from calotype.media.faces.boxes import Box, crop, paste, resize
from calotype.media.faces.detection import default_detector, detect_faces, find_face, pick_face

log = logging.getLogger(__name__)

CELEBA_FRAMING = (1.6, 0.1)
"""A training image's side, and the height of its centre above the face's, both in sides of the detector's box."""

_SURVEY_SIDE = 64
_SURVEY_MARGIN = 16
_FEWEST_FACES = 3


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


def locate(photo: np.ndarray, size: int, framing: Sequence[float], *, search: bool, number: int | None = None) -> Box:
    """The square to edit, around face `number` from the left or else the largest.

    A photo that is no larger than a training image is taken to be framed like one.
    """
    if number is not None and not search:
        raise UsageError("A face crop has one face, so there is none to choose. Leave out --face or --no-crop.")
    if not search or (min(photo.shape[:2]) <= size and number is None):
        return central_square(photo)
    if face := pick_face(photo, default_detector(), number, "The photo"):
        growth, lift = framing
        return face.grown(growth, lift=lift)
    if photo.shape[0] != photo.shape[1]:
        raise CalotypeError("No face was found. Crop the photo as the training images are cropped, and add --no-crop.")
    log.warning("No face was found in a square photo, so it is taken whole, as with --no-crop.")
    return central_square(photo)


def put_back(photo: np.ndarray, box: Box, edited: np.ndarray, *, keep_detail: bool) -> np.ndarray:
    """Return `photo` with the `edited` square in its place.

    With `keep_detail` only the change is enlarged, so the photo keeps what is too fine for the networks.
    """
    face = resize(edited, box.side, box.side)
    if keep_detail:
        before = resize(crop(photo, box, len(edited)), box.side, box.side)
        face = (crop(photo, box, box.side) + face.astype(np.int16) - before).clip(0, 255).astype(np.uint8)
    whole = box == (0, 0, len(photo)) and photo.shape == face.shape
    return face if whole else paste(photo, face, box)
