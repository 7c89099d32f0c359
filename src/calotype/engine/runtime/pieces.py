"""Going on in smaller pieces when memory runs out."""

import gc
import logging
import sys
from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor

from calotype.errors import is_out_of_memory

log = logging.getLogger(__name__)

T = TypeVar("T")


class Pieces:
    """Remembers what size of piece was too large, so that a video's later frames do not try it again."""

    def __init__(self) -> None:
        self._largest = sys.maxsize

    def fit(self, work: Callable[[int], T], size: int, least: int = 1) -> T:
        """Return `work(size)`, halving `size` for as long as memory runs out and it is over `least`."""
        while True:
            size = min(size, self._largest)
            try:
                return work(size)
            except (MemoryError, RuntimeError) as error:
                if size <= least or not is_out_of_memory(error):
                    raise
            if self._largest == sys.maxsize:
                log.warning("Memory ran out, so the work goes on in smaller pieces.")
            self._largest = max(size // 2, least)
            free_memory()

    def by_rows(self, function: Callable[..., Tensor], *batches: Tensor) -> Tensor:
        """`function` of equally long batches, whose rows do not affect each other."""

        def in_parts(rows: int) -> Tensor:
            return torch.cat([function(*parts) for parts in zip(*(each.split(rows) for each in batches), strict=True)])

        return self.fit(in_parts, len(batches[0]))


def free_memory() -> None:
    """Give back what a failed attempt left behind."""
    gc.collect()
    if torch.accelerator.is_available():
        torch.accelerator.empty_cache()
