"""Finding, pairing and opening the files in a user's folders."""

import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from calotype.errors import CalotypeError
from calotype.media.files.sniffing import holds_picture, holds_video

log = logging.getLogger(__name__)


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


WRITTEN_IMAGE_SUFFIXES = _suffixes("png jpg jpeg jpe jfif tif tiff webp avif bmp")
IMAGE_SUFFIXES = WRITTEN_IMAGE_SUFFIXES | _suffixes("heic heif hif mpo gif jp2 ppm pgm pbm pnm")
WRITTEN_VIDEO_SUFFIXES = _suffixes("mp4 m4v mov mkv webm")
VIDEO_SUFFIXES = WRITTEN_VIDEO_SUFFIXES | _suffixes(
    "avi divx mpg mpeg mpe vob vro mod tod mts m2ts m2t ts wmv asf flv f4v 3gp 3g2 qt ogv ogm mxf dv rm rmvb nut "
    "tp trp wtv "
    "y4m h263 h264 264 avc h265 265 hevc m1v m2v mpv mjpeg mjpg ivf obu"
)
FONT_SUFFIXES = _suffixes("ttf otf ttc otc woff woff2")

SPLIT_NAMES = {"train": ("train", "training"), "val": ("val", "valid", "validation"), "test": ("test", "testing")}
"""What people call the folder or list of each split."""

# Pictures that we cannot decode, and so must not pass over in silence: camera raw and editors' own formats.
_UNREAD_PICTURES = _suffixes("arw cr2 cr3 dng nef orf pef raf rw2 psd xcf exr hdr jxl tga dib pcx qoi j2k dds")
_CLUTTER = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
_SNIFFED_PER_SUFFIX = 20
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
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
    found: list[Path] = []
    others: dict[str, list[Path]] = defaultdict(list)
    try:
        for path in walk(root):
            suffix = path.suffix.lower()
            (found if suffix in suffixes else others[suffix]).append(path)
    except OSError as error:
        raise read_error(error.filename or root, error) from error
    _warn_of_likely_inputs(others, suffixes)
    return found


def walk(folder: Path, is_left_out: Callable[[Path], bool] = lambda _: False) -> Iterator[Path]:
    """Every file that is not hidden, in natural order, except in the subfolders that `is_left_out`."""
    return _walk(folder, is_left_out, frozenset())


def inside(root: Path, name: str) -> Path:
    """`root / name` for a name that came out of a file, which may not lead anywhere else."""
    relative = name.replace("\\", "/")
    for spelling in (root.absolute(), root.resolve()):
        relative = relative.removeprefix(f"{spelling.as_posix()}/")
    if not relative.strip("./") or "\0" in relative or _ROOTED.match(relative) or ".." in relative.split("/"):
        raise CalotypeError(
            f"The name {name!r} leads outside {root}. Give names relative to that folder, without '..'."
        )
    return root / relative


def pair_by_name(
    first: Path, second: Path, suffixes: Collection[str] = IMAGE_SUFFIXES
) -> tuple[list[tuple[Path, Path]], list[Skipped]]:
    """Match the files of two folders by relative path without the suffix, and then without each folder's own name.

    Two files make one pair.
    """
    if first.is_file() and second.is_file():
        return [(first, second)], []
    lefts, rights = _relative_names(first, suffixes), _relative_names(second, suffixes)
    order, partners = list(lefts), {}
    keys = [(key, key) for key in (str, _stem, lambda name: comparable(_stem(name)))]
    keys.append((partial(_without_own_name, first), partial(_without_own_name, second)))
    for left_key, right_key in keys:
        left_groups, right_groups = _grouped(lefts, left_key), _grouped(rights, right_key)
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


@contextmanager
def utf8_path(path: Path) -> Iterator[str]:
    """A name for the file that suits a library which takes only UTF-8, as safetensors does."""
    if not _UNDECODED_BYTE.search(str(path)):
        yield str(path)
        return
    with open_file(path) as file:
        yield f"/dev/fd/{file.fileno()}"


def read_error(path: object, error: OSError) -> CalotypeError:
    return CalotypeError(f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions.")


def _walk(folder: Path, is_left_out: Callable[[Path], bool], above: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:  # A link back to a folder that we are inside.
        return
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if entry.name[0] != "." and entry.name not in _CLUTTER]
    for entry in sorted(entries, key=_natural_order):
        path = folder / entry.name
        # A broken link is listed, so that whoever reads it reports it.
        if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
            if not is_left_out(path):
                yield from _walk(path, is_left_out, above | {real, *real.parents})
        elif entry.is_symlink() or entry.is_file():
            yield path


def _warn_of_likely_inputs(by_suffix: dict[str, list[Path]], wanted: Collection[str]) -> None:
    unread, misnamed, other_kind = [], [], []
    for suffix, paths in by_suffix.items():
        if suffix in _UNREAD_PICTURES:
            unread += paths if ".jpg" in wanted else []
        elif suffix in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
            other_kind += paths if (".jpg" if suffix in VIDEO_SUFFIXES else ".mp4") in wanted else []
        else:
            misnamed += [path for path in paths[:_SNIFFED_PER_SUFFIX] if _looks_like(path, wanted)]
    if unread:
        log.warning(
            "Passing over %d picture(s) in unreadable formats, such as %s. Export them as TIFF or PNG.",
            len(unread),
            unread[0],
        )
    if other_kind:
        kind = "pictures" if ".jpg" in wanted else "videos"
        log.warning("Passing over %d file(s), such as %s: only %s are read here.", len(other_kind), other_kind[0], kind)
    if misnamed:
        log.warning(
            "Passing over pictures or videos with an unknown suffix, such as %s. Rename them, or give them by name.",
            ", ".join(map(str, misnamed[:3])),
        )


def _looks_like(path: Path, wanted: Collection[str]) -> bool:
    return path.is_file() and ((".jpg" in wanted and holds_picture(path)) or (".mp4" in wanted and holds_video(path)))


def _natural_order(entry: os.DirEntry[str]) -> str:
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), entry.name.casefold()) + "\0" + entry.name


def _relative_names(root: Path, suffixes: Collection[str]) -> dict[str, Path]:
    depth = len(root.parts)
    return {"/".join(path.parts[depth:]) or path.name: path for path in find_files(root, suffixes)}


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


def _without_own_name(root: Path, name: str) -> str:
    """`blur/blur_1.png` and `gt/1-gt.png` are both "1"."""
    folder, _, stem = comparable(_stem(name)).rpartition("/")
    return f"{folder}/{stem.replace(comparable(root.name), '', 1).strip('_-. ')}"


def _grouped(names: Collection[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups
