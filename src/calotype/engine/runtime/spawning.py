"""What a process that is not forked, as on Windows and macOS, can be given."""

import multiprocessing
import os
import pickle
import sys
from pathlib import Path
from typing import Any


def can_reach_a_child(value: object) -> bool:
    """A child imports the main script again for what it defines. A notebook has no script, nor have our own ranks."""
    method = multiprocessing.get_start_method(allow_none=True) or multiprocessing.get_all_start_methods()[0]
    main = sys.modules["__main__"]
    if method == "fork" or (hasattr(main, "__file__") and not (main.__package__ or "").startswith("calotype.")):
        return True
    with Path(os.devnull).open("wb") as nowhere:
        try:
            _ImportableOnly(nowhere).dump(value)
        except (pickle.PicklingError, AttributeError, TypeError):
            return False
    return True


class _ImportableOnly(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if getattr(value, "__module__", None) == "__main__":
            raise pickle.PicklingError
        return NotImplemented
