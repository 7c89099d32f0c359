"""Failures that a user can mend. The command line prints these without a traceback."""


class CalotypeError(Exception):
    """A failure whose message names the file or key, the cause and the remedy."""


class UsageError(CalotypeError):
    """A wrong call: a bad flag, key or value."""
