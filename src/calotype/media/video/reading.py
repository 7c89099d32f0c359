"""A clip's frames, upright and in order."""

from collections.abc import Generator, Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple, Self
from weakref import WeakSet

from calotype.errors import CalotypeError
from calotype.media.images.picture import Pixels
from calotype.media.video.decoding import frame_rate, open_container, picture_stream, timed_frames
from calotype.media.video.display import Display, deinterlaced

# Containers round times to a millisecond at worst.
_SAME_MOMENT = Fraction(1, 1000)


class Frame(NamedTuple):
    pixels: Pixels
    """Height x width x 3, upright RGB."""
    time: Fraction
    """Seconds from the first frame."""


class VideoReader:
    """Iterate for the frames. Each iteration decodes the file anew, to its real end, in constant memory."""

    def __init__(self, path: Path, *, keep_depth: bool = False) -> None:
        """With `keep_depth`, a clip of more than 8 bits gives uint16."""
        self.path = path
        with open_container(path) as container:
            stream = picture_stream(container, path)
            first = next(timed_frames(stream, path), None)
            if first is None:
                raise CalotypeError(f"{path} has no frame that can be decoded. Copy or export it again.")
            self.rate = frame_rate(stream)
            seconds = Fraction(container.duration or 0, 1_000_000)
            self.stated_length: int | None = stream.frames or round(seconds * self.rate) or None
            """Frames, as the file claims. Only decoding can tell."""
            self.tick = Fraction(stream.time_base)
            """The unit of the file's clock, in seconds."""
            self.start = first[1]
            """The first frame's time on that clock."""
            self._display = Display(first[0], Fraction(stream.sample_aspect_ratio or 1), path, keep_depth=keep_depth)
        self.width, self.height = self._display.size
        self.is_deep = self._display.is_deep
        """Whether the file has more than 8 bits."""
        self._last_frame: dict[Fraction, Fraction] = {}
        self._passes: WeakSet[Generator[Any, None, None]] = WeakSet()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for unfinished in list(self._passes):
            unfinished.close()

    def __iter__(self) -> Iterator[Frame]:
        return (Frame(self._display.pixels(frame), time) for frame, time in self._begin_pass())

    def times(self) -> Iterator[Fraction]:
        return (time for _, time in self._begin_pass())

    def hold(self, time: Fraction) -> Fraction:
        """How long a final frame at `time` stays up. Screen recordings hold theirs for seconds."""
        return self._last_frame.get(time, 1 / self.rate)

    def _begin_pass(self) -> Iterator[tuple[Any, Fraction]]:
        frames = self._decode()
        self._passes.add(frames)
        return frames

    def _decode(self) -> Generator[tuple[Any, Fraction], None, None]:
        with open_container(self.path) as container:
            for frame, time in deinterlaced(timed_frames(picture_stream(container, self.path), self.path)):
                yield frame, time - self.start
            stated = frame.duration * frame.time_base if frame.duration and frame.time_base else 0
            if stated and abs(stated - 1 / self.rate) > _SAME_MOMENT:
                self._last_frame = {time - self.start: Fraction(stated)}


def frames_at(reader: VideoReader, times: Iterable[Fraction]) -> Iterator[Pixels]:
    """What the clip shows at each of the rising `times`; past its end, the last frame."""
    frames = iter(reader)
    shown, upcoming = next(frames), next(frames, None)
    for time in times:
        while upcoming is not None and upcoming.time <= time + _SAME_MOMENT:
            shown, upcoming = upcoming, next(frames, None)
        yield shown.pixels
