"""Writing images, in the format that the suffix names."""

import io
import logging
import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from PIL.ExifTags import Base

from calotype import atomic
from calotype.errors import CalotypeError, UsageError
from calotype.media.files.finding import WRITTEN_IMAGE_SUFFIXES
from calotype.media.files.typed_paths import typed_path
from calotype.media.images.colour import srgb_pixels
from calotype.media.images.picture import Picture, Pixels, eight_bit, is_grey, on_white
from calotype.media.images.tags import Tags
from calotype.media.synthetic_mark import SYNTHETIC_COMMENT, SYNTHETIC_XMP

log = logging.getLogger(__name__)

_JPEG = {"format": "JPEG", "quality": 95, "subsampling": "4:4:4"}
_EIGHT_BIT_FORMATS: dict[str, dict[str, Any]] = {
    **dict.fromkeys([".jpg", ".jpeg", ".jpe", ".jfif"], _JPEG),
    ".webp": {"format": "WEBP", "lossless": True},
    ".avif": {"format": "AVIF", "quality": 95, "subsampling": "4:4:4"},
    ".bmp": {"format": "BMP"},
}
_LONGEST_SIDES = {"JPEG": 65500, "WEBP": 16383, "AVIF": 32768}
_PNG_HEADER_BYTES = 33
_PNG_LEVEL = 3  # Higher levels take several times as long on photos, for a few percent.
_INCHES_PER_METRE = 1 / 0.0254
_EXIF_PREFIX = b"Exif\0\0"  # PNG and TIFF do without it.


def write_image(path: str | Path, pixels: Pixels, *, synthetic: bool = False) -> None:
    """Write an image whole or not at all.

    Args:
        path: The file, whose suffix chooses the format.
        pixels: Grey (height x width) or sRGB (height x width x 3), as uint8 or uint16.
        synthetic: Whether to label the picture as generated, in its metadata.
    """
    write_picture(typed_path(path), Picture(pixels), synthetic=synthetic)


def write_picture(path: Path, picture: Picture, *, keep_location: bool = False, synthetic: bool = False) -> None:
    """Write all that the format can keep, and say what it cannot.

    The tags' location is written only with `keep_location`. `synthetic` labels the picture as generated: no camera
    took it, so of its tags only the dpi is written.
    """
    suffix = path.suffix.lower()
    if suffix not in WRITTEN_IMAGE_SUFFIXES:
        raise UsageError(f"Cannot write an image as {path}. Use one of: {' '.join(sorted(WRITTEN_IMAGE_SUFFIXES))}.")
    if picture.pixels.dtype not in (np.uint8, np.uint16):
        raise TypeError(f"Pixels must be uint8 or uint16, not {picture.pixels.dtype}.")
    if synthetic:
        picture = replace(picture, tags=Tags(dpi=picture.tags.dpi))
    elif not keep_location:
        picture = replace(picture, tags=replace(picture.tags, location={}))
    if picture.was_grey and _keeps_one_channel(picture, suffix):
        picture = replace(picture, pixels=picture.pixels[..., 0])
    if suffix == ".png":
        content = _encode_png(picture, synthetic)
    elif suffix in _EIGHT_BIT_FORMATS:
        content = _encode_eight_bit(path, picture, synthetic)
    else:
        content = _encode_tiff(picture, synthetic)
    atomic.write_bytes(path, content)


def _keeps_one_channel(picture: Picture, suffix: str) -> bool:
    fits = picture.alpha is None or suffix in (".png", ".tif", ".tiff")
    return fits and is_grey(picture.pixels)


def _samples(pixels: Pixels, alpha: Pixels | None) -> Pixels:
    return np.ascontiguousarray(pixels) if alpha is None else np.dstack([pixels, alpha])


def _encode_png(picture: Picture, synthetic: bool) -> bytes:
    samples = _samples(picture.pixels, picture.alpha)
    if samples.dtype == np.uint16 and samples.ndim == 3:
        import imagecodecs

        content = bytes(imagecodecs.png_encode(samples, level=_PNG_LEVEL))
    else:
        content = _save(samples, format="PNG", compress_level=_PNG_LEVEL)
    chunks = [_framed(chunk) for chunk in _png_chunks(picture, synthetic)]
    header, rest = content[:_PNG_HEADER_BYTES], memoryview(content)[_PNG_HEADER_BYTES:]
    return b"".join([header, *chunks, rest])


def _png_chunks(picture: Picture, synthetic: bool) -> Iterator[bytes]:
    """Pillow could write these, but not beside 16-bit colour."""
    if picture.profile:
        yield b"iCCPICC profile\0\0" + zlib.compress(picture.profile)
    if exif := picture.tags.exif():
        yield b"eXIf" + exif.removeprefix(_EXIF_PREFIX)
    if picture.tags.dpi:
        across, down = (round(dpi * _INCHES_PER_METRE) for dpi in picture.tags.dpi)
        yield b"pHYs" + struct.pack(">IIB", across, down, 1)
    if synthetic:
        yield b"iTXtXML:com.adobe.xmp\0\0\0\0\0" + SYNTHETIC_XMP
        yield b"tEXtComment\0" + SYNTHETIC_COMMENT.encode()


def _framed(chunk: bytes) -> bytes:
    return (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)


def _encode_tiff(picture: Picture, synthetic: bool) -> bytes:
    import tifffile

    stream = io.BytesIO()
    tifffile.imwrite(
        stream,
        _samples(picture.pixels, picture.alpha),
        photometric="rgb" if picture.pixels.ndim == 3 else "minisblack",
        extrasamples=None if picture.alpha is None else ["unassalpha"],
        compression="zlib",
        predictor=True,
        iccprofile=picture.profile,
        metadata=None,
        description=SYNTHETIC_COMMENT if synthetic else None,
        extratags=[(Base.XMLPacket, "B", len(SYNTHETIC_XMP), SYNTHETIC_XMP, True)] if synthetic else None,
    )
    entries = picture.tags.entries()
    return _with_entries(stream.getvalue(), entries) if entries else stream.getvalue()


def _with_entries(tiff: bytes, entries: dict[int, Any]) -> bytes:
    """tifffile writes no EXIF directories and Pillow no 16-bit colour, so Pillow heads tifffile's strips anew."""
    directory = Image.Exif()
    directory.load(tiff)
    offsets = np.atleast_1d(directory[Base.StripOffsets])
    start = offsets.min()
    directory[Base.StripOffsets] = tuple((offsets - start).tolist())  # Pillow counts from the directory's end.
    directory.update(entries)
    return b"".join([directory.tobytes().removeprefix(_EXIF_PREFIX), memoryview(tiff)[start:]])


def _encode_eight_bit(path: Path, picture: Picture, synthetic: bool) -> bytes:
    options = dict(_EIGHT_BIT_FORMATS[path.suffix.lower()])
    name = options["format"]
    if name in _LONGEST_SIDES and max(picture.pixels.shape) > _LONGEST_SIDES[name]:
        raise CalotypeError(f"{path}: a {name} side is at most {_LONGEST_SIDES[name]} pixels. Write .png or .tif.")
    if picture.pixels.dtype == np.uint16:
        log.warning("%s: %s keeps 8 of the 16 bits. Write .png or .tif to keep them all.", path, name)
    pixels = srgb_pixels(picture) if name == "BMP" else eight_bit(picture.pixels)
    alpha = None if picture.alpha is None else eight_bit(picture.alpha)
    if alpha is not None and name in ("JPEG", "BMP"):
        log.warning("%s: %s has no alpha, so the picture is laid on white. Write .png to keep it.", path, name)
        pixels, alpha = on_white(pixels, alpha), None
    if picture.profile:
        options["icc_profile"] = picture.profile
    if exif := picture.tags.exif():
        options["exif"] = exif
    if picture.tags.dpi:
        options["dpi"] = picture.tags.dpi
    if name == "BMP" and (picture.tags.general or picture.tags.shot or picture.tags.location):
        log.warning("%s: BMP cannot carry the photo's date, camera and copyright. Write .png to keep them.", path)
    if synthetic and name == "BMP":
        log.warning("%s: BMP cannot carry the label that marks a picture as generated.", path)
    elif synthetic:
        options |= {"xmp": SYNTHETIC_XMP, "comment": SYNTHETIC_COMMENT}
    return _save(_samples(pixels, alpha), **options)


def _save(samples: Pixels, **options: Any) -> bytes:
    stream = io.BytesIO()
    Image.fromarray(samples).save(stream, **options)
    return stream.getvalue()
