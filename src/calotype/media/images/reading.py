"""Any image as upright RGB or grey."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from calotype.errors import CalotypeError, UsageError
from calotype.media.files.finding import open_file
from calotype.media.files.log_once import log_once
from calotype.media.files.typed_paths import typed_path
from calotype.media.images.colour import cmyk_to_srgb, grey_to_srgb, srgb_pixels, usable_profile
from calotype.media.images.decoding import decode, from_pillow, refusing_damage
from calotype.media.images.picture import (
    Picture,
    Pixels,
    eight_bit,
    fill_hidden,
    on_white,
    unpremultiplied,
    upright,
)
from calotype.media.images.raw import RawImage, mode_of, sixteen_bit
from calotype.media.images.tag_reading import read_tags

ImageLike = Image.Image | Pixels | str | Path

# Filters overshoot a little. Floats past these are on some other scale, such as 0 to 255.
_FLOAT_FLOOR, _FLOAT_CEILING = -0.25, 2


def read_picture(path: Path) -> Picture:
    """The image with its alpha, 16 bits, colour profile and tags, for a result that lines up with it."""
    with open_file(path) as file:
        raw = decode(file, str(path))
        tags = read_tags(file, raw.info)
    return replace(_filled_picture(raw, str(path)), tags=tags)


def read_rgb(path: str | Path) -> Pixels:
    """Return the image at `path` as height x width x 3, uint8: upright, in sRGB, laid on white."""
    return _rgb(read_raw(typed_path(path)), str(path))


def read_grey(path: Path) -> Pixels:
    """Height x width, uint8: the luma of `read_rgb`."""
    return _grey(read_raw(path), str(path))


def decode_rgb(data: bytes, source: str) -> Pixels:
    return _rgb(decode(io.BytesIO(data), source), source)


def decode_grey(data: bytes, source: str) -> Pixels:
    return _grey(decode(io.BytesIO(data), source), source)


def as_rgb(image: ImageLike) -> Pixels:
    """What `read_rgb` gives, from a path, a Pillow image or an array (uint8, uint16, or floats up to 1)."""
    return _rgb(*_as_raw(image))


def as_picture(image: ImageLike) -> Picture:
    """What `read_picture` gives, less the tags, from whatever `as_rgb` takes."""
    return _filled_picture(*_as_raw(image))


def read_raw(path: Path) -> RawImage:
    with open_file(path) as file:
        return decode(file, str(path))


def _as_raw(image: ImageLike) -> tuple[RawImage, str]:
    if isinstance(image, str | Path):
        return read_raw(typed_path(image)), str(image)
    if isinstance(image, Image.Image):
        with refusing_damage("The image"):
            return from_pillow(image), "The image"
    array = np.asarray(image)
    samples = np.atleast_3d(array)
    if array.ndim not in (2, 3) or not array.size or samples.shape[2] > 4:
        raise UsageError(f"An image must be height x width, with 1 to 4 channels last; got {array.shape}.")
    return RawImage(samples.copy(), mode_of(samples)), "The array"


def _rgb(raw: RawImage, source: str) -> Pixels:
    picture = _picture(raw, source)
    return on_white(srgb_pixels(picture), None if picture.alpha is None else eight_bit(picture.alpha))


def _grey(raw: RawImage, source: str) -> Pixels:
    if raw.samples.shape[2] == 1 and raw.samples.dtype == np.uint8 and not raw.profile:
        return upright(raw.samples[..., 0], raw.orientation)
    return np.array(Image.fromarray(_rgb(raw, source)).convert("L"))


def _filled_picture(raw: RawImage, source: str) -> Picture:
    picture = _picture(raw, source)
    if picture.alpha is not None:
        picture.pixels = fill_hidden(picture.pixels, picture.alpha > 0)
    return picture


def _picture(raw: RawImage, source: str) -> Picture:
    samples = upright(_unsigned(raw.samples, source), raw.orientation)
    if raw.white is not None and raw.white < 65535:
        samples = sixteen_bit(samples, raw.white)
    channels = len(raw.mode)
    colour, alpha = samples[..., :channels], None
    if samples.shape[2] > channels:
        alpha = samples[..., channels].copy()
        colour = unpremultiplied(colour, alpha) if raw.premultiplied else colour
    profile = usable_profile(raw.profile, raw.mode, source)
    if raw.mode == "RGB":
        return Picture(np.ascontiguousarray(colour), alpha, profile)
    if raw.mode == "CMYK":
        return Picture(cmyk_to_srgb(colour, profile), alpha)
    return Picture((grey_to_srgb(colour, profile) if profile else colour).repeat(3, axis=2), alpha, was_grey=True)


def _unsigned(samples: Pixels, source: str) -> Pixels:
    """The samples as uint8 or uint16, scaled by their type and never by their content."""
    if samples.dtype == np.uint8:
        return samples
    if samples.dtype.kind == "b":
        return samples * np.uint8(255)
    if samples.dtype.kind == "u" and samples.itemsize == 2:
        return samples.astype(np.uint16, copy=False)
    if samples.dtype.kind != "f":
        raise CalotypeError(f"{source} holds {samples.dtype} values, whose white is unknown. Use uint8 or uint16.")
    low, high = samples.min(), samples.max()
    if not _FLOAT_FLOOR <= low <= high <= _FLOAT_CEILING:
        raise CalotypeError(
            f"{source} holds floats from {low:g} to {high:g}, but black must be 0 and white 1. "
            "Scale or tone-map it, or use 8 or 16 bits."
        )
    if low < -0.01 or high > 1.01:
        log_once(f"{source} holds floats from {low:g} to {high:g}; clipping them to between 0 and 1.")
    return np.asarray(np.rint(samples.astype(np.float32).clip(0, 1) * 65535), np.uint16)
