"""From files to a file, with the inputs' timing and sound."""

import logging
from pathlib import Path

import numpy as np

from calotype.errors import UsageError
from calotype.media.files.background import WriteBehind
from calotype.media.files.finding import VIDEO_SUFFIXES
from calotype.media.files.outputs import check_output, plan_outputs
from calotype.media.files.progress import with_progress
from calotype.media.images import Picture, read_picture, write_picture
from calotype.media.images.picture import eight_bit
from calotype.media.video import VideoWriter
from calotype.recipes.reenact.animation import Animator
from calotype.recipes.reenact.footage import Footage

log = logging.getLogger(__name__)


def transfer(
    animator: Animator,
    source: Footage,
    driving: Footage,
    pose: Footage | None = None,
    *,
    out: Path,
    overwrite: bool = False,
) -> Path:
    """Write `source` under the drivers' motion to the file `out`, or into that folder, and return the file.

    Timing and sound are those of the first video among `driving`, `pose` and `source`.
    """
    drivers = [driving] if pose is None else [driving, pose]
    for driver in drivers:
        if animator.manner.relative and driver.video is None:
            raise UsageError(f"{driver.path} is a still picture, which has no movement. Leave out --relative.")
    inputs = [*drivers, source]
    leader = next((footage for footage in inputs if footage.video), None)
    if leader is None and out.suffix.lower() in VIDEO_SUFFIXES:
        raise UsageError(
            f"No input is a video, or an animated GIF or PNG, so the result cannot be written as {out}. "
            "Name an image, or convert the driver: an animated WebP gives only its first frame."
        )
    if source.video and source.video.is_deep:
        log.warning("The result keeps only 8 bits of %s.", source.path)
    suffix = ".mp4" if leader else ".png"
    ((_, target),) = plan_outputs([source.path], out, suffixes=(), suffix_for=lambda _: suffix, overwrite=overwrite)
    check_output(target, inputs=[footage.path for footage in inputs], overwrite=overwrite)
    if leader is None or leader.video is None:
        _write_still(animator, source, drivers, target)
    else:
        times = leader.video.times
        takes = [driver.take(times(), only_faces=True) for driver in drivers]
        frames = animator.animate(source.take(times()), *takes)
        with VideoWriter(target, like=leader.video, synthetic=True) as video, WriteBehind() as writer:
            for frame in with_progress(frames, leader.video.stated_length, "Frames"):
                writer.submit(video.write, frame)
        _report_gaps(inputs, leader, source)
    log.info("Wrote %s.", target)
    return target


def _write_still(animator: Animator, source: Footage, drivers: list[Footage], target: Path) -> None:
    """The source keeps its colour profile, its alpha unless the head moves, and 16 bits where nothing changed."""
    picture = read_picture(source.path)
    if picture.alpha is not None and animator.manner.pose:
        log.info("Laying %s on white, since its transparent parts would not follow a new pose.", source.path)
        picture = Picture(source.still.pixels)
    before = eight_bit(picture.pixels)
    source.still = source.still._replace(pixels=before)
    takes = [footage.take([]) for footage in (source, *drivers)]
    (after,) = animator.animate(*takes)
    scale = np.iinfo(picture.pixels.dtype).max // 255
    picture.pixels = np.where(after == before, picture.pixels, after.astype(picture.pixels.dtype) * scale)
    write_picture(target, picture, synthetic=True)


def _report_gaps(inputs: list[Footage], leader: Footage, source: Footage) -> None:
    for footage in inputs:
        if footage.has_sound and not leader.has_sound:
            log.warning("The result is silent, like %s. The sound of %s is left out.", leader.path, footage.path)
        if footage.faceless:
            outcome = "are left as they are" if footage is source else "take the motion of the nearest frame with one"
            log.warning("%s lacks the followed face in %d frames, which %s.", footage.path, footage.faceless, outcome)
        if footage.video and abs(footage.end - leader.end) > footage.video.hold(footage.end):
            outcome = "its last frame is held" if footage.end < leader.end else "the rest of it is left out"
            log.warning("%s is not as long as %s, so %s.", footage.path, leader.path, outcome)
