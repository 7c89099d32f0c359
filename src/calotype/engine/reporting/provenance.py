"""What a run was made with, so that it can be made again."""

import platform
import shlex
import subprocess
import sys
import zipfile
from datetime import datetime
from importlib import resources
from importlib.metadata import version
from pathlib import Path
from typing import Any

from calotype.atomic import atomic_path
from calotype.engine.contract.registry import RecipeType, source_of


def describe_start(recipe: RecipeType, step: int) -> dict[str, Any]:
    return {
        "started": datetime.now().astimezone().isoformat(timespec="seconds"),
        "from_step": step,
        "command": shlex.join(sys.argv),
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in ("calotype", "torch", "numpy")},
        "platform": platform.platform(),
        "git": _git_state(source_of(recipe)),
    }


def copy_code(recipe: RecipeType, target: Path) -> None:
    package, source = Path(str(resources.files("calotype"))), source_of(recipe)
    files = {path: path.relative_to(package.parent) for path in package.rglob("*.py")}
    if source and source not in files:
        files |= {path: Path("recipe", path.name) for path in source.parent.glob("*.py")}
    with atomic_path(target) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, name in sorted(files.items()):
            archive.write(path, name)


def _git_state(source: Path | None) -> dict[str, Any] | None:
    """The repository that tracks the recipe, or else the one that the command was typed in."""
    folder = source.parent if source and _git(source.parent, "ls-files", source.name) else Path()
    if commit := _git(folder, "rev-parse", "HEAD"):
        return {
            "commit": commit,
            "dirty": bool(_git(folder, "status", "--porcelain", "--untracked-files=no")),
        }
    return None


def _git(folder: Path, *arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        return (
            subprocess.run(command, capture_output=True, check=True, timeout=10).stdout.decode(errors="replace").strip()
        )
    except (OSError, subprocess.SubprocessError):
        return ""
