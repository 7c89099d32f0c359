"""The sizes of many images and which of them are cut off, from a few bytes of each."""

import io
import os
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from calotype.errors import CalotypeError
from calotype.media.files.finding import Skipped, pair_by_name, read_error
from calotype.media.files.limits import check_pixels
from calotype.media.images.decoder_state import within_our_limit
from calotype.media.images.decoding import (
    HEADER_BYTES,
    JPEG_END,
    JPEG_START,
    PNG_SIGNATURE,
    is_heic,
    open_heic,
    open_image,
    orientation_of,
    refusing_damage,
)
from calotype.media.images.tiff import TIFF_SIGNATURES, first_page

Size = tuple[int, int]

_CHECKED_ON_OPENING = ("JPEG", "MPO", "WEBP", "AVIF")
_JPEG_FRAMES = (0xC0, 0xC1, 0xC2)
_JPEG_EXIF_OR_XMP = 0xE1
_JPEG_SCAN = 0xDA
_PNG_END = b"IEND\xaeB`\x82"
_PNG_TAGS = (b"eXIf", b"Raw profile type", b"XML:com.adobe.xmp")


def survey_images(paths: Iterable[Path]) -> tuple[dict[Path, Size], list[Skipped]]:
    """Each readable image's upright (width, height), and the rest with their reasons."""
    sizes, skipped = {}, []
    for path in paths:
        try:
            sizes[path] = _measure(path)
        except CalotypeError as error:
            skipped.append(Skipped(path, str(error).removeprefix(f"{path} ").removeprefix("is ")))
    return sizes, skipped


def survey_pairs(first: Path, second: Path, scale: int = 1) -> tuple[list[tuple[Path, Path]], list[Skipped]]:
    """The pairs of readable images with the same name and size, and every other image with its reason.

    The second of a pair is `scale` times as large, and may have a few rows and columns more than that.
    """
    named, skipped = pair_by_name(first, second)
    sizes, unreadable = survey_images(path for pair in named for path in pair)
    pairs = []
    for left, right in named:
        if left not in sizes or right not in sizes:
            continue
        if sizes[left] == (sizes[right][0] // scale, sizes[right][1] // scale):
            pairs.append((left, right))
        else:
            wanted = f", not {scale} times that" if scale > 1 else ""
            skipped.append(Skipped(left, f"{_spelt(sizes[left])}, but {right} is {_spelt(sizes[right])}{wanted}"))
    return pairs, skipped + unreadable


def _spelt(size: Size) -> str:
    return f"{size[0]}x{size[1]}"


def _measure(path: Path) -> Size:
    try:
        with io.FileIO(path) as file:
            start = end = file.read(HEADER_BYTES)
            if len(start) == HEADER_BYTES:
                file.seek(-HEADER_BYTES, os.SEEK_END)
                end = file.read(HEADER_BYTES)
            if size := _plain_jpeg_size(start, end) or _plain_png_size(start, end):
                check_pixels(*size, path)
                return size
            with refusing_damage(str(path), empty=not start):
                buffered = io.BufferedReader(file)
                return within_our_limit(lambda: _measure_by_decoder(buffered, start, end, str(path)))
    except OSError as error:
        raise read_error(path, error) from error


def _plain_jpeg_size(start: bytes, end: bytes) -> Size | None:
    """The size of a whole JPEG that has no tag to turn it, several times sooner than Pillow finds it."""
    if not (start.startswith(JPEG_START) and end.endswith(JPEG_END)):
        return None
    offset, size = 2, None
    while offset + 9 <= len(start) and start[offset] == 0xFF:
        marker = start[offset + 1]
        if marker == _JPEG_SCAN:
            return size
        if marker == _JPEG_EXIF_OR_XMP:
            break
        if marker in _JPEG_FRAMES:
            bits, height, width = struct.unpack_from(">BHH", start, offset + 4)
            size = (width, height) if bits == 8 else None
        offset += 2 + (start[offset + 2] << 8 | start[offset + 3])
    return None


def _plain_png_size(start: bytes, end: bytes) -> Size | None:
    if not (start.startswith(PNG_SIGNATURE) and end.endswith(_PNG_END)):
        return None
    pixels_at = start.find(b"IDAT", 33)
    if pixels_at < 0 or _has_png_tag(start[:pixels_at] + end):
        return None
    return int.from_bytes(start[16:20]), int.from_bytes(start[20:24])


def _has_png_tag(block: bytes) -> bool:
    return any(tag in block for tag in _PNG_TAGS)


def _measure_by_decoder(file: BinaryIO, start: bytes, end: bytes, source: str) -> Size:
    """Trust the header where a cut-off file would show, and otherwise decode."""
    orientation = None
    if start.startswith(TIFF_SIGNATURES):
        with first_page(file, source) as page:
            size, orientation = (page.imagewidth, page.imagelength), page.tags.valueof("Orientation")
    elif is_heic(start):
        size = open_heic(file, source).size
    else:
        image = open_image(file, source)
        whole_bitmap = image.format == "BMP" and int.from_bytes(start[2:6], "little") == file.seek(0, os.SEEK_END)
        whole_png = image.format == "PNG" and end.endswith(_PNG_END)
        if not (whole_bitmap or whole_png or image.format in _CHECKED_ON_OPENING):
            image.load()
        # Asking a PNG for EXIF that its header lacks decodes it.
        if not whole_png or _has_png_tag(end) or image.info.keys() & {"exif", "xmp", "Raw profile type exif"}:
            orientation = orientation_of(image)
        size = image.size
    return (size[1], size[0]) if orientation in (5, 6, 7, 8) else size
