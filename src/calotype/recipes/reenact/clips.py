"""Clips of face crops: a folder of videos, or the original's LMDB with its lists."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from calotype.errors import CalotypeError
from calotype.media.databases import Database
from calotype.media.faces import resize
from calotype.media.files import VIDEO_SUFFIXES, Skipped, find_files
from calotype.media.images import decode_rgb
from calotype.media.text import read_text
from calotype.media.video import VideoReader

_FOLDERS = {"train": ("train",), "validation": ("val", "valid", "validation"), "test": ("test",)}
_LONGEST_STRETCH = 1.25


@dataclass(frozen=True)
class VideoClip:
    name: str
    length: int
    path: Path

    def read(self, indices: Sequence[int], size: int) -> np.ndarray:
        wanted = set(indices)
        with VideoReader(self.path) as video:
            frames = enumerate(islice(video, max(wanted) + 1))
            found = {index: resize(frame.pixels, size, size) for index, frame in frames if index in wanted}
        if len(found) < len(wanted):
            raise CalotypeError(f"{self.path} has fewer frames than the {self.length} it had. Copy it again.")
        return np.stack([found[index] for index in indices])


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


Clip = VideoClip | StoredClip


def person(clip: Clip) -> str:
    """VoxCeleb puts the person before the first "#". Other clips go by their top folder, or stand alone."""
    return re.split("[#/]", clip.name)[0]


def find_clips(root: Path, split: str, size: int) -> tuple[list[Clip], list[Skipped]]:
    """Return the clips of the train, validation or test split: none, if `root` has no such split."""
    if not root.is_dir():
        raise CalotypeError(f"{root} is not a folder. Give --data a folder of videos, or the original's LMDB.")
    entries = {entry.name.lower(): entry for entry in sorted(root.iterdir())}
    databases = sorted((int(name), path) for name, path in entries.items() if _is_database(path))
    if databases:
        lists = [entries[name] for stem in _FOLDERS[split] if (name := f"{stem}_list.txt") in entries]
        nearest = next((path for side, path in databases if side >= size), databases[-1][1])
        return _listed_clips(lists[0], Database(nearest)) if lists else ([], [])
    folders = {kind: entries[name] for kind, names in _FOLDERS.items() for name in names if name in entries}
    if split in folders:
        return _video_clips(folders[split], find_files(folders[split], VIDEO_SUFFIXES))
    if split == "train" or (split == "test" and not folders):
        loose = [path for path in find_files(root, VIDEO_SUFFIXES) if set(folders.values()).isdisjoint(path.parents)]
        return _video_clips(root, loose)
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


def _video_clips(folder: Path, paths: list[Path]) -> tuple[list[Clip], list[Skipped]]:
    clips: list[Clip] = []
    skipped = []
    for path in paths:
        try:
            clips.append(VideoClip(path.relative_to(folder).as_posix(), _count_frames(path), path))
        except CalotypeError as error:
            skipped.append(Skipped(path, str(error)))
    return clips, skipped


def _count_frames(path: Path) -> int:
    with VideoReader(path) as video:
        if max(video.width, video.height) > _LONGEST_STRETCH * min(video.width, video.height):
            raise CalotypeError(
                f"{video.width} x {video.height} is no square face crop; cut one with `calotype prepare reenact`"
            )
        if (length := sum(1 for _ in video.times())) < 2:
            raise CalotypeError("it has only one frame")
    return length
