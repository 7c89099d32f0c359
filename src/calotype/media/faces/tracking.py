"""Following faces through a video with a steady square."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np

from calotype.media.faces.boxes import Box
from calotype.media.faces.choice import choose_face
from calotype.media.faces.detection import Detector
from calotype.media.video import Frame

_LOOK_EVERY = Fraction(1, 5)
"""Seconds between detections."""
_PATIENCE = 1.0
"""Seconds for which an unseen face is taken to be still there."""
_FURTHEST_JUMP, _FURTHEST_RETURN, _LARGEST_GROWTH = 0.75, 1.25, 1.7
_SLACK = 0.2
"""The share of its width that a face may move or grow by before the square follows."""


class Sighting(NamedTuple):
    time: float
    box: Box


class Track:
    """Where a face is over time, given its runs in order. Between two runs lies a cut or an absence."""

    def __init__(self, runs: list[list[Sighting]]) -> None:
        self.spans = np.array([(run[0].time, run[-1].time) for run in runs])
        """The first and last second of each run."""
        self._times = [np.array([sighting.time for sighting in run]) for run in runs]
        self._paths = [_steadied([sighting.box for sighting in run]) for run in runs]

    def nearest_time(self, time: float) -> float:
        """Return `time` if the face is there then, or else the nearest time at which it is."""
        return float(np.clip(time, *self.spans[self._nearest_run(time)]))

    def at(self, time: float) -> Box:
        run = self._nearest_run(time)
        x, y, side = (float(np.interp(time, self._times[run], values)) for values in self._paths[run].T)
        return Box.around(x, y, side)

    def _nearest_run(self, time: float) -> int:
        return int(np.maximum(self.spans[:, 0] - time, time - self.spans[:, 1]).argmin())


def find_runs(frames: Iterable[Frame], detector: Detector) -> list[list[Sighting]]:
    """Link detections into unbroken runs of one face each, in the order of their first sightings."""
    runs: list[list[Sighting]] = []
    recent: list[list[Sighting]] = []
    for frame in _looks(frames):
        time = float(frame.time)
        recent = [run for run in recent if time - run[-1].time <= _PATIENCE]
        for box in sorted(detector(frame.pixels), key=lambda box: -box.side):
            near = [run for run in recent if box.distance(run[-1].box) < _FURTHEST_JUMP]
            if any(run[-1].time == time for run in near):  # A second box on one face.
                continue
            alike = [run for run in near if _sized_alike(box, run[-1].box)]
            if alike:
                min(alike, key=lambda run: box.distance(run[-1].box)).append(Sighting(time, box))
            else:
                runs.append([Sighting(time, box)])
                recent.append(runs[-1])
    return runs


def main_track(runs: list[list[Sighting]], end: float, number: int | None = None, name: object = "") -> Track | None:
    """Follow face `number` from the left, or else the one that is largest for longest. The last frame is at `end`."""
    lasting = [run for run in runs if len(run) > 1]  # A lone sighting is usually false.
    people = _by_person(lasting or runs)
    if not people:
        return None
    boxes = [[sighting.box for sighting in chain.from_iterable(person)] for person in people]
    places = [fmean(box.centre[0] for box in own) for own in boxes]
    weights = [sum(box.side for box in own) for own in boxes]
    track = Track(people[choose_face(places, weights, number, name)])
    for before, after in pairwise(track.spans):
        if after[0] - before[1] <= _PATIENCE:
            before[1] = after[0] = (before[1] + after[0]) / 2
    if track.spans[0, 0] <= _PATIENCE:
        track.spans[0, 0] = 0.0
    if track.spans[-1, 1] >= end - _PATIENCE:
        track.spans[-1, 1] = end
    return track


def _by_person(runs: list[list[Sighting]]) -> list[list[list[Sighting]]]:
    """A run continues an earlier one that ended at about its place and size. Any other may be someone else."""
    people: list[list[list[Sighting]]] = []
    for run in runs:
        for person in people:
            if _continues(person[-1][-1], run[0]):
                person.append(run)
                break
        else:
            people.append([run])
    return people


def _continues(last: Sighting, first: Sighting) -> bool:
    near = first.box.distance(last.box) < _FURTHEST_RETURN
    return near and last.time < first.time and _sized_alike(first.box, last.box)


def _sized_alike(box: Box, other: Box) -> bool:
    return 1 / _LARGEST_GROWTH < box.side / other.side < _LARGEST_GROWTH


def _looks(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Yield a few frames a second, the first and the last among them."""
    due, passed_over = Fraction(0), None
    for frame in frames:
        if frame.time < due:
            passed_over = frame
        else:
            due, passed_over = frame.time + _LOOK_EVERY, None
            yield frame
    if passed_over is not None:
        yield passed_over


def _steadied(boxes: list[Box]) -> np.ndarray:
    """Return rows of (x, y, side) that stand still through the detector's jitter and the head's small moves."""
    from scipy.ndimage import gaussian_filter1d, median_filter

    seen = median_filter(np.array([(*box.centre, box.side) for box in boxes]), (5, 1), mode="mirror")
    path, place = np.empty_like(seen), np.median(seen, axis=0)
    for index, row in enumerate(seen):
        place = path[index] = place.clip(row - _SLACK * row[2], row + _SLACK * row[2])
    # Rounding keeps the filter's last bits from tipping a still square between two pixels.
    steady: np.ndarray = gaussian_filter1d(path, 1.5, axis=0, mode="nearest").round(3)
    return steady
