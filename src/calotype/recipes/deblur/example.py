"""Shaken photos to try a model on, made from scikit-image's."""

from pathlib import Path
from typing import Any

import numpy as np

from calotype.media.images import write_image
from calotype.recipes.deblur.augmentation import from_light, to_light
from calotype.recipes.deblur.shake.kernels import convolve, path_kernel
from calotype.recipes.deblur.shake.simulation import camera_path

_SHAKE = 19


def shaken_photos() -> dict[str, np.ndarray]:
    """Each under a random shake of its own, with a little noise."""
    from skimage import data

    random, photos = np.random.default_rng(0), {}
    for name, photo in {"astronaut": data.astronaut(), "cat": data.chelsea(), "coffee": data.coffee()}.items():
        blurred = from_light(convolve(to_light(photo), path_kernel(camera_path(_SHAKE, random), _SHAKE)))
        photos[name] = (blurred + random.normal(0, 1, blurred.shape)).round().clip(0, 255).astype(np.uint8)
    return photos


def write_example(folder: Path) -> dict[str, Any]:
    write_image(photo := folder / "shaken.png", shaken_photos()["astronaut"])
    return {"photos": [photo]}
