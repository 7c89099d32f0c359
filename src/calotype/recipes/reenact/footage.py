"""An input image or video, with the square around its face at every moment."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cached_property
from itertools import tee
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calotype.errors import CalotypeError
from calotype.media.faces import boxes, detection
from calotype.media.faces.boxes import Box
from calotype.media.faces.detection import Detector
from calotype.media.faces.tracking import Track, find_runs, main_track
from calotype.media.files.finding import VIDEO_SUFFIXES
from calotype.media.images import read_rgb
from calotype.media.video import VideoReader, frames_at
from calotype.media.video.decoding import open_container

MARGIN = 1.8
"""The side of a crop, in widths of the face."""


class Shot(NamedTuple):
    """One frame. Without a box, it is a face crop as a whole."""

    pixels: np.ndarray
    box: Box | None
    has_face: bool = True

    @property
    def side(self) -> int:
        return self.box.side if self.box else max(self.pixels.shape[:2])

    def crop(self, size: int) -> np.ndarray:
        return boxes.crop(self.pixels, self.box, size) if self.box else boxes.resize(self.pixels, size, size)

    def with_face(self, face: np.ndarray) -> np.ndarray:
        if not self.has_face:
            return self.pixels
        if self.box:
            return boxes.paste(self.pixels, face, self.box)
        return boxes.resize(face, self.pixels.shape[1], self.pixels.shape[0])


class Footage:
    """The face is in `box`, or else where `detector` finds it; with neither, it fills the picture."""

    def __init__(self, path: Path, detector: Detector | None, box: Box | None = None) -> None:
        if path.is_dir():
            raise CalotypeError(f"{path} is a folder. Give one image or video.")
        self.path, self._box, self._detector = path, box, None if box else detector
        self.video = VideoReader(path) if path.suffix.lower() in VIDEO_SUFFIXES else None
        self.faceless = 0
        """How many of the shots so far had no face."""

    @cached_property
    def still(self) -> Shot:
        pixels = read_rgb(self.path)
        if self._detector is None:
            return Shot(pixels, self._box)
        if (face := detection.find_face(pixels, self._detector)) is None:
            raise self._no_face()
        return Shot(pixels, face.grown(MARGIN))

    def shots(self, times: Iterable[Fraction], *, only_faces: bool = False) -> Iterator[Shot]:
        """Yield what is shown at each of the rising `times`; past a video's end, its last frame.

        With `only_faces`, the nearest frame with a face stands in for one without.
        """
        if self.video is None:
            yield from (self.still for _ in times)
            return
        track = self._track
        if track is None:
            yield from (Shot(pixels, self._box) for pixels in frames_at(self.video, times))
            return
        moments, ahead = tee(float(min(time, self.end)) for time in times)
        wanted = (Fraction(track.nearest_time(time) if only_faces else time) for time in ahead)
        for time, pixels in zip(moments, frames_at(self.video, wanted), strict=True):
            has_face = track.nearest_time(time) == time
            self.faceless += not has_face
            yield Shot(pixels, track.at(time).grown(MARGIN), has_face)

    @cached_property
    def end(self) -> Fraction:
        """The time of the last frame."""
        return max(self.video.times()) if self.video else Fraction(0)

    @cached_property
    def has_sound(self) -> bool:
        if self.video is None:
            return False
        with open_container(self.path) as container:
            return bool(container.streams.audio)

    @cached_property
    def _track(self) -> Track | None:
        if self.video is None or self._detector is None:
            return None
        if (track := main_track(find_runs(self.video, self._detector), float(self.end))) is None:
            raise self._no_face()
        return track

    def _no_face(self) -> CalotypeError:
        return CalotypeError(
            f"Found no face in {self.path}. Give its square with a --box flag, use a better --detector, "
            "or add --no-crop if the inputs are face crops already."
        )
