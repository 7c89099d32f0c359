"""From stored frames to what a player shows: upright, progressive, square-pixelled BT.709 RGB."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from calotype.media.files.limits import MAX_FRAME_PIXELS, check_pixels
from calotype.media.images.picture import Pixels, eight_bit, on_white, upright
from calotype.media.images.tones import BT709, HDR_TRANSFERS, WIDE_PRIMARIES, to_srgb
from calotype.media.video.decoding import codec_threads

log = logging.getLogger(__name__)

_UNSPECIFIED = 2
_HD_SIDE = 1280
# The signs of a display matrix's first two rows, and the EXIF orientation that means the same.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


class Display:
    """The conversion that a clip's first frame calls for."""

    def __init__(self, first: Any, pixel_aspect: Fraction, path: Path, *, keep_depth: bool) -> None:
        from av.video.reformatter import Interpolation, VideoReformatter

        self._reformatter = VideoReformatter()
        self._orientation = _orientation(first)
        self._stored = (first.width, first.height)
        self._path = path
        self._warned_of_size = False
        width = round(first.width * max(pixel_aspect, 1))
        height = round(first.height / min(pixel_aspect, 1))
        check_pixels(width, height, path, MAX_FRAME_PIXELS)
        self.size = (height, width) if self._orientation > 4 else (width, height)
        has_alpha = any(component.is_alpha for component in first.format.components)
        self._options = {
            "width": width,
            "height": height,
            "format": "rgba" if has_alpha else "rgb24",
            "interpolation": Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT,
            "threads": codec_threads(),
        }
        if (width, height) != self._stored:
            log.info("%s has oblong pixels; stretching it to %dx%d, as players do.", path, *self.size)
        if first.interlaced_frame:
            log.info("%s is interlaced; making one whole frame of each pair of fields.", path)
        if first.color_trc in HDR_TRANSFERS:
            log.warning("%s is HDR; tone-mapping it to standard range, which dims its highlights.", path)
        self._space = (first.color_primaries, first.color_trc)
        self._is_converted = first.color_trc in HDR_TRANSFERS or first.color_primaries in WIDE_PRIMARIES
        self.is_deep = max(component.bits for component in first.format.components) > 8
        self._stays_deep = keep_depth and self.is_deep
        if self._is_converted or self._stays_deep:
            self._options["format"] = "rgba64le" if has_alpha else "rgb48le"

    def pixels(self, frame: Any) -> Pixels:
        if (frame.width, frame.height) != self._stored and not self._warned_of_size:
            log.warning("%s changes size midway; scaling every frame to %dx%d.", self._path, *self.size)
            self._warned_of_size = True
        # Players take untagged video for BT.709 if it is HD, and for BT.601, as FFmpeg does, if not.
        if frame.colorspace == _UNSPECIFIED and max(self._stored) >= _HD_SIDE:
            frame.colorspace = BT709
        samples = self._reformatter.reformat(frame, **self._options).to_ndarray()
        if self._is_converted:
            samples[..., :3] = to_srgb(samples[..., :3], *self._space)
        if not self._stays_deep:
            samples = eight_bit(samples)
        if samples.shape[2] == 4:
            samples = on_white(samples[..., :3], samples[..., 3])
        return upright(samples, self._orientation)


def deinterlaced(frames: Iterable[tuple[Any, Fraction]]) -> Iterator[tuple[Any, Fraction]]:
    """The same frames and times. The filter is set up at the first interlaced frame, and lags by one."""
    graph = None
    times: deque[Fraction] = deque()
    for frame, time in frames:
        if graph is None and not frame.interlaced_frame:
            yield frame, time
            continue
        graph = graph or _deinterlacer(frame)
        graph.push(frame)
        times.append(time)
        if len(times) > 1:
            yield graph.pull(), times.popleft()
    if graph is not None:
        graph.push(None)
        yield graph.pull(), times.popleft()


def _deinterlacer(frame: Any) -> Any:
    from av.filter import Graph

    graph = Graph()
    source = graph.add(
        "buffer",
        video_size=f"{frame.width}x{frame.height}",
        pix_fmt=frame.format.name,
        time_base=str(frame.time_base),
        colorspace=str(frame.colorspace),
        range=str(frame.color_range),
    )
    graph.link_nodes(source, graph.add("bwdif", "mode=send_frame:deint=interlaced"), graph.add("buffersink"))
    graph.configure()
    return graph


def _orientation(frame: Any) -> int:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    corner = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]].astype(float)
    a, b, c, d = np.rint(corner / max(np.abs(corner).max(), 1)).astype(int).tolist()
    return _ORIENTATIONS.get((a, b, c, d), 1)
