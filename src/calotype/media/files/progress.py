"""Progress through long work, as lines that suit a terminal and a log alike."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")

_SECONDS_PER_LINE = 3.0


class Stage(NamedTuple):
    """Each line's log record carries one as its `stage`."""

    doing: str
    done: int = 0
    total: int | None = None

    def __str__(self) -> str:
        return (
            self.doing
            + (f": {self.done:,}" if self.done or self.total else "")
            + (f" of {self.total:,}" if self.total else "")
        )


def with_progress(items: Iterable[T], total: int | None, doing: str) -> Iterator[T]:
    """Yield `items`, whose `total` may be unknown. Work that is over in a moment says nothing."""
    started = logged = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if done == 1:  # The first may have waited for processes to start, which says nothing of the pace.
            started = now
        elif now - max(logged, started) > _SECONDS_PER_LINE and done != total:
            stage = Stage(doing, done, total if total and done < total else None)
            left = f", {(now - started) / (done - 1) * (stage.total - done):.0f} s left" if stage.total else ""
            log.info("%s%s", stage, left, extra={"stage": stage})
            logged = now
