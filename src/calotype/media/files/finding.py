"""Finding, pairing and opening the files in a user's folders."""

import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from calotype.errors import CalotypeError

log = logging.getLogger(__name__)


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


WRITTEN_IMAGE_SUFFIXES = _suffixes("png jpg jpeg jpe jfif tif tiff webp avif bmp")
IMAGE_SUFFIXES = WRITTEN_IMAGE_SUFFIXES | _suffixes("heic heif hif mpo gif jp2 ppm pgm pbm pnm")
WRITTEN_VIDEO_SUFFIXES = _suffixes("mp4 m4v mov mkv webm")
VIDEO_SUFFIXES = WRITTEN_VIDEO_SUFFIXES | _suffixes("avi mpg mpeg mts m2ts ts wmv flv 3gp ogv mxf dv y4m")
FONT_SUFFIXES = _suffixes("ttf otf ttc otc woff woff2")

SPLIT_NAMES = {"train": ("train", "training"), "val": ("val", "valid", "validation"), "test": ("test", "testing")}
"""What people call the folder or list of each split."""

# Pictures that we cannot decode, and so must not pass over in silence: camera raw and editors' own formats.
_UNREAD_PICTURES = _suffixes("arw cr2 cr3 dng nef orf pef raf rw2 psd xcf exr hdr jxl tga")
_CLUTTER = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
_DIGITS = re.compile("[0-9]+")
_ROOTED = re.compile(r"/|.*:" if os.name == "nt" else r"/|[A-Za-z]:/")


class Skipped(NamedTuple):
    """A file that is left out."""

    path: Path
    """The file."""
    reason: str
    """Why, in a few words that follow its name, such as "cut off"."""


def warn_of(skipped: Iterable[Skipped]) -> None:
    for path, reason in skipped:
        log.warning("Skipping %s", reason if str(path) in reason else f"{path}: {reason}")


def find_files(root: Path, suffixes: Collection[str]) -> list[Path]:
    """The files under `root` with these lower-case `suffixes`, in natural order. A file gives itself."""
    if not os.path.exists(root):  # noqa: PTH110 (Path.exists raises where it may not look.)
        raise CalotypeError(f"{root} does not exist, or may not be read. Check the path.")
    if not root.is_dir():
        return [root]
    unread = _UNREAD_PICTURES.difference(suffixes) if ".jpg" in suffixes else frozenset()
    found: list[Path] = []
    passed_over: list[Path] = []
    try:
        for path, suffix in _walk(root, unread.union(suffixes), frozenset()):
            (passed_over if suffix in unread else found).append(path)
    except OSError as error:
        raise read_error(error.filename or root, error) from error
    if passed_over:
        log.warning(
            "Passing over %d picture(s) in unreadable formats, such as %s. Export them as TIFF or PNG.",
            len(passed_over),
            passed_over[0],
        )
    return found


def inside(root: Path, name: str) -> Path:
    """`root / name` for a name that came out of a file, which may not lead anywhere else."""
    relative = name.replace("\\", "/")
    if not relative.strip("./") or "\0" in relative or _ROOTED.match(relative) or ".." in relative.split("/"):
        raise CalotypeError(
            f"The name {name!r} leads outside {root}. Give names relative to that folder, without '..'."
        )
    return root / relative


def pair_by_name(
    first: Path, second: Path, suffixes: Collection[str] = IMAGE_SUFFIXES
) -> tuple[list[tuple[Path, Path]], list[Skipped]]:
    """Match the files of two folders by relative path without the suffix. Two files make one pair."""
    if first.is_file() and second.is_file():
        return [(first, second)], []
    lefts, rights = _relative_names(first, suffixes), _relative_names(second, suffixes)
    order, partners = list(lefts), {}
    for key in (str, _stem, lambda name: comparable(_stem(name))):
        left_groups, right_groups = _grouped(lefts, key), _grouped(rights, key)
        for shared, left in left_groups.items():
            right = right_groups.get(shared, [])
            if len(left) == len(right) == 1:
                partners[left[0]] = (lefts.pop(left[0]), rights.pop(right[0]))
    skipped = [Skipped(path, f"no single file of that name in {second}") for path in lefts.values()]
    skipped += [Skipped(path, f"no single file of that name in {first}") for path in rights.values()]
    return [partners[name] for name in order if name in partners], skipped


def comparable(name: str) -> str:
    """A name as the disks of Windows and macOS compare it."""
    return unicodedata.normalize("NFC", name).casefold()


@contextmanager
def open_file(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise read_error(path, error) from error


def read_error(path: object, error: OSError) -> CalotypeError:
    return CalotypeError(f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions.")


def _walk(folder: Path, suffixes: Collection[str], above: frozenset[Path]) -> Iterator[tuple[Path, str]]:
    real = folder.resolve()
    if real in above:  # A link back to a folder that we are inside.
        return
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if entry.name[0] != "." and entry.name not in _CLUTTER]
    for entry in sorted(entries, key=_natural_order):
        suffix = entry.name[entry.name.rfind(".") :].lower()
        # A broken link is listed, so that whoever reads it reports it.
        if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
            yield from _walk(folder / entry.name, suffixes, above | {real, *real.parents})
        elif suffix in suffixes and (entry.is_symlink() or entry.is_file()):
            yield folder / entry.name, suffix


def _natural_order(entry: os.DirEntry[str]) -> str:
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), entry.name.casefold()) + "\0" + entry.name


def _relative_names(root: Path, suffixes: Collection[str]) -> dict[str, Path]:
    depth = len(root.parts)
    return {"/".join(path.parts[depth:]) or path.name: path for path in find_files(root, suffixes)}


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


def _grouped(names: Collection[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups
