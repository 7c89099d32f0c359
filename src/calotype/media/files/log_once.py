"""Remarks about a file that training reads again in every epoch."""

import logging
from functools import lru_cache

log = logging.getLogger(__name__)


@lru_cache(maxsize=2**16)
def log_once(message: str, level: int = logging.WARNING) -> None:
    log.log(level, "%s", message)
