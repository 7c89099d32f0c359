"""Writing a clip, whole or not at all."""

import logging
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from calotype.atomic import atomic_path, write_error
from calotype.errors import CalotypeError, UsageError
from calotype.media.files.sniffing import local_address
from calotype.media.images.picture import Pixels
from calotype.media.images.tones import BT709
from calotype.media.synthetic_mark import SYNTHETIC_COMMENT, SYNTHETIC_SOURCE_TYPE
from calotype.media.video.chapters import copy_chapters
from calotype.media.video.decoding import DEFAULT_RATE, codec_threads
from calotype.media.video.reading import VideoReader
from calotype.media.video.sound import Sound

log = logging.getLogger(__name__)


class _Format(NamedTuple):
    container: str
    codec: str
    pixels: str
    options: dict[str, str]
    deep_pixels: str | None = None
    """For more than 8 bits. Few players open such H.264, and PyAV's VP9 cannot write it."""


# Without B-frames, packets leave in the order shown, so uneven frame times survive exactly.
_H264 = {"crf": "14", "preset": "faster", "bf": "0"}
_FORMATS = {
    ".mp4": _Format("mp4", "libx264", "yuv420p", _H264),
    ".m4v": _Format("mp4", "libx264", "yuv420p", _H264),
    ".mov": _Format("mov", "libx264", "yuv420p", _H264),
    ".mkv": _Format("matroska", "ffv1", "bgr0", {}, "gbrp16le"),
    ".webm": _Format("webm", "libvpx-vp9", "yuv420p", {"crf": "14", "b": "0", "cpu-used": "4", "row-mt": "1"}),
}
_RGB_MATRIX, _LIMITED_RANGE, _FULL_RANGE = 0, 1, 2
_FEWEST_TICKS, _MOST_TICKS = 10_000, 1_000_000


class VideoWriter:
    """A context manager that takes frames. With `like`, the result has that clip's timing and sound."""

    def __init__(
        self,
        path: Path,
        *,
        like: VideoReader | None = None,
        rate: Fraction | None = None,
        synthetic: bool = False,
    ) -> None:
        if path.suffix.lower() not in _FORMATS:
            raise UsageError(f"Cannot write a video as {path}. Use one of: {' '.join(_FORMATS)}.")
        self._path, self._like, self._synthetic = path, like, synthetic
        self._format = _FORMATS[path.suffix.lower()]
        self._rate = Fraction(rate or (like.rate if like else DEFAULT_RATE))
        self._tick = _common_tick(self._rate, like.tick if like else Fraction(1))
        self._usual_times = enumerate(like.times() if like else (index / self._rate for index in count()))
        self._written = 0
        self._time, self._stamp = Fraction(0), -1
        self._sound: Sound | None = None
        self._held_packet: Any = None

    def __enter__(self) -> Self:
        self._resources = ExitStack()
        self._partial = self._resources.enter_context(atomic_path(self._path))
        return self

    def __exit__(self, *failure: Any) -> None:
        with self._resources:
            if failure[0] is None:
                self._finish()
            else:
                self._resources.__exit__(*failure)

    def write(self, pixels: Pixels, time: Fraction | None = None) -> None:
        """Add an RGB frame at `time` seconds; by default, when the next frame is due."""
        with self._reporting_failure():
            if not self._written:
                self._begin(pixels.shape, is_deep=pixels.dtype == np.uint16)
            if pixels.shape != self._shape or pixels.dtype not in (np.uint8, np.uint16):
                raise ValueError(f"Frames must all be uint8 or 16 {self._shape}, not {pixels.dtype} {pixels.shape}.")
            self._time = self._next_time() if time is None else time
            moment = self._time + (self._sound.lead if self._sound else 0)
            frame = self._frame(pixels)
            frame.pts = self._stamp = max(round(moment / self._tick), self._stamp + 1)
            frame.time_base = self._tick
            self._mux(self._stream.encode(frame))
            self._written += 1

    def _begin(self, shape: tuple[int, ...], *, is_deep: bool) -> None:
        import av
        from av.video.reformatter import VideoReformatter

        self._shape = (*shape[:2], 3)
        self._reformatter = VideoReformatter()
        container, codec, pixel_format, options, deep_format = self._format
        subsampled = pixel_format == "yuv420p"
        if is_deep and deep_format:
            pixel_format = deep_format
        elif is_deep:
            log.warning("%s keeps only 8 bits, so smooth tones may band. A .mkv keeps more.", self._path)
        height, width = (side + side % 2 * subsampled for side in shape[:2])
        if (height, width) != shape[:2]:
            log.warning(
                "%s needs even sides, so it is padded to %dx%d. A .mkv keeps any size.",
                self._path,
                width,
                height,
            )
        flags = {"movflags": "+faststart"} if container in ("mp4", "mov") else {}
        self._output: Any = av.open(local_address(self._partial), "w", container, container_options=flags)
        self._resources.callback(self._release)
        if self._synthetic:
            self._output.metadata.update(comment=SYNTHETIC_COMMENT, description=SYNTHETIC_SOURCE_TYPE)
        self._stream: Any = self._output.add_stream(codec, rate=self._rate, options=dict(options))
        encoder: Any = self._stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = width, height, pixel_format
        encoder.time_base = self._stream.time_base = self._tick
        encoder.thread_count, encoder.thread_type = codec_threads(), "AUTO"
        encoder.color_primaries = encoder.color_trc = BT709
        encoder.colorspace, encoder.color_range = (BT709, _LIMITED_RANGE) if subsampled else (_RGB_MATRIX, _FULL_RANGE)
        if self._like:
            self._sound = Sound(self._like.path, self._like.start, self._output)
            copy_chapters(self._like.path, self._like.start - self._sound.lead, self._output)

    def _next_time(self) -> Fraction:
        due = (time for index, time in self._usual_times if index >= self._written)
        return next(due, self._time + 1 / self._rate)

    def _frame(self, pixels: Pixels) -> Any:
        from av import VideoFrame
        from av.video.reformatter import Interpolation

        encoder = self._stream.codec_context
        padding = ((0, encoder.height - pixels.shape[0]), (0, encoder.width - pixels.shape[1]), (0, 0))
        padded = np.ascontiguousarray(np.pad(pixels, padding, mode="edge"))
        frame = VideoFrame.from_ndarray(padded, "rgb24" if pixels.dtype == np.uint8 else "rgb48le")
        return self._reformatter.reformat(
            frame,
            format=encoder.pix_fmt,
            dst_colorspace=BT709 if encoder.colorspace == BT709 else None,
            dst_color_range=encoder.color_range,
            interpolation=Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INP,
            threads=codec_threads(),
        )

    def _mux(self, packets: list[Any]) -> None:
        """Each packet waits for the next, which tells how long it lasts."""
        for packet in packets:
            if self._held_packet is not None:
                self._held_packet.duration = packet.pts - self._held_packet.pts
                self._output.mux(self._held_packet)
            self._held_packet = packet
            if self._sound:
                self._sound.write_until(packet.pts * packet.time_base)

    def _finish(self) -> None:
        if not self._written:
            raise CalotypeError(f"There is no frame to write to {self._path}. Check the input.")
        with self._reporting_failure():
            self._mux(self._stream.encode(None))
            hold = self._like.hold(self._time) if self._like else 1 / self._rate
            self._held_packet.duration = round(hold / self._held_packet.time_base)
            self._output.mux(self._held_packet)
            if self._sound:
                self._sound.write_until(None)
            self._output.close()

    def _release(self) -> None:
        import av

        if self._sound:
            self._sound.close()
        with suppress(av.FFmpegError):  # Either it is closed already, or another error is on its way.
            self._output.close()

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        import av

        try:
            yield
        except OSError as error:
            raise write_error(self._path, error) from error
        except av.FFmpegError as error:
            raise CalotypeError(f"Cannot encode {self._path}: {error.strerror}. Try a .mkv.") from error


def _common_tick(rate: Fraction, source_tick: Fraction) -> Fraction:
    """A clock on which both the regular frame times and the source's own fall exactly."""
    ticks = math.lcm(rate.numerator, source_tick.denominator)
    if ticks > _MOST_TICKS:
        ticks = min(rate.numerator, _MOST_TICKS)
    return Fraction(1, ticks * math.ceil(_FEWEST_TICKS / ticks))
