"""Keeping freed memory for the next tensor."""

import ctypes
import os
import platform
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_KEPT_BYTES = 2**30
# glibc's own limit. Past it, each small tensor that a loop keeps could strand a large block in the heap.
_LARGEST_KEPT_BLOCK = 2**25


@cache
def keep_freed_memory() -> None:
    """glibc soon hands freed memory back to the system, and faulting it in again can take a fifth of a step."""
    tuned_by_user = "GLIBC_TUNABLES" in os.environ or any(name.startswith("MALLOC_") for name in os.environ)
    if _is_glibc() and not tuned_by_user:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT_BLOCK)
        mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)


def release_freed_memory() -> None:
    """For the end of unusually large work, whose memory will not be wanted again soon."""
    if _is_glibc():
        ctypes.CDLL(None).malloc_trim(0)


def _is_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"
