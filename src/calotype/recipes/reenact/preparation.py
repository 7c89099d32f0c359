"""Cutting steady face clips out of raw footage."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from calotype.engine.storage.prepared_data import preparing
from calotype.errors import CalotypeError, UsageError
from calotype.media.faces.boxes import crop
from calotype.media.faces.detection import Detector
from calotype.media.faces.tracking import Track, find_runs
from calotype.media.files.finding import VIDEO_SUFFIXES
from calotype.media.files.outputs import plan_outputs
from calotype.media.video import VideoReader, VideoWriter
from calotype.media.video.scenes import scenes
from calotype.recipes.reenact.shots import MARGIN

log = logging.getLogger(__name__)

_FEWEST_SIGHTINGS, _MOST_SIGHTINGS = 3, 75
"""Half a second and 15 seconds: training reads only the start of a longer clip."""


def prepare(sources: list[Path], out: Path, size: int, detector: Detector, *, overwrite: bool) -> None:
    """Write a clip for each unbroken appearance of a face in a scene. Folders are mirrored, so people stay apart."""
    if not 16 <= size <= 1024 or size % 2:
        raise UsageError(f"--size should be an even number from 16 to 1024, not {size}.")
    failures = []
    with preparing(out, "reenact", sources=sources, overwrite=overwrite) as (folder, manifest):
        clips: list[dict[str, Any]] = []
        for source, name in plan_outputs(sources, folder, suffixes=VIDEO_SUFFIXES, suffix_for=lambda _: ".mp4"):
            try:
                found = list(_cut(source, name, size, detector))
            except CalotypeError as error:
                failures.append(str(error))
                continue
            if not found:
                log.warning("Found no face in %s.", source)
            clips += [{"file": path.relative_to(folder).as_posix(), **facts} for path, facts in found]
        if not clips:
            raise CalotypeError("\n  ".join(["No face clip could be cut from these videos.", *failures]))
        manifest |= {"size": size, "clips": clips}
    log.info("Wrote %d face clips to %s.", len(clips), out)
    if failures:
        raise CalotypeError("\n  ".join([f"Left out {len(failures)} video(s):", *failures]))


def _cut(source: Path, name: Path, size: int, detector: Detector) -> Iterator[tuple[Path, dict[str, Any]]]:
    with VideoReader(source) as video:
        runs = [run for scene in scenes(video) for run in find_runs(scene, detector)]
        pieces = [run[n : n + _MOST_SIGHTINGS] for run in runs for n in range(0, len(run), _MOST_SIGHTINGS)]
        waiting = [Track([piece]) for piece in sorted(pieces) if len(piece) >= _FEWEST_SIGHTINGS]
        paths = {track: name.with_stem(f"{name.stem}#{n:03d}") for n, track in enumerate(waiting, 1)}
        running: dict[Track, tuple[VideoWriter, ExitStack]] = {}
        with ExitStack() as all_writers:
            for pixels, time in video:
                while waiting and waiting[0].spans[0, 0] <= float(time):
                    track, own = waiting.pop(0), all_writers.enter_context(ExitStack())
                    running[track] = own.enter_context(VideoWriter(paths[track], rate=video.rate)), own
                for track, (writer, own) in list(running.items()):
                    writer.write(crop(pixels, track.at(float(time)).grown(MARGIN), size))
                    if float(time) >= track.spans[0, 1]:
                        own.close()
                        del running[track]
    for track, path in paths.items():
        yield path, {"source": source.name, "start": round(float(track.spans[0, 0]), 3)}
