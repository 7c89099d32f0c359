"""Restoring files. Threads decode and encode while the network works."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import Progress

from calotype.media.files.background import WriteBehind, batched, read_ahead
from calotype.media.files.finding import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from calotype.media.files.outputs import Failures, plan_outputs
from calotype.media.images import read_picture, write_picture
from calotype.media.video import VideoReader, VideoWriter
from calotype.restoration.restorer import Restorer

log = logging.getLogger(__name__)


_BATCH_PIXELS = 2**18  # Frames smaller than this share a batch.


def restore_files(restorer: Restorer, inputs: Sequence[Path], out: Path, *, overwrite: bool) -> None:
    """Restore images, videos and folders of them into `out`. Bad files are reported at the end."""
    plan = plan_outputs(
        inputs,
        out,
        suffixes=IMAGE_SUFFIXES | VIDEO_SUFFIXES,
        suffix_for=lambda source: ".mp4" if _is_video(source) else ".png",
        overwrite=overwrite,
    )
    console = Console(stderr=True)
    with (
        Failures(plan) as failures,
        WriteBehind() as writer,
        Progress(console=console, transient=True, disable=not console.is_terminal) as bar,
    ):
        pictures = read_ahead(
            None if _is_video(path) else failures.attempt(path, read_picture, path) for path, _ in plan
        )
        for picture, (source, target) in zip(pictures, bar.track(plan, description="Files"), strict=True):
            if picture:
                writer.submit(failures.attempt, source, write_picture, target, restorer.picture(picture, str(source)))
            elif _is_video(source):
                failures.attempt(source, _restore_video, restorer.for_video(str(source)), source, target, bar)
    log.info("Wrote %s.", plan[0][1] if len(plan) == 1 else f"{len(plan)} files in {out}")


def _restore_video(restorer: Restorer, source: Path, target: Path, bar: Progress) -> None:
    with VideoReader(source) as reader, VideoWriter(target, like=reader) as video, WriteBehind() as writer:
        task = bar.add_task("Frames", total=None)
        for batch in read_ahead(batched(reader, max(_BATCH_PIXELS // (reader.width * reader.height), 1))):
            restored = restorer.frames(np.stack([frame.pixels for frame in batch]))
            for pixels, frame in zip(restored, batch, strict=True):
                writer.submit(video.write, pixels, frame.time)
            bar.update(task, description=f"{float(batch[-1].time):.1f} s of video")
        bar.remove_task(task)


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES
