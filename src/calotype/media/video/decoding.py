"""From a video file to its frames as stored, with their times."""

import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

from calotype.errors import CalotypeError
from calotype.media.files.finding import IMAGE_SUFFIXES, VIDEO_SUFFIXES, open_file
from calotype.media.files.limits import MAX_FRAME_PIXELS, MAX_FRAMES, check_pixels
from calotype.media.files.log_once import log_once
from calotype.media.files.sniffing import FFMPEG_OPTIONS, holds_video, local_address
from calotype.media.images.truncation import is_cut_off

_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
DEFAULT_RATE = Fraction(25)


def codec_threads() -> int:
    """OMP_NUM_THREADS, or 0, which lets FFmpeg choose."""
    setting = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(setting), 16) if setting.isdecimal() else 0


@contextmanager
def open_container(path: Path) -> Iterator[Any]:
    import av

    with open_file(path) as file:
        if not file.read(1) or is_cut_off(file):
            raise CalotypeError(f"{path} is empty or cut off. Copy or export it again.")
    # PyAV 18 raises on tags that are not UTF-8 unless told otherwise; 19 never does, and has no such argument.
    lenient: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
    try:
        with av.open(local_address(path), options=FFMPEG_OPTIONS, **lenient) as container:
            yield container
    except av.FFmpegError as error:
        raise CalotypeError(
            f"{path} is damaged, or not in a known video format ({error.strerror}). Copy or export it again."
        ) from error


def is_video(path: Path) -> bool:
    """By the suffix or, if that is unknown, by the content."""
    suffix = path.suffix.lower()
    return suffix in VIDEO_SUFFIXES or (suffix not in IMAGE_SUFFIXES and holds_video(path))


def picture_stream(container: Any, path: Path) -> Any:
    """The main video stream, which is never the cover art."""
    from av.stream import Disposition

    streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    if not streams:
        raise CalotypeError(f"{path} has no moving picture. Give a video.")
    best = container.streams.best("video")
    stream = best if best in streams else streams[0]
    decoder = stream.codec_context
    if decoder is None:
        raise CalotypeError(f"{path} uses a video codec that cannot be decoded. Export it as H.264.")
    check_pixels(decoder.width or 1, decoder.height or 1, path, MAX_FRAME_PIXELS)
    _check_count(stream.frames, path)
    decoder.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
    decoder.thread_count = codec_threads()
    decoder.thread_type = "AUTO"
    return stream


def frame_rate(stream: Any) -> Fraction:
    return Fraction(stream.guessed_rate or stream.average_rate or DEFAULT_RATE)


def timed_frames(stream: Any, path: Path) -> Generator[tuple[Any, Fraction], None, None]:
    """Each frame with its time on the file's own clock; the times always rise."""
    period, tick = 1 / frame_rate(stream), Fraction(stream.time_base)
    # AVI stores no presentation times, only the order of decoding.
    counted = stream.container.format.name == "avi"
    first = previous = None
    jump = Fraction(0)
    for count, frame in enumerate(_frames(stream), start=1):
        _check_count(count, path)
        if frame.is_corrupt:
            log_once(f"{path} has damaged frames, which are patched from their neighbours.")
        stamp = frame.dts if counted else frame.pts
        if first is None or previous is None:
            if counted and stamp is not None:  # The decoder hands out reordered frames late.
                jump = tick * ((stream.start_time or 0) - stamp)
            time = first = tick * (stamp or 0) + jump
        elif stamp is None:
            time = previous + period
        else:
            time = stamp * tick + jump
            # Matroska rounds to milliseconds, which would lose a rate such as 30000/1001.
            regular = first + round((time - first) / period) * period
            if abs(regular - time) <= tick < period / 4:
                time = regular
            if time < previous - 1:  # The clock restarts where recordings were joined.
                jump += previous + period - time
                time = previous + period
            elif time <= previous:
                time = previous + min(tick, period)
        previous = time
        yield frame, time


def _frames(stream: Any) -> Iterator[Any]:
    import av

    packets, decoder = stream.container.demux(stream), _decoder(stream)
    for packet in packets:
        try:
            first_frames = decoder.decode(packet)
        except av.InvalidDataError:  # A broadcast recording starts between key frames.
            if packet.is_keyframe:
                raise
            continue
        if first_frames:
            yield from first_frames
            break
    for packet in packets:
        yield from decoder.decode(packet)


def _decoder(stream: Any) -> Any:
    """FFmpeg's own decoders pass over a WebM's alpha, and would show the colours that it hides."""
    from av import CodecContext

    usual, tags = stream.codec_context, {name.lower(): value for name, value in stream.metadata.items()}
    if tags.get("alpha_mode") != "1" or usual.name not in _ALPHA_DECODERS:
        return usual
    decoder = CodecContext.create(_ALPHA_DECODERS[usual.name], "r")
    decoder.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
    return decoder


def _check_count(count: int, path: Path) -> None:
    if count > MAX_FRAMES:
        raise CalotypeError(f"{path} is past the limit of {MAX_FRAMES:,} frames. Cut it into parts.")
