"""Decoding and encoding on threads, so that the networks need not wait for either."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any, Self, TypeVar

T = TypeVar("T")

_DEPTH = 2


def batched(items: Iterable[T], count: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, count)):
        yield batch


def read_ahead(items: Iterable[T]) -> Iterator[T]:
    """Yield `items` in order, while a thread makes the next few."""
    source, end = iter(items), object()
    with ThreadPoolExecutor(1) as pool:
        ahead: deque[Future[Any]] = deque(pool.submit(next, source, end) for _ in range(_DEPTH))
        while (item := ahead.popleft().result()) is not end:
            ahead.append(pool.submit(next, source, end))
            yield item


class WriteBehind:
    """Runs submitted calls in order on a thread. A call's error is raised by a later `submit`, or on leaving."""

    def __enter__(self) -> Self:
        self._pool = ThreadPoolExecutor(1)
        self._pending: deque[Future[object]] = deque()
        return self

    def submit(self, call: Callable[..., object], *arguments: object) -> None:
        if len(self._pending) >= _DEPTH:
            self._pending.popleft().result()
        self._pending.append(self._pool.submit(call, *arguments))

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._pool.shutdown()
        if failure is None:
            for call in self._pending:
                call.result()
