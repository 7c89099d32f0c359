"""Clips of face crops: videos, folders of frames, or the original's LMDB with its lists."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from calotype.errors import CalotypeError
from calotype.media.faces.boxes import resize
from calotype.media.files.finding import IMAGE_SUFFIXES, SPLIT_NAMES, VIDEO_SUFFIXES, Skipped, find_files
from calotype.media.files.lmdb import Database
from calotype.media.images import decode_rgb, read_rgb, survey_images
from calotype.media.text.reading import read_text
from calotype.media.video import VideoReader

log = logging.getLogger(__name__)

_LONGEST_STRETCH = 1.2
_SUFFIXES = VIDEO_SUFFIXES | IMAGE_SUFFIXES


@dataclass
class VideoClip:
    name: str
    path: Path

    @cached_property
    def length(self) -> int:
        """Counted at first use, because only decoding to the end can tell."""
        with VideoReader(self.path) as video:
            return sum(1 for _ in video.times())

    def read(self, indices: Sequence[int], size: int) -> np.ndarray:
        wanted = set(indices)
        with VideoReader(self.path) as video:
            frames = enumerate(islice(video, max(wanted) + 1))
            found = {index: resize(frame.pixels, size, size) for index, frame in frames if index in wanted}
        if len(found) < len(wanted):
            raise CalotypeError(f"{self.path} has fewer frames than the {self.length} it had. Copy it again.")
        return np.stack([found[index] for index in indices])


@dataclass(frozen=True)
class FolderClip:
    name: str
    frames: list[Path]

    @property
    def length(self) -> int:
        return len(self.frames)

    def read(self, indices: Sequence[int], size: int) -> np.ndarray:
        return np.stack([resize(read_rgb(self.frames[index]), size, size) for index in indices])


@dataclass(frozen=True)
class StoredClip:
    name: str
    length: int
    database: Database

    def read(self, indices: Sequence[int], size: int) -> np.ndarray:
        return np.stack([resize(self._frame(index), size, size) for index in indices])

    def _frame(self, index: int) -> np.ndarray:
        key = f"{self.name}-{index:07d}"
        if (content := self.database.get(key)) is None:
            raise CalotypeError(f"{self.database.path} lacks the frame {key}. Build the database again.")
        return decode_rgb(content, f"{key} in {self.database.path}")


Clip = VideoClip | FolderClip | StoredClip


def person(clip: Clip) -> str:
    """VoxCeleb puts the person before the first "#". Other clips go by their top folder, or stand alone."""
    return re.split("[#/]", clip.name)[0]


def find_clips(root: Path, split: str, size: int) -> tuple[list[Clip], list[Skipped]]:
    """Return the clips of the "train", "val" or "test" split: none, if `root` has no such split."""
    if not root.is_dir():
        raise CalotypeError(f"{root} is not a folder. Give --data a folder of videos, or the original's LMDB.")
    entries = {entry.name.lower(): entry for entry in sorted(root.iterdir())}
    databases = sorted((int(name), path) for name, path in entries.items() if _is_database(path))
    if databases:
        names = [f"{stem}_list.txt" for stem in SPLIT_NAMES[split]]
        lists = [entries[name] for name in names if name in entries]
        nearest = next((path for side, path in databases if side >= size), databases[-1][1])
        return _listed_clips(lists[0], Database(nearest)) if lists else ([], [])
    folders = {
        kind: entries[name]
        for kind, names in SPLIT_NAMES.items()
        for name in names
        if name in entries and entries[name].is_dir()
    }
    if split in folders:
        return _clips_among(folders[split], find_files(folders[split], _SUFFIXES))
    if split == "test" and not folders:
        log.warning("%s has no test folder, so all its clips are scored. Be sure that none was trained on.", root)
    if split == "train" or (split == "test" and not folders):
        loose = [path for path in find_files(root, _SUFFIXES) if set(folders.values()).isdisjoint(path.parents)]
        return _clips_among(root, loose)
    return [], []


def _is_database(path: Path) -> bool:
    return path.name.isdecimal() and (path / "data.mdb").is_file()


def _listed_clips(listing: Path, database: Database) -> tuple[list[Clip], list[Skipped]]:
    clips: list[Clip] = []
    skipped = []
    lines = {line.strip(): number for number, line in enumerate(read_text(listing).split("\n"), 1)}
    for name, number in lines.items():
        if not name:
            continue
        length = database.get(f"{name}-length") or b""
        if not re.fullmatch(rb"[0-9]{1,7}", length):
            skipped.append(Skipped(listing, f"line {number}: {database.path} has no clip {name!r:.80}"))
        elif int(length) < 2:
            skipped.append(Skipped(listing, f"line {number}: the clip {name} has fewer than two frames"))
        else:
            clips.append(StoredClip(name, int(length), database))
    return clips, skipped


def _clips_among(folder: Path, paths: list[Path]) -> tuple[list[Clip], list[Skipped]]:
    """Pictures beside videos are more likely thumbnails than frames."""
    videos: list[Path] = []
    frames: dict[Path, list[Path]] = defaultdict(list)
    for path in paths:
        (videos if path.suffix.lower() in VIDEO_SUFFIXES else frames[path.parent]).append(path)
    if not videos:
        return _folder_clips(folder, frames)
    clips, skipped = _video_clips(folder, videos)
    return clips, skipped + [Skipped(each, "pictures are no frames where there are videos") for each in frames]


def _folder_clips(root: Path, frames: dict[Path, list[Path]]) -> tuple[list[Clip], list[Skipped]]:
    clips: list[Clip] = []
    skipped = []
    for folder, paths in frames.items():
        sizes, unreadable = survey_images(paths)
        skipped += unreadable
        if len(sizes) < 2:
            skipped.append(Skipped(folder, "it has fewer than two frames"))
        elif len(set(sizes.values())) > 1:
            skipped.append(Skipped(folder, "its pictures differ in size, so they are not the frames of one clip"))
        elif fault := _shape_fault(*next(iter(sizes.values()))):
            skipped.append(Skipped(folder, fault))
        else:
            clips.append(FolderClip(folder.relative_to(root).as_posix(), list(sizes)))
    return clips, skipped


def _video_clips(folder: Path, paths: list[Path]) -> tuple[list[Clip], list[Skipped]]:
    with ThreadPoolExecutor() as pool:
        faults = dict(zip(paths, pool.map(_fault, paths), strict=True))
    clips: list[Clip] = [VideoClip(path.relative_to(folder).as_posix(), path) for path in paths if not faults[path]]
    return clips, [Skipped(path, fault) for path, fault in faults.items() if fault]


def _fault(path: Path) -> str | None:
    try:
        with VideoReader(path) as video:
            return _shape_fault(video.width, video.height) or (None if any(video.times()) else "it has only one frame")
    except CalotypeError as error:
        return str(error)


def _shape_fault(width: int, height: int) -> str | None:
    if max(width, height) > _LONGEST_STRETCH * min(width, height):
        return f"{width} x {height} is no square face crop; `calotype prepare reenact` cuts them"
    return None
