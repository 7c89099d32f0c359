"""An input image or video, with the square around its face at every moment."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cached_property
from itertools import tee
from pathlib import Path

from calotype.errors import CalotypeError
from calotype.media.faces.boxes import Box
from calotype.media.faces.detection import Detector, pick_face
from calotype.media.faces.tracking import Track, find_runs, main_track
from calotype.media.images import read_rgb
from calotype.media.video import VideoReader, frames_at, is_video
from calotype.media.video.decoding import open_container
from calotype.recipes.reenact.shots import MARGIN, Shot, Take


def is_animation(path: Path) -> bool:
    if path.suffix.lower() not in (".gif", ".png"):
        return False
    try:
        with VideoReader(path) as video:
            return any(video.times())
    except CalotypeError:  # Reading it as an image will say what is wrong, if anything is.
        return False


class Footage:
    """The face is in `box`, or else where `detector` finds it; with neither, it fills the picture.

    `face` chooses among several, from 1 on the left. With `play_gif`, an animated GIF or PNG is a video.
    """

    def __init__(
        self,
        path: Path,
        detector: Detector | None,
        box: Box | None = None,
        face: int | None = None,
        *,
        play_gif: bool = True,
        box_flag: str = "--box",
    ) -> None:
        if path.is_dir():
            raise CalotypeError(f"{path} is a folder. Give one image or video.")
        self.path, self._box, self._detector = path, box, None if box else detector
        self._face, self._box_flag = face, box_flag
        moving = is_video(path) or (play_gif and is_animation(path))
        self.video = VideoReader(path) if moving else None
        self.faceless = 0
        """How many of the shots so far had no face."""

    @cached_property
    def still(self) -> Shot:
        pixels = read_rgb(self.path)
        if self._detector is None:
            return Shot(pixels, self._box)
        face = pick_face(pixels, self._detector, self._face, self.path)
        if face is None:
            raise self._no_face()
        return Shot(pixels, face.grown(MARGIN))

    def take(self, times: Iterable[Fraction], *, only_faces: bool = False) -> Take:
        """What is shown at each of the rising `times`; past a video's end, its last frame.

        With `only_faces`, the nearest frame with a face stands in for one without.
        """
        if self.video is None:
            return Take(str(self.path), [self.still], still=True)
        return Take(str(self.path), self._shots(self.video, times, only_faces=only_faces), still=False)

    def _shots(self, video: VideoReader, times: Iterable[Fraction], *, only_faces: bool) -> Iterator[Shot]:
        track = self._track
        if track is None:
            yield from (Shot(pixels, self._box) for pixels in frames_at(video, times))
            return
        moments, ahead = tee(float(min(time, self.end)) for time in times)
        wanted = (Fraction(track.nearest_time(time) if only_faces else time) for time in ahead)
        for time, pixels in zip(moments, frames_at(video, wanted), strict=True):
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
        track = main_track(find_runs(self.video, self._detector), float(self.end), self._face, self.path)
        if track is None:
            raise self._no_face()
        return track

    def _no_face(self) -> CalotypeError:
        return CalotypeError(
            f"Found no face in {self.path}. Give the square around its head ({self._box_flag}), "
            "or say that the inputs are face crops already (--no-crop)."
        )
