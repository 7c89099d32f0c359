"""Restoring an array or a PIL image into one of the same kind."""

from typing import Any

import numpy as np
from PIL import Image

from calotype.media.images import ImageLike, as_picture
from calotype.media.images.picture import eight_bit
from calotype.restoration.restorer import Restorer


def restore_like(restorer: Restorer, image: ImageLike) -> Any:
    """An array keeps its channels and type, and a PIL image becomes RGB or RGBA."""
    picture = restorer.picture(as_picture(image), "The image")
    samples = picture.pixels if picture.alpha is None else np.dstack([picture.pixels, picture.alpha])
    if isinstance(image, Image.Image):
        result = Image.fromarray(eight_bit(samples))
        result.info = {"icc_profile": picture.profile} if picture.profile else {}
        return result
    if isinstance(image, np.ndarray):
        channels = np.atleast_3d(image).shape[2]
        samples = samples[..., -channels:].reshape(samples.shape[:2] + image.shape[2:])
        if image.dtype.kind == "f":
            return (samples / np.float32(65535)).astype(image.dtype, copy=False)
    return samples
