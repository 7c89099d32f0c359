"""A decoded image, and the arithmetic on its samples."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calotype.media.images.tags import Tags

Pixels = NDArray[Any]


@dataclass
class Picture:
    pixels: Pixels
    """Upright RGB, height x width x 3, uint8 or uint16."""
    alpha: Pixels | None = None
    """Height x width, of the pixels' type, not premultiplied."""
    profile: bytes | None = None
    """The ICC profile of these RGB pixels; without one they are sRGB."""
    tags: Tags = field(default_factory=Tags)
    was_grey: bool = False
    """Whether its file had one channel. It is then written with one, unless it has gained colour."""


def eight_bit(samples: Pixels) -> Pixels:
    if samples.dtype == np.uint8:
        return samples
    table: Pixels = ((np.arange(65536) + 128) // 257).astype(np.uint8)
    return np.asarray(table[samples])


def is_grey(pixels: Pixels) -> bool:
    red, green, blue = np.moveaxis(pixels, 2, 0)
    return np.array_equal(red, green) and np.array_equal(red, blue)


def on_white(pixels: Pixels, alpha: Pixels | None) -> Pixels:
    """Lay pixels on a white background."""
    if alpha is None:
        return pixels
    white = np.iinfo(pixels.dtype).max
    ink = (white - pixels) * alpha[..., None].astype(np.min_scalar_type(white * white))
    return np.asarray(white - (ink + white // 2) // white, pixels.dtype)


def upright(samples: Pixels, orientation: object) -> Pixels:
    """Undo an EXIF orientation. Anything outside 2 to 8 means upright already."""
    if orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        samples = samples[:, ::-1]
    if orientation in (3, 4, 7, 8):
        samples = samples[::-1]
    return np.ascontiguousarray(samples)


def unpremultiplied(colour: Pixels, alpha: Pixels) -> Pixels:
    peak = np.iinfo(colour.dtype).max
    gain = np.float32(peak) / np.maximum(alpha, 1)[..., None]
    return np.asarray(np.minimum(np.rint(colour * gain), peak), colour.dtype)


def fill_hidden(pixels: Pixels, visible: Pixels) -> Pixels:
    """Give each invisible pixel the colour of a visible one nearby, so that no filter can bring it out."""
    if visible.all():
        return pixels
    if not visible.any():
        return np.full_like(pixels, np.iinfo(pixels.dtype).max)
    coarse, known = pixels[::2, ::2].copy(), visible[::2, ::2].copy()
    for top, left in ((0, 1), (1, 0), (1, 1)):
        corner = visible[top::2, left::2]
        area = np.s_[: corner.shape[0], : corner.shape[1]]
        np.copyto(coarse[area], pixels[top::2, left::2], where=corner[..., None])
        known[area] |= corner
    filled = fill_hidden(coarse, known).repeat(2, 0).repeat(2, 1)
    return np.where(visible[..., None], pixels, filled[: pixels.shape[0], : pixels.shape[1]])
