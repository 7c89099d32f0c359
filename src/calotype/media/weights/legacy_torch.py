"""Checkpoints from before PyTorch 1.6, repacked as archives: since 2.16 it reads no others safely."""

import io
import pickle
import pickletools
import zipfile
from typing import IO, Any

import torch

_HEADERS = 3  # A magic number, a version and the machine, each a pickle.


def as_archive(file: IO[bytes]) -> IO[bytes]:
    """Nothing is unpickled. After the content come its storages' keys, and then each one's length and data."""
    for _ in range(_HEADERS):
        list(pickletools.genops(file))
    content, item_sizes = _content(file)
    keys = [argument for _, argument, _ in pickletools.genops(file) if isinstance(argument, str)]
    data = io.BytesIO(file.read())
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("archive/data.pkl", content)
        archive.writestr("archive/version", "3")
        for key in keys:
            length = int.from_bytes(data.read(8), "little") * item_sizes[key]
            archive.writestr(f"archive/data/{key}", storage := data.read(length))
            if len(storage) < length:
                raise EOFError(f"The storage {key} is cut off.")
    return packed


def _content(file: IO[bytes]) -> tuple[bytes, dict[str, int]]:
    """The pickle, without the last field of each reference to a storage; and the storages' sizes of item, by key."""
    start = file.tell()
    values: list[tuple[Any, int]] = []  # What each opcode pushes, if it is plain, and where that opcode is.
    memo, item_sizes, dropped = {}, {}, set()
    for opcode, argument, position in pickletools.genops(file):
        assert position is not None
        if opcode.name.endswith("PUT"):
            memo[argument] = values[-1][0]
        elif opcode.name == "BINPERSID":  # It follows ("storage", type, key, device, length, None).
            if values[-5][0] == "module":  # A whole network, and not its weights alone.
                raise pickle.UnpicklingError(f"GLOBAL {values[-4][0].replace(' ', '.')}")
            (kind, _), (key, _), _, _, (_, unused), _ = values[-6:]
            item_sizes[key] = getattr(torch, kind.split()[-1]).dtype.itemsize
            dropped.add(unused)
        else:
            values.append((memo[argument] if opcode.name.endswith("GET") else argument, position))
    end = file.tell()
    file.seek(start)
    return bytes(byte for place, byte in enumerate(file.read(end - start), start) if place not in dropped), item_sizes
