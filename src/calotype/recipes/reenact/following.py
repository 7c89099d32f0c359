"""Scores across people: portraits driven by the clips of others, and measured with the face mesh."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calotype.errors import CalotypeError
from calotype.media.faces.boxes import crop
from calotype.media.faces.detection import find_face
from calotype.media.faces.mesh import FaceMesh, Follower
from calotype.media.files.finding import IMAGE_SUFFIXES, find_files
from calotype.media.images import read_rgb
from calotype.recipes.reenact.clips import Clip, person
from calotype.recipes.reenact.prediction import ReenactModel
from calotype.recipes.reenact.shots import MARGIN
from calotype.recipes.reenact.signals import following, shape_drift

log = logging.getLogger(__name__)

_SIDE, _MOST_FRAMES = 256, 250


class Pairing(NamedTuple):
    source: str
    driver: str
    scores: dict[str, float]


def score_pairs(model: ReenactModel, mesh: FaceMesh, clips: list[Clip]) -> Iterator[Pairing]:
    """Drive each source by a clip. The clips take turns, spread over the whole split."""
    count = model.settings.evaluation.pairs
    drivers = clips[:: max(len(clips) // count, 1)][:count]
    folder = model.settings.evaluation.portraits
    portraits = _portrait_files(Path(folder).expanduser(), count) if folder else []
    for number, driver in enumerate(drivers):
        if folder:
            sources = [(str(path), _face_crop(path)) for path in portraits[number :: len(drivers)]]
        else:
            sources = _first_frames(clips, driver, len(range(number, count, len(drivers))))
        if sources:
            yield from _drive_each(model, mesh, sources, driver)


def _drive_each(
    model: ReenactModel, mesh: FaceMesh, sources: list[tuple[str, np.ndarray]], driver: Clip
) -> Iterator[Pairing]:
    frames = driver.read(range(min(driver.length, _MOST_FRAMES)), _SIDE)
    asked = _track(mesh, frames)
    for name, source in sources:
        own = mesh.find(source)
        if own is None or np.isnan(asked).all():
            log.warning("%s is not scored under %s, since one of them shows no clear face.", name, driver.name)
            continue
        shown = _track(mesh, np.asarray(model.predict(source, frames)))
        yield Pairing(name, driver.name, _compare(own, asked, shown))


def mean_scores(pairings: list[Pairing]) -> dict[str, float]:
    """Each score's mean over the pairs that have it."""
    columns = defaultdict(list)
    for pairing in pairings:
        for name, score in pairing.scores.items():
            columns[name].append(score)
    return {name: float(np.mean(columns[name])) for name in sorted(columns)}


def _compare(own: np.ndarray, asked: np.ndarray, shown: np.ndarray) -> dict[str, float]:
    in_driver, in_result = (np.isfinite(track).all((1, 2)) for track in (asked, shown))
    both = in_driver & in_result
    scores = {"face_lost": 1 - float(both.sum() / in_driver.sum())}
    if both.any():
        scores["shape_drift"] = float(np.mean([shape_drift(own, points) for points in shown[both]]))
        scores |= following(asked[both], shown[both])
    return scores


def _track(mesh: FaceMesh, frames: np.ndarray) -> np.ndarray:
    """Frames x 478 x 3, with NaN where there is no face.

    Frame by frame, since a batch's square lags behind a quick turn, and the error passes for a movement of the lids.
    """
    follower = Follower(mesh)
    track = [follower([(frame, None)])[0] for frame in frames]
    return np.stack([np.full((478, 3), np.nan) if points is None else points for points in track])


def _first_frames(clips: list[Clip], driver: Clip, count: int) -> list[tuple[str, np.ndarray]]:
    """The opening frames of other people, beginning with the one after the driver."""
    start = clips.index(driver)
    others = {person(clip): clip for clip in clips[start:] + clips[:start] if person(clip) != person(driver)}
    return [(clip.name, clip.read([0], _SIDE)[0]) for clip in list(others.values())[:count]]


def _portrait_files(folder: Path, count: int) -> list[Path]:
    paths = find_files(folder, IMAGE_SUFFIXES) if folder.is_dir() else []
    if not paths:
        raise CalotypeError(f"Found no portraits in {folder}. Give --portraits a folder of images.")
    return [paths[index] for index in np.unique(np.linspace(0, len(paths) - 1, count).astype(int))]


def _face_crop(path: Path) -> np.ndarray:
    picture = read_rgb(path)
    face = find_face(picture)
    return crop(picture, face.grown(MARGIN), _SIDE) if face else picture
