"""Where downloads, and results that are slow to make, are kept."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """Its files may be deleted at any time."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("CALOTYPE_CACHE") or user_cache_path("calotype", appauthor=False)).expanduser()
