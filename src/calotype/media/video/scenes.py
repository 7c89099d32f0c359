"""Splitting edited footage at its cuts."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
from PIL import Image

from calotype.media.video.reading import Frame

_THUMBNAIL = 32, 32
_NEIGHBOURS = 3
_LEAST_CHANGE, _SUDDENNESS = 4.0, 3.0
"""A cut changes the picture by this many levels on average, and this many times more than the frames around it do."""


def scenes(frames: Iterable[Frame]) -> Iterator[Iterator[Frame]]:
    """Yield the frames between each two cuts. A dissolve is not noticed."""
    for _, scene in groupby(_numbered(frames), key=lambda numbered: numbered[0]):
        yield (frame for _, frame in scene)


def _numbered(frames: Iterable[Frame]) -> Iterator[tuple[int, Frame]]:
    scene, changes = 0, _changes(frames)
    before, ahead = deque([0.0], _NEIGHBOURS), deque[tuple[float, Frame]]()
    while True:
        while len(ahead) <= _NEIGHBOURS and (upcoming := next(changes, None)):
            ahead.append(upcoming)
        if not ahead:
            return
        change, frame = ahead.popleft()
        around = [*before, *(later for later, _ in ahead)]
        scene += change > max(_LEAST_CHANGE, _SUDDENNESS * max(around))
        before.append(change)
        yield scene, frame


def _changes(frames: Iterable[Frame]) -> Iterator[tuple[float, Frame]]:
    """Each frame, after its mean difference from the one before."""
    previous = None
    for frame in frames:
        small = np.asarray(Image.fromarray(frame.pixels).resize(_THUMBNAIL, Image.Resampling.BOX), np.float32)
        yield 0.0 if previous is None else float(np.abs(small - previous).mean()), frame
        previous = small
