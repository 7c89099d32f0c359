"""TensorFlow's tensor bundles, read without TensorFlow: a LevelDB table of protobufs that point into raw data."""

import io
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from calotype.errors import CalotypeError
from calotype.media.files.finding import open_file
from calotype.media.files.limits import CHECKPOINT_ALLOWANCE_BYTES, MAX_CHECKPOINT_EXPANSION, MEGABYTE

_MAX_INDEX_BYTES = 4 * MEGABYTE
_MAX_KEY_BYTES = 1024
_FOOTER_BYTES = 48
_MAGIC = bytes.fromhex("57fb808b247547db")
_TRAILER_BYTES = 5  # A block is followed by its kind of compression and its checksum.
_DTYPE, _SHAPE, _SHARD, _OFFSET, _BYTES, _CHECKSUM = range(1, 7)
_SHARDS, _AXIS, _AXIS_SIZE = 1, 2, 1
_FLOAT32 = 1


def read_bundle(index: Path, wanted: Callable[[str], bool]) -> dict[str, np.ndarray]:
    """Return the float32 tensors with `wanted` keys. Every byte that they rest on is checked by its checksum."""
    with open_file(index) as file:
        table = file.read(_MAX_INDEX_BYTES + 1)
    try:
        entries = dict(_entries(table))
        shards = _number(entries[""], _SHARDS)
        tensors, claimed = {}, 0
        for key in filter(wanted, entries):
            data = index.with_suffix(f".data-{_number(entries[key], _SHARD):05}-of-{shards:05}")
            claimed += _number(entries[key], _BYTES)
            tensors[key] = _tensor(key, entries[key], data, claimed)
    except (ValueError, LookupError) as error:
        raise CalotypeError(
            f"{index} is damaged, cut off or not a TensorFlow checkpoint ({error}). Copy it again."
        ) from error
    return tensors


def masked_crc32c(data: bytes) -> int:
    """The checksum that LevelDB and TensorFlow store."""
    import google_crc32c

    crc: int = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _tensor(key: str, entry: bytes, data: Path, claimed: int) -> np.ndarray:
    axes = [axis for shape in _messages(entry, _SHAPE) for axis in _messages(shape, _AXIS)]
    shape = [_number(axis, _AXIS_SIZE) for axis in axes]
    offset, size = _number(entry, _OFFSET), _number(entry, _BYTES)
    if _number(entry, _DTYPE) != _FLOAT32 or 4 * math.prod(shape) != size:
        raise ValueError(f"{key!r} is not a whole float32 tensor")
    with open_file(data) as file:
        stored = data.stat().st_size
        if offset + size > stored:
            raise CalotypeError(f"{data} is cut off: it ends before the tensor {key!r}. Copy it again.")
        if claimed > MAX_CHECKPOINT_EXPANSION * stored + CHECKPOINT_ALLOWANCE_BYTES:
            raise ValueError(f"it claims {claimed:,} bytes of tensors in a file of {stored:,}")
        file.seek(offset)
        content = file.read(size)
    if masked_crc32c(content) != _number(entry, _CHECKSUM):
        raise CalotypeError(f"{data} is damaged: the tensor {key!r} fails its checksum. Copy it again.")
    return np.frombuffer(content, "<f4").reshape(shape).astype(np.float32)


def _entries(table: bytes) -> Iterator[tuple[str, bytes]]:
    if len(table) > _MAX_INDEX_BYTES:
        raise ValueError(f"it is past the limit of {_MAX_INDEX_BYTES // MEGABYTE} MB for an index")
    if not table.endswith(_MAGIC):
        raise ValueError("its footer is missing")
    footer = io.BytesIO(table[-_FOOTER_BYTES:])
    handles = [_varint(footer) for _ in range(4)]
    offset, size = handles[2:]  # The index block's, after those of the metadata.
    end = 0
    for _, handle in _block(table, offset, size):
        place = io.BytesIO(handle)
        offset, size = _varint(place), _varint(place)
        if offset < end:
            raise ValueError("its blocks overlap")
        end = offset + size + _TRAILER_BYTES
        yield from _block(table, offset, size)


def _block(table: bytes, offset: int, size: int) -> Iterator[tuple[str, bytes]]:
    block = table[offset : offset + size + _TRAILER_BYTES]
    if len(block) != size + _TRAILER_BYTES or masked_crc32c(block[:-4]) != _little(block[-4:]):
        raise ValueError("a block fails its checksum")
    if block[size]:
        raise ValueError("a block is compressed")
    end = size - 4 - 4 * _little(block[size - 4 : size])
    records, key = io.BytesIO(block[: max(end, 0)]), b""
    while records.tell() < end:
        shared, new, length = _varint(records), _varint(records), _varint(records)
        key = key[:shared] + _take(records, new)
        if len(key) > _MAX_KEY_BYTES:
            raise ValueError("a key is too long")
        yield key.decode(errors="replace"), _take(records, length)


def _fields(message: bytes, number: int) -> Iterator[int | bytes]:
    """The values of one field of a protobuf."""
    stream = io.BytesIO(message)
    while stream.tell() < len(message):
        field, kind = divmod(_varint(stream), 8)
        value: int | bytes
        if kind == 0:
            value = _varint(stream)
        elif kind == 2:
            value = _take(stream, _varint(stream))
        elif kind in (1, 5):
            value = _little(_take(stream, 8 if kind == 1 else 4))
        else:
            raise ValueError("a field is of an unknown kind")
        if field == number:
            yield value


def _number(message: bytes, number: int) -> int:
    return next((value for value in _fields(message, number) if isinstance(value, int)), 0)


def _messages(message: bytes, number: int) -> list[bytes]:
    return [value for value in _fields(message, number) if isinstance(value, bytes)]


def _varint(stream: io.BytesIO) -> int:
    value = 0
    for shift in range(0, 63, 7):
        byte = _take(stream, 1)[0]
        value |= (byte & 127) << shift
        if byte < 128:
            return value
    raise ValueError("a number is too long")


def _take(stream: io.BytesIO, count: int) -> bytes:
    content = stream.read(count)
    if len(content) < count:
        raise ValueError("a record is cut off")
    return content


def _little(content: bytes) -> int:
    return int.from_bytes(content, "little")
