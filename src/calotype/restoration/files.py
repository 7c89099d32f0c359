"""Restoring files. Threads decode and encode while the network works."""

import logging
from collections.abc import Sequence
from functools import partial
from os.path import commonpath
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import Progress

from calotype.media.files.background import WriteBehind, batched, read_ahead
from calotype.media.files.finding import IMAGE_SUFFIXES, VIDEO_SUFFIXES, WRITTEN_IMAGE_SUFFIXES
from calotype.media.files.outputs import Failures, plan_outputs
from calotype.media.images import read_picture, write_picture
from calotype.media.video import VideoReader, VideoWriter
from calotype.restoration.restorer import Restorer

log = logging.getLogger(__name__)

Plan = list[tuple[Path, Path]]

_BATCH_PIXELS = 2**18  # Frames smaller than this share a batch.


def plan_files(inputs: Sequence[Path], out: Path, *, overwrite: bool, image_format: str = "png") -> Plan:
    """Give each image and video its output. `image_format` is a suffix, or "same" for each image's own if it can be."""

    def suffix_for(source: Path) -> str:
        if is_video(source):
            return ".mp4"
        if image_format != "same":
            return f".{image_format}"
        return source.suffix if source.suffix.lower() in WRITTEN_IMAGE_SUFFIXES else ".png"

    suffixes = IMAGE_SUFFIXES | VIDEO_SUFFIXES
    return plan_outputs(inputs, out, suffixes=suffixes, suffix_for=suffix_for, overwrite=overwrite)


def restore_files(restorer: Restorer, plan: Plan, *, keep_location: bool = False) -> None:
    """Restore each file of the plan. Bad ones are reported at the end."""
    write = partial(write_picture, keep_location=keep_location)
    console = Console(stderr=True)
    with (
        Failures(plan) as failures,
        WriteBehind() as writer,
        Progress(console=console, transient=True, disable=not console.is_terminal) as bar,
    ):
        pictures = read_ahead(
            None if is_video(path) else failures.attempt(path, read_picture, path) for path, _ in plan
        )
        for picture, (source, target) in zip(pictures, bar.track(plan, description="Files"), strict=True):
            if picture:
                writer.submit(failures.attempt, source, write, target, restorer.picture(picture, str(source)))
            elif is_video(source):
                failures.attempt(source, _restore_video, restorer, source, target, bar)
    log.info(
        "Wrote %s.",
        plan[0][1] if len(plan) == 1 else f"{len(plan)} files in {commonpath([target for _, target in plan])}",
    )


def _restore_video(restorer: Restorer, source: Path, target: Path, bar: Progress) -> None:
    with (
        VideoReader(source) as reader,
        VideoWriter(target, like=reader) as video,
        WriteBehind() as writer,
        restorer.video(str(source)) as frame_restorer,
    ):
        task = bar.add_task("Frames", total=None)
        for batch in read_ahead(batched(reader, max(_BATCH_PIXELS // (reader.width * reader.height), 1))):
            restored = frame_restorer.frames(np.stack([frame.pixels for frame in batch]))
            for pixels, frame in zip(restored, batch, strict=True):
                writer.submit(video.write, pixels, frame.time)
            bar.update(task, description=f"{float(batch[-1].time):.1f} s of video")
        bar.remove_task(task)


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES
