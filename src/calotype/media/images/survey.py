"""The sizes of many images and which of them are cut off, from a few bytes of each."""

import io
import os
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from calotype.errors import CalotypeError
from calotype.media.files import Skipped, pair_by_name, read_error
from calotype.media.images.decoding import (
    PNG_SIGNATURE,
    TIFF_SIGNATURES,
    decode,
    is_heic,
    open_image,
    orientation_of,
    refusing_damage,
)
from calotype.media.limits import check_pixels

Size = tuple[int, int]

_BLOCK = 4096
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


def survey_pairs(first: Path, second: Path) -> tuple[list[tuple[Path, Path]], list[Skipped]]:
    """The pairs of readable images with the same name and size, and every other image with its reason."""
    named, skipped = pair_by_name(first, second)
    sizes, unreadable = survey_images(path for pair in named for path in pair)
    pairs = []
    for left, right in named:
        if left not in sizes or right not in sizes:
            continue
        if sizes[left] == sizes[right]:
            pairs.append((left, right))
        else:
            skipped.append(Skipped(left, "{}x{}, but {} is {}x{}".format(*sizes[left], right, *sizes[right])))
    return pairs, skipped + unreadable


def _measure(path: Path) -> Size:
    try:
        with io.FileIO(path) as file:
            start = end = file.read(_BLOCK)
            if len(start) == _BLOCK:
                file.seek(-_BLOCK, os.SEEK_END)
                end = file.read(_BLOCK)
            if size := _plain_jpeg_size(start, end) or _plain_png_size(start, end):
                check_pixels(*size, path)
                return size
            with refusing_damage(str(path), empty=not start):
                return _measure_by_decoder(io.BufferedReader(file), start, end, str(path))
    except OSError as error:
        raise read_error(path, error) from error


def _plain_jpeg_size(start: bytes, end: bytes) -> Size | None:
    """The size of a whole JPEG that has no tag to turn it, several times sooner than Pillow finds it."""
    if not (start.startswith(b"\xff\xd8") and end.endswith(b"\xff\xd9")):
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
    """Trust the header of a file that ends as it should, and decode any other."""
    length = file.seek(0, os.SEEK_END)
    file.seek(0)
    header: tuple[Size, object] | None = None
    if start.startswith(TIFF_SIGNATURES):
        header = _tiff_header(file, length)
    elif _ends_properly(file, start, end, length):
        header = _heic_header(file) if is_heic(start) else _pillow_header(file, source)
    if header is None:
        file.seek(0)
        stored = decode(file, source)
        header = (stored.samples.shape[1], stored.samples.shape[0]), stored.orientation
    (width, height), orientation = header
    check_pixels(width, height, source)
    return (height, width) if orientation in (5, 6, 7, 8) else (width, height)


def _ends_properly(file: BinaryIO, start: bytes, end: bytes, length: int) -> bool:
    if start.startswith(b"\xff\xd8"):
        return end.rstrip(b"\0").endswith(b"\xff\xd9")
    if start.startswith(PNG_SIGNATURE):
        return end.endswith(_PNG_END) and not _has_png_tag(end)
    if start.startswith(b"RIFF"):
        return int.from_bytes(start[4:8], "little") + 8 == length
    if start.startswith(b"BM"):
        return int.from_bytes(start[2:6], "little") == length
    if start[4:8] != b"ftyp":
        return False
    offset, kinds = 0, set()
    while offset < length:
        file.seek(offset)
        box = file.read(16)
        kinds.add(box[4:8])
        size = int.from_bytes(box[:4])
        offset += (int.from_bytes(box[8:]) if size == 1 else size) or length
    return offset == length and b"mdat" in kinds


def _pillow_header(file: BinaryIO, source: str) -> tuple[Size, object]:
    image = open_image(file, source)
    # Asking a PNG for EXIF that its header lacks would decode it.
    return image.size, orientation_of(
        image
    ) if image.format != "PNG" or image.info.keys() & _PNG_INFO else None


_PNG_INFO = {"exif", "xmp", "Raw profile type exif"}


def _heic_header(file: BinaryIO) -> tuple[Size, object]:
    import pi_heif

    file.seek(0)
    return pi_heif.open_heif(file).size, None


def _tiff_header(file: BinaryIO, length: int) -> tuple[Size, object] | None:
    import tifffile

    with tifffile.TiffFile(file, name="image.tif") as tiff:
        page = tiff.pages.first
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
        if page.is_reduced or max(ends) > length:
            return None
        return (page.imagewidth, page.imagelength), page.tags.valueof("Orientation")
