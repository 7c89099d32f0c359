"""Paths as people type them, where no shell has expanded them: in Python, on Windows, or after `--out=`."""

import glob
import os
from pathlib import Path


def typed_path(path: str | os.PathLike[str]) -> Path:
    """`~` is the home folder, unless the path exists as it is written."""
    return Path(typed_text(os.fspath(path)))


def typed_text(text: str) -> str:
    """`typed_path` for what may also be a name or an address, which must keep its spelling."""
    # Path.expanduser raises for a name such as ~$table.xlsx.
    return text if os.path.lexists(text) else os.path.expanduser(text)  # noqa: PTH111


def matching_paths(path: Path) -> list[Path]:
    """What a wildcard stands for. A path that exists, or that matches nothing, stands for itself."""
    path = typed_path(path)
    if os.path.lexists(path):
        return [path]
    return sorted(map(Path, glob.glob(str(path)))) or [path]  # noqa: PTH207 (Path.glob takes no absolute pattern.)
