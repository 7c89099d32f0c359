"""Telling a cut-off file from the lengths that its container states."""

import os
from typing import BinaryIO

_MATROSKA_SIGNATURE = b"\x1aE\xdf\xa3"
_MATROSKA_SEGMENT = b"\x18S\x80g"
_VITAL_BOXES = (b"mdat", b"moov", b"moof", b"meta")


def is_cut_off(file: BinaryIO) -> bool:
    """Whether an MP4, MOV, HEIF, AVIF, Matroska, WebM, AVI or WebP file is shorter than it says."""
    length = file.seek(0, os.SEEK_END)
    file.seek(0)
    start = file.read(128)
    if start.startswith(b"RIFF"):
        stated = int.from_bytes(start[4:8], "little")
        return length < stated + 8 < 2**32  # A recording to a pipe states the largest size.
    if start.startswith(_MATROSKA_SIGNATURE):
        return length < _segment_end(start)
    offset = 0
    while start[4:8] == b"ftyp" and offset < length:
        file.seek(offset)
        box = file.read(16)
        size = int.from_bytes(box[8:] if box[:4] == b"\0\0\0\1" else box[:4])
        if size < 8 or offset + size > length:  # Zero means "to the end", and phones append trailers.
            return size > 0 and box[4:8] in _VITAL_BOXES
        offset += size
    return False


def _segment_end(start: bytes) -> int:
    before, _, rest = start.partition(_MATROSKA_SEGMENT)
    if not rest or not rest[0]:
        return 0
    width = 9 - rest[0].bit_length()
    unknown = 2 ** (7 * width) - 1  # Live recordings never learn their size.
    size = int.from_bytes(rest[:width]) & unknown
    return 0 if size == unknown else len(before) + len(_MATROSKA_SEGMENT) + width + size
