"""Failures that a user can mend. The command line prints these without a traceback."""


class CalotypeError(Exception):
    """A failure whose message names the file or key, the cause and the remedy."""

    exit_code = 1
    """What the command exits with."""


class UsageError(CalotypeError):
    """A wrong call: a bad flag, key or value."""

    exit_code = 2
    """What the command exits with."""


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch has an exception type for this on CUDA only."""
    phrases = (
        "out of memory",
        "can't allocate memory",
        "not enough memory",
        "bad_alloc",
        "ALLOC_FAILED",
        "Invalid buffer size",
    )
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in phrases)
    )
