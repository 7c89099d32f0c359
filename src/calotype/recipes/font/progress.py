"""Progress through many glyphs or pages, as lines that suit a terminal and a log alike."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")

_SECONDS_PER_LINE = 3.0


def with_progress(items: Iterable[T], total: int, doing: str) -> Iterator[T]:
    """Yield `items`. Work that is over in a moment says nothing."""
    started = logged = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if done == 1:  # The first may have waited for processes to start, which says nothing of the pace.
            started = now
        elif now - max(logged, started) > _SECONDS_PER_LINE and done < total:
            left = (now - started) * (total - done) / (done - 1)
            log.info("%s: %s of %s, %.0f s left", doing, f"{done:,}", f"{total:,}", left)
            logged = now
