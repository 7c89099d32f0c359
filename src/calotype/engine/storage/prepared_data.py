"""The folder that `calotype prepare` writes: ordinary files and a versioned manifest."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from calotype.atomic import atomic_path, remove, write_text
from calotype.errors import CalotypeError
from calotype.media.text.yaml_json import read_json

MANIFEST = "manifest.json"
FORMAT_VERSION = 1


@contextmanager
def preparing(out: Path, recipe: str, *, sources: list[Path], overwrite: bool) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield an empty folder and a manifest to fill. They take their place only if all goes well.

    Args:
        out: Where the prepared data goes: a new or empty folder.
        recipe: The recipe's name, which the manifest records.
        sources: What is being read. A folder that holds one of these is never replaced.
        overwrite: Whether earlier prepared data at `out` may be replaced.
    """
    out = out.resolve()
    _check_target(out, sources, overwrite)
    manifest: dict[str, Any] = {"format_version": FORMAT_VERSION, "recipe": recipe}
    replaced = out.with_name(f"{out.name}-replaced-{secrets.token_hex(4)}")
    with atomic_path(out) as folder:
        folder.mkdir()
        yield folder, manifest
        write_text(folder / MANIFEST, json.dumps(manifest, indent=1, ensure_ascii=False))
        _check_target(out, sources, overwrite)  # Files may have been put there meanwhile.
        if out.exists():
            out.rename(replaced)
    remove(replaced)


def _check_target(out: Path, sources: list[Path], overwrite: bool) -> None:
    if os.path.ismount(out) or out == Path.cwd():
        raise CalotypeError(f"{out} cannot be replaced by a new folder. Name a folder inside it as --out.")
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not _is_prepared(out):
        raise CalotypeError(f"{out} exists and is not prepared data. Choose a new folder for --out.")
    if not overwrite:
        raise CalotypeError(f"{out} already holds prepared data. Choose another --out, or add --overwrite.")
    held = [source for source in sources if source.resolve().is_relative_to(out)]
    if held:
        raise CalotypeError(f"Replacing {out} would delete the source {held[0]}. Choose another --out.")


def read_manifest(root: Path, recipe: str) -> dict[str, Any] | None:
    """Return the manifest of `recipe`'s prepared data, or None if `root` was not made by `prepare`."""
    if not _is_prepared(root):
        return None
    manifest: dict[str, Any] = read_json(root / MANIFEST)
    if manifest["recipe"] != recipe:
        raise CalotypeError(f"{root} was prepared for the recipe {manifest['recipe']}, not for {recipe}.")
    if manifest["format_version"] != FORMAT_VERSION:
        raise CalotypeError(
            f"{root} has data format {manifest['format_version']}, from a newer calotype. Upgrade calotype."
        )
    return manifest


def _is_prepared(root: Path) -> bool:
    manifest = read_json(root / MANIFEST) if (root / MANIFEST).is_file() else None
    return isinstance(manifest, dict) and {"format_version", "recipe"} <= manifest.keys()
