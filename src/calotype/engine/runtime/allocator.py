"""Keeping freed memory for the next tensor."""

import ctypes
import mmap
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_MADV_HUGEPAGE = 14
_KEPT_BYTES = 2**30
# glibc's own limit. Past it, each small tensor that a loop keeps could strand a large block in the heap.
_LARGEST_KEPT_BLOCK = 2**25
_RESERVED_BLOCK, _RESERVED_BLOCKS = 31 * 2**20, 16


@cache
def keep_freed_memory() -> None:
    """glibc soon hands freed memory back to the system, and faulting it in again can take a fifth of a step."""
    tuned_by_user = "GLIBC_TUNABLES" in os.environ or any(name.startswith("MALLOC_") for name in os.environ)
    if _is_glibc() and not tuned_by_user:
        mallopt = _libc().mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT_BLOCK)
        mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)


@contextmanager
def reserved_heap() -> Iterator[None]:
    """Keep freed memory for a while, with none of malloc's settings changed.

    glibc hands back only the top of its heap, so one block held high up keeps the room below it. Nothing is written
    to these blocks, so they cost addresses and no memory.
    """
    if not _is_glibc():
        yield
        return
    libc = _libc()
    libc.free(libc.malloc(_RESERVED_BLOCK))  # glibc takes blocks from the heap up to the largest size yet freed.
    *room, top = sorted(libc.malloc(_RESERVED_BLOCK) or 0 for _ in range(_RESERVED_BLOCKS))
    for block in room:
        # The room is faulted in anew by every call, and huge pages make that cheap. NumPy asks for them too.
        libc.madvise(block - block % mmap.PAGESIZE, _RESERVED_BLOCK, _MADV_HUGEPAGE)
        libc.free(block)
    try:
        yield
    finally:
        libc.free(top)


def release_freed_memory() -> None:
    """For the end of unusually large work, whose memory will not be wanted again soon."""
    if _is_glibc():
        _libc().malloc_trim(0)


@cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None)
    libc.malloc.argtypes, libc.malloc.restype = [ctypes.c_size_t], ctypes.c_void_p
    libc.free.argtypes, libc.free.restype = [ctypes.c_void_p], None
    libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
    return libc


def _is_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"
