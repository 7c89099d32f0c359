"""`small` trains on any labelled pictures. On photos of faces it can do far better, with two downloads."""

import logging
from pathlib import Path

import numpy as np

from calotype.engine.config.settings import Overrides
from calotype.errors import CalotypeError
from calotype.media.files.finding import IMAGE_SUFFIXES, walk
from calotype.nn.backbones import load_backbone
from calotype.recipes.face.meshes import meshes_of
from calotype.recipes.face.settings import SMALL_ON_FACES

log = logging.getLogger(__name__)

_SURVEYED_IMAGES, _FEWEST_IMAGES = 24, 100
_SHARE_OF_FACES = 0.75


def suit_small(root: Path) -> Overrides:
    try:
        if not _holds_faces(root.parent if root.is_file() else root):
            return {}
        load_backbone(SMALL_ON_FACES["loss.backbone"], features_only=True)
    except (CalotypeError, OSError) as error:
        log.warning("Using the compact networks, which draw rougher faces than the guided ones. %s", error)
        return {}
    return SMALL_ON_FACES


def _holds_faces(folder: Path) -> bool:
    images = [path for path in walk(folder) if path.suffix.lower() in IMAGE_SUFFIXES] if folder.is_dir() else []
    if len(images) < _FEWEST_IMAGES:
        return False
    meshes = meshes_of(images[:: len(images) // _SURVEYED_IMAGES])
    return bool(np.isfinite(meshes[:, 0, 0]).mean() >= _SHARE_OF_FACES)
