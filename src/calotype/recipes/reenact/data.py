"""Pairs of frames to train on, and clips to animate for a score."""

import logging
import math
from collections import defaultdict
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from calotype.engine.contract.samples import Data, Samples
from calotype.engine.contract.splits import hold_out_groups
from calotype.engine.storage.prepared_data import read_manifest
from calotype.errors import CalotypeError
from calotype.media.files.cache import DecodedCache
from calotype.media.files.finding import Skipped, warn_of
from calotype.media.files.limits import MEGABYTE
from calotype.recipes.reenact.clips import Clip, find_clips, person
from calotype.recipes.reenact.settings import ReenactSettings

log = logging.getLogger(__name__)

_PAIRS_PER_PERSON = 100
_FRAMES_PER_READ = 256


class Pair(NamedTuple):
    """Two uint8 frames of one clip, size x size x 3: arrays in an item, and tensors in a batch."""

    source: Any
    target: Any


class Example(NamedTuple):
    """A `Pair` with the number of its clip, and its own."""

    source: Any
    target: Any
    clip: Any
    number: Any


class Pairs(Samples):
    """Every person equally often; then a random clip of theirs, and two random frames of it."""

    def __init__(self, clips: list[Clip], settings: ReenactSettings) -> None:
        self.people = _by_person(clips)
        self.size, self.max_frames = settings.size, settings.data.max_frames
        self.cache, self.room = DecodedCache(settings.cache_megabytes), settings.cache_megabytes * MEGABYTE
        self.cached: set[str] = set()

    def __len__(self) -> int:
        return _PAIRS_PER_PERSON * len(self.people)

    def sample(self, index: int, random: np.random.Generator) -> Pair:
        clips = self.people[index % len(self.people)]
        clip = clips[random.integers(len(clips))]
        usable = range(min(clip.length, self.max_frames))
        chosen = random.integers(len(usable), size=2).tolist()
        if clip.name not in self.cached:
            # Decoding a whole clip for two frames pays only if the clip can then be kept.
            if (needed := 3 * self.size**2 * len(usable)) > self.room:
                return Pair(*clip.read(chosen, self.size))
            self.room -= needed
            self.cached.add(clip.name)
        return Pair(*self.cache.get(clip.name, lambda: clip.read(usable, self.size))[chosen])


class Animations(Samples):
    """Frame 0 of each clip with each later frame, or with `most` of them spread over all the clips."""

    examples_per_batch = 8

    def __init__(self, clips: list[Clip], size: int, most: int | None = None) -> None:
        step = math.ceil(len(clips) / (most or len(clips)))
        self.clips, self.size = [clip for clip in clips[::step] if _decodes(clip)], size
        self.ends = np.cumsum([clip.length - 1 for clip in self.clips] or [0])
        self.count = min(most or self.ends[-1], self.ends[-1])
        self.ahead: dict[int, Example] = {}

    def __len__(self) -> int:
        return int(self.count)

    def sample(self, index: int, random: np.random.Generator) -> Example:
        if index not in self.ahead:
            self.ahead = self._read_from(index)
        return self.ahead[index]

    def identify(self, index: int) -> dict[str, str | int]:
        which, (frame,) = self._locate(np.array([index]))
        return {"clip": self.clips[which].name, "frame": frame}

    def _read_from(self, start: int) -> dict[int, Example]:
        """Read this example with the next ones of its clip, since a video can only be decoded in order."""
        numbers = np.arange(start, min(start + _FRAMES_PER_READ, self.count))
        which, frames = self._locate(numbers)
        first, *later = self.clips[which].read([0, *frames], self.size)
        return {n: Example(first, frame, which, n) for n, frame in enumerate(later, start)}

    def _locate(self, numbers: np.ndarray) -> tuple[int, list[int]]:
        """The clip of the first of these examples, and the frames of those that lie in it."""
        places = numbers * self.ends[-1] // self.count
        which = int(np.searchsorted(self.ends, places[0], side="right"))
        frames = places[places < self.ends[which]] - self.ends[which] + self.clips[which].length
        return which, frames.tolist()


def training_data(root: Path, settings: ReenactSettings) -> Data:
    train, skipped = _required_clips(root, "train", settings.size)
    validation, also_skipped = find_clips(root, "val", settings.size)
    if not validation:
        train, validation = _hold_out(train, settings.validation_share if settings.validate_every else 0)
    most = settings.evaluation.validation_frames
    animations = Animations(validation, settings.size, most) if validation else None
    if animations is None and settings.validate_every and settings.validation_share:
        raise CalotypeError(f"{root} has one clip, so none can be held out. Add more, or pass --no-validate.")
    return Data(Pairs(train, settings), animations, skipped=skipped + also_skipped)


def test_data(root: Path, settings: ReenactSettings) -> Animations:
    clips, skipped = _required_clips(root, "test", settings.size)
    warn_of(skipped)
    return Animations(clips, settings.size)


def _hold_out(clips: list[Clip], share: float) -> tuple[list[Clip], list[Clip]]:
    """Hold out whole people or, where there is only one, some of their clips."""
    people = _by_person(clips)
    if len(people) == 1:
        return hold_out_groups(clips, lambda clip: clip.name, share)
    return hold_out_groups(list(chain.from_iterable(people)), person, share)


def _required_clips(root: Path, split: str, size: int) -> tuple[list[Clip], list[Skipped]]:
    read_manifest(root, "reenact")
    clips, skipped = find_clips(root, split, size)
    if not clips:
        reasons = "".join(f"\n  {path}: {reason}" for path, reason in skipped[:10])
        raise CalotypeError(
            f"Found no usable {split} clips in {root}. Give a folder of face videos or of folders of frames, "
            f"alone or under {split}/, or one with {split}_list.txt beside an LMDB such as 256/.{reasons}"
        )
    return clips, skipped


def _decodes(clip: Clip) -> bool:
    try:
        return clip.length > 1
    except CalotypeError as error:
        log.warning("Leaving a clip out of the scores. %s", error)
        return False


def _by_person(clips: list[Clip]) -> list[list[Clip]]:
    people = defaultdict(list)
    for clip in clips:
        people[person(clip)].append(clip)
    return list(people.values())
