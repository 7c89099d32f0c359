"""Decoded images, kept in memory."""

from collections.abc import Callable, Hashable
from typing import Any

from numpy.typing import NDArray

from calotype.media.files.limits import MEGABYTE


class DecodedCache:
    """Keeps arrays until its budget is full. It never evicts, which gains nothing on shuffled data."""

    def __init__(self, megabytes: float) -> None:
        self._megabytes = megabytes
        self._free = megabytes * MEGABYTE
        self._arrays: dict[Hashable, NDArray[Any]] = {}

    def get(self, key: Hashable, load: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        """The array for `key`, read-only whether or not there was room to keep it."""
        array = self._arrays.get(key)
        if array is None:
            array = load()
            if array.nbytes <= self._free:
                # A view would keep the whole of its larger base alive.
                array = self._arrays[key] = array if array.flags.owndata else array.copy()
                self._free -= array.nbytes
            array.flags.writeable = False
        return array

    def __reduce__(self) -> tuple[type["DecodedCache"], tuple[float]]:
        return DecodedCache, (self._megabytes,)
