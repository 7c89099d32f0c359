"""Progress through long work, as lines that suit a terminal and a log alike."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")

_SECONDS_PER_LINE = 3.0


def with_progress(items: Iterable[T], total: int | None, doing: str) -> Iterator[T]:
    """Yield `items`, whose `total` may be unknown. Work that is over in a moment says nothing."""
    started = logged = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if done == 1:  # The first may have waited for processes to start, which says nothing of the pace.
            started = now
        elif now - max(logged, started) > _SECONDS_PER_LINE and done != total:
            log.info("%s: %s", doing, _state(done, total, (now - started) / (done - 1)))
            logged = now


def _state(done: int, total: int | None, seconds_each: float) -> str:
    if total is None or done > total:
        return f"{done:,}"
    return f"{done:,} of {total:,}, {seconds_each * (total - done):.0f} s left"
