"""A summary of a data folder's file names and sizes, by which a resumed run notices other data."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from calotype.engine.storage.run_folder import RunFolder
from calotype.media.files.finding import walk


def summarise_files(data: Path, run: Path) -> str:
    """A table or a split file counts with the folder that it describes."""
    digest, count, total = hashlib.sha256(), 0, 0
    for name, size in _names_and_sizes(data if data.is_dir() else data.parent, run):
        digest.update(os.fsencode(f"{name}\0{size}\0"))
        count, total = count + 1, total + size
    return f"{count:,} files of {total:,} bytes (listing {digest.hexdigest()[:8]})"


def _names_and_sizes(root: Path, run: Path) -> Iterator[tuple[str, int]]:
    def is_run(folder: Path) -> bool:
        return folder == run or RunFolder(folder).provenance.exists()

    with suppress(OSError):  # What cannot be listed is not trained on either.
        for path in [] if is_run(root) else walk(root, is_left_out=is_run):
            with suppress(OSError):
                yield "/".join(path.parts[len(root.parts) :]), path.stat().st_size
