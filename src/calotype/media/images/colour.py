"""Colour profiles, through Little CMS."""

import io
from functools import cache, lru_cache
from typing import Any

import numpy as np
from PIL import Image

from calotype.media.files.log_once import log_once
from calotype.media.images.picture import Picture, Pixels, eight_bit

_SPACES = {"RGB": b"RGB ", "L": b"GRAY", "CMYK": b"CMYK"}


def usable_profile(profile: bytes | None, mode: str, source: str) -> bytes | None:
    """`profile` if it describes pixels of this mode. Editors leave stale ones, which viewers ignore."""
    if not profile or (profile[16:20] != _SPACES[mode] and profile[16:20] in _SPACES.values()):
        return None
    if _transform(profile, mode) is None:
        log_once(f"{source} has a damaged colour profile; reading it without.")
        return None
    return profile


@cache
def adobe_rgb_profile() -> bytes:
    import imagecodecs

    return bytes(imagecodecs.cms_profile("adobergb"))


def srgb_pixels(picture: Picture) -> Pixels:
    """The picture's colours as 8-bit sRGB."""
    if picture.profile is None or _is_srgb(picture.profile):
        return eight_bit(picture.pixels)
    if picture.pixels.dtype == np.uint8:
        return _convert(Image.fromarray(picture.pixels), picture.profile)
    # Pillow converts only 8 bits, which would band the shadows of a linear or very wide space.
    import imagecodecs

    pixels = np.ascontiguousarray(picture.pixels)
    srgb = imagecodecs.cms_profile("srgb")
    return eight_bit(
        imagecodecs.cms_transform(pixels, picture.profile, srgb, colorspace="rgb", outcolorspace="rgb", intent=1)
    )


def grey_to_srgb(grey: Pixels, profile: bytes) -> Pixels:
    curve = _convert(Image.frombytes("L", (256, 1), bytes(range(256))), profile)[0, :, 1]
    peak = np.iinfo(grey.dtype).max
    table = np.interp(np.linspace(0, 255, peak + 1), np.arange(256), curve * (peak / 255))
    return np.asarray(np.rint(table).astype(grey.dtype)[grey])


def cmyk_to_srgb(inks: Pixels, profile: bytes | None) -> Pixels:
    if profile is None:
        peak = np.iinfo(inks.dtype).max
        paper = peak - inks.astype(np.uint32)
        return np.asarray((paper[..., :3] * paper[..., 3:] + peak // 2) // peak, inks.dtype)
    size = (inks.shape[1], inks.shape[0])
    pixels = _convert(Image.frombytes("CMYK", size, eight_bit(inks).tobytes()), profile)
    return pixels if inks.dtype == np.uint8 else pixels.astype(np.uint16) * 257


def _convert(image: Image.Image, profile: bytes) -> Pixels:
    return np.array(_transform(profile, image.mode).apply(image))


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> Any:
    from PIL import ImageCms

    try:
        return ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(io.BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            ImageCms.Intent.RELATIVE_COLORIMETRIC,
            ImageCms.Flags.BLACKPOINTCOMPENSATION,
        )
    except (ImageCms.PyCMSError, OSError):
        return None


@lru_cache(maxsize=16)
def _is_srgb(profile: bytes) -> bool:
    """Judged by effect, since sRGB profiles come under dozens of names."""
    lattice = (np.indices((6, 6, 6)).reshape(3, -1).T[None] * 51).astype(np.uint8)
    return bool(np.abs(_convert(Image.fromarray(lattice), profile).astype(int) - lattice).max() <= 2)
