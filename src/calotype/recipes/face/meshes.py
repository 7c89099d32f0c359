"""The face mesh of each image of a data set, which is found once and cached."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from calotype.errors import CalotypeError
from calotype.media.faces.boxes import crop
from calotype.media.faces.mesh import face_mesh
from calotype.media.files.background import batched
from calotype.media.files.cache_folder import cache_folder
from calotype.media.files.progress import with_progress
from calotype.media.images import read_rgb
from calotype.recipes.face.framing import central_square

NO_FACE = "the face mesh finds no face in it"

_POINTS = 478
_BATCH = 8
_LARGEST_SIDE = 256


def meshes_of(paths: Sequence[Path]) -> np.ndarray:
    """N x 478 x 3, where each image's central square runs from -1 to 1. An image without a face has NaN."""
    meshes = np.full((len(paths), _POINTS, 3), np.nan, np.float16)
    missing = {}
    for index, path in enumerate(paths):
        file = cache_folder() / "meshes" / f"{hashlib.sha256(path.read_bytes()).hexdigest()[:32]}.npy"
        try:
            meshes[index] = np.load(file)
        except (OSError, ValueError, EOFError):
            missing[index] = file
    batches = list(batched(missing, _BATCH))
    for batch in with_progress(batches, len(batches), "Finding face meshes"):
        squares = {}
        for index in batch:
            with suppress(CalotypeError):  # Whoever needs its pixels reports it.
                squares[index] = _square(paths[index])
        found = face_mesh().find_in_crops(list(squares.values())) if squares else []
        for (index, square), points in zip(squares.items(), found, strict=True):
            if points is not None:
                meshes[index] = 2 * points / len(square) - (1, 1, 0)
            _keep(missing[index], meshes[index])
    return meshes


def _square(path: Path) -> np.ndarray:
    picture = read_rgb(path)
    box = central_square(picture)
    return crop(picture, box, min(box.side, _LARGEST_SIDE))


def _keep(file: Path, mesh: np.ndarray) -> None:
    with suppress(OSError):  # A missing or torn file only costs time.
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, mesh)
