"""The decoders' settings that belong to the whole process, borrowed only while a file is read."""

import logging
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

from PIL import Image

from calotype.media.files.limits import MAX_PIXELS

T = TypeVar("T")

_IGNORED_WARNINGS = (
    ("ignore", None, Image.DecompressionBombWarning, None, 0),  # We have a limit of our own.
    # Broken EXIF is common, and viewers show such a photo as it is stored.
    ("ignore", None, Warning, re.compile(r"PIL\.(TiffImagePlugin|JpegImagePlugin)"), 0),
)
# libpng remarks on every interlaced file, and tifffile on every private tag. What matters, they raise.
_TALKATIVE_LOGGERS = ("imagecodecs", "tifffile")

_lifting = threading.Lock()


@contextmanager
def quiet_decoders() -> Iterator[None]:
    """Each reader adds and removes filters of its own, since `catch_warnings` is not safe among threads."""
    reader = threading.get_ident()

    def from_elsewhere(record: logging.LogRecord) -> bool:
        return threading.get_ident() != reader

    filters: Any = warnings.filters
    filters[:0] = _IGNORED_WARNINGS
    with ExitStack() as stack:
        for entry in _IGNORED_WARNINGS:
            stack.callback(_discard, filters, entry)
        for logger in map(logging.getLogger, _TALKATIVE_LOGGERS):
            logger.addFilter(from_elsewhere)
            stack.callback(logger.removeFilter, from_elsewhere)
        yield


def _discard(filters: list[Any], entry: object) -> None:
    with suppress(ValueError):  # Another thread may have reset the filters.
        filters.remove(entry)


def within_our_limit(read: Callable[[], T]) -> T:
    """Pillow's limit would refuse the 200-megapixel photos that phones take. Only such a file has it lifted."""
    with suppress(Image.DecompressionBombError):
        return read()
    with _lifting:
        theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            return read()
        finally:
            Image.MAX_IMAGE_PIXELS = theirs
