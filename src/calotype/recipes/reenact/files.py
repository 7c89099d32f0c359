"""From files to a file: crop, transfer and paste back, a few frames at a time."""

import logging
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np
from torch import Tensor

from calotype.errors import UsageError
from calotype.media.files.background import WriteBehind, batched, read_ahead
from calotype.media.files.outputs import check_output, plan_outputs
from calotype.media.images import Picture, read_picture, write_picture
from calotype.media.images.picture import eight_bit
from calotype.media.video import VideoWriter
from calotype.recipes.reenact.footage import Footage, Shot
from calotype.recipes.reenact.modes import check_mode
from calotype.recipes.reenact.prediction import FRAMES_PER_BATCH, ReenactModel

log = logging.getLogger(__name__)

Times = Callable[[], Iterable[Fraction]]


def transfer(
    model: ReenactModel,
    source: Footage,
    driving: Footage,
    pose: Footage | None = None,
    *,
    out: Path,
    mode: str = "both",
    relative: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write `source` under the drivers' motion to the file `out`, or into that folder, and return the file.

    Timing and sound are those of the first video among `driving`, `pose` and `source`.
    """
    check_mode(mode, separate_pose=pose is not None)
    drivers = [driving] if pose is None else [driving, pose]
    if relative and (still := next((driver for driver in drivers if driver.video is None), None)):
        raise UsageError(f"{still.path} is a still picture, which has no movement. Leave out --relative.")
    inputs = [*drivers, source]
    leader = next((footage for footage in inputs if footage.video), None)
    suffix = ".mp4" if leader else ".png"
    ((_, target),) = plan_outputs([source.path], out, suffixes=(), suffix_for=lambda _: suffix, overwrite=overwrite)
    check_output(target, inputs=[footage.path for footage in inputs], overwrite=overwrite)
    if leader is None or leader.video is None:
        _write_still(model, source, drivers, target, mode=mode, relative=relative)
    else:
        results = _animate(model, source, drivers, leader.video.times, mode=mode, relative=relative)
        with VideoWriter(target, like=leader.video, synthetic=True) as video, WriteBehind() as writer:
            for shot, face in results:
                writer.submit(_write_frame, video, shot, face)
        _report_gaps(inputs, leader, source)
    log.info("Wrote %s.", target)
    return target


def _animate(
    model: ReenactModel, source: Footage, drivers: list[Footage], times: Times, *, mode: str, relative: bool
) -> Iterator[tuple[Shot, np.ndarray]]:
    """Yield each of the source's shots with its new face."""
    streams = [_motions(model, driver, times(), relative=relative) for driver in drivers]
    portrait = None
    for shots, *driven in zip(read_ahead(batched(source.shots(times()), FRAMES_PER_BATCH)), *streams, strict=True):
        if source.video or portrait is None:
            seen = shots if source.video else shots[:1]
            side = model.generator.source_side(max(shot.side for shot in seen))
            portrait = model.encode(np.stack([shot.crop(side) for shot in seen]))
        motions = [portrait.motion + motion if relative else motion for motion in driven]
        yield from zip(shots, model.transfer(portrait, motions[0], motions[-1], mode=mode), strict=True)


def _motions(model: ReenactModel, driver: Footage, times: Iterable[Fraction], *, relative: bool) -> Iterator[Tensor]:
    """Yield the driver's motions in batches; if `relative`, as changes since its first frame."""
    first = None
    for shots in read_ahead(batched(driver.shots(times, only_faces=True), FRAMES_PER_BATCH)):
        if driver.video or first is None:
            seen = shots if driver.video else shots[:1]
            motions = model.encode(np.stack([shot.crop(model.settings.size) for shot in seen])).motion
            first = motions[:1] if first is None else first
        yield (motions - first if relative else motions).expand(len(shots), -1)


def _write_frame(video: VideoWriter, shot: Shot, face: np.ndarray) -> None:
    video.write(shot.with_face(face))


def _write_still(
    model: ReenactModel, source: Footage, drivers: list[Footage], target: Path, *, mode: str, relative: bool
) -> None:
    """The source keeps its colour profile, its alpha unless the head moves, and 16 bits where nothing changed."""
    picture = read_picture(source.path)
    if picture.alpha is not None and mode != "expression":
        log.info("Laying %s on white, since its transparent parts would not follow a new pose.", source.path)
        picture = Picture(source.still.pixels)
    before = eight_bit(picture.pixels)
    source.still = source.still._replace(pixels=before)
    ((shot, face),) = _animate(model, source, drivers, lambda: [Fraction(0)], mode=mode, relative=relative)
    after = shot.with_face(face)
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
