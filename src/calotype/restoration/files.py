"""Restoring files. Threads decode and encode while the network works."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from calotype.media.files.background import WriteBehind, batched, read_ahead
from calotype.media.files.finding import IMAGE_SUFFIXES, VIDEO_SUFFIXES, WRITTEN_IMAGE_SUFFIXES
from calotype.media.files.outputs import Failures, plan_outputs, say_written
from calotype.media.files.progress import with_progress
from calotype.media.images import read_picture, write_picture
from calotype.media.video import VideoReader, VideoWriter, is_video
from calotype.restoration.restorer import Restorer

Plan = list[tuple[Path, Path]]

_BATCH_PIXELS = 2**18  # Frames smaller than this share a batch.


def plan_files(inputs: Sequence[Path], out: Path, *, image_format: str = "png", **existing: bool) -> Plan:
    """Give each image and video its output. `image_format` is a suffix, or "same" for each image's own if it can be."""

    def suffix_for(source: Path) -> str:
        if is_video(source):
            return ".mp4"
        if image_format != "same":
            return f".{image_format}"
        return source.suffix if source.suffix.lower() in WRITTEN_IMAGE_SUFFIXES else ".png"

    suffixes = IMAGE_SUFFIXES | VIDEO_SUFFIXES
    return plan_outputs(inputs, out, suffixes=suffixes, suffix_for=suffix_for, **existing)


def restore_files(restorer: Restorer, plan: Plan, *, keep_location: bool = False) -> None:
    """Restore each file of the plan. Bad ones are reported at the end."""
    write = partial(write_picture, keep_location=keep_location)
    with Failures(plan) as failures, WriteBehind() as writer:
        pictures = read_ahead(
            None if is_video(path) else failures.attempt(path, read_picture, path) for path, _ in plan
        )
        for picture, (source, target) in zip(pictures, with_progress(plan, len(plan), "Files"), strict=True):
            if picture:
                writer.submit(failures.attempt, source, write, target, restorer.picture(picture, str(source)))
            elif is_video(source):
                failures.attempt(source, _restore_video, restorer, source, target)
    say_written(plan)


def _restore_video(restorer: Restorer, source: Path, target: Path) -> None:
    with (
        VideoReader(source, keep_depth=True) as reader,
        VideoWriter(target, like=reader) as video,
        WriteBehind() as writer,
        restorer.video(str(source)) as frame_restorer,
    ):
        frames = with_progress(reader, reader.stated_length, "Frames")
        for batch in read_ahead(batched(frames, max(_BATCH_PIXELS // (reader.width * reader.height), 1))):
            restored = frame_restorer.frames(np.stack([frame.pixels for frame in batch]))
            for pixels, frame in zip(restored, batch, strict=True):
                writer.submit(video.write, pixels, frame.time)
