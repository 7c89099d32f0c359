"""Pairs from video, as GOPRO was made: the mean of several frames in linear light, and their middle frame."""

import logging
import os
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from calotype.atomic import remove
from calotype.engine.contract.splits import hold_out
from calotype.engine.storage.prepared_data import preparing
from calotype.errors import CalotypeError, UsageError
from calotype.media.files.background import WriteBehind
from calotype.media.files.finding import VIDEO_SUFFIXES, find_files
from calotype.media.images import write_image
from calotype.media.video import VideoReader
from calotype.recipes.deblur.augmentation import from_light, to_light

log = logging.getLogger(__name__)

_TEST_SHARE = 0.1
_SMOOTH_RATE = 100  # Frames a second. Below this, moving things leave separate copies and not a trail.
_SIDES = ("blur", "sharp")


def prepare_pairs(sources: list[Path], out: Path, *, frames: int, overwrite: bool) -> None:
    """Write `out`/{train,test}/CLIP/{blur,sharp}/N.png, with one pair for every `frames` frames."""
    if frames < 3 or frames % 2 == 0:
        raise UsageError(f"--frames is {frames}, but a blur needs a middle frame. Give an odd number from 3.")
    found = {path.resolve(): path for source in sources for path in find_files(source, VIDEO_SUFFIXES)}
    if not found:
        raise CalotypeError(
            f"There is no video in {', '.join(map(str, sources))}. "
            "Photos need no preparing: give their folder to `calotype train deblur --data`."
        )
    videos = {f"{number:03}-{path.stem}"[:64].rstrip(". "): path for number, path in enumerate(found.values(), 1)}
    counts, failures = {}, []
    with preparing(out, "deblur", sources=sources, overwrite=overwrite) as (folder, manifest):
        for clip, video in videos.items():
            try:
                counts[clip] = _write_clip(video, folder / "train" / clip, frames)
            except CalotypeError as error:
                remove(folder / "train" / clip)
                failures.append(str(error))
        if not counts:
            raise CalotypeError("\n  ".join(failures))
        tested = _set_test_aside(folder, counts)
        clips = {clip: {"source": videos[clip].name, "pairs": count} for clip, count in counts.items()}
        manifest.update(frames=frames, clips=clips)
    log.info("Wrote %d training and %d test pairs to %s.", sum(counts.values()) - tested, tested, out)
    if failures:
        raise CalotypeError("\n  ".join([f"{len(failures)} of {len(videos)} videos were left out.", *failures]))


def _write_clip(video: Path, folder: Path, frames: int) -> int:
    count = 0
    with VideoReader(video) as reader, WriteBehind() as writer:
        if reader.rate < _SMOOTH_RATE:
            log.warning(
                "%s plays at %.4g frames a second. Unless it is slow motion or moves slowly, its blur will "
                "show separate copies; film at 120 or 240.",
                video,
                reader.rate,
            )
        for count, pair in enumerate(_exposures(reader, frames), 1):
            for side, pixels in zip(_SIDES, pair, strict=True):
                writer.submit(write_image, folder / side / _name(count), pixels)
    if not count:
        raise CalotypeError(f"{video} has fewer than {frames} frames. Leave it out, or lower --frames.")
    return count


def _exposures(reader: VideoReader, frames: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    light_of = to_light(np.arange(256))
    light = np.zeros((reader.height, reader.width, 3), np.float32)
    for index, frame in enumerate(reader):
        light += light_of[frame.pixels]
        if index % frames == frames // 2:
            sharp = frame.pixels
        elif index % frames == frames - 1:
            yield from_light(light / frames).round().astype(np.uint8), sharp
            light[:] = 0


def _set_test_aside(folder: Path, counts: dict[str, int]) -> int:
    """Move whole clips to the test split or, of a lone clip, its end. Return the number of pairs moved."""
    if len(counts) > 1:
        held = {clip: range(1, counts[clip] + 1) for clip in hold_out(list(counts), _TEST_SHARE)[1]}
    else:
        held = {
            clip: range(len(hold_out(range(count), _TEST_SHARE)[0]) + 1, count + 1) for clip, count in counts.items()
        }
    for clip, numbers in held.items():
        for side, number in product(_SIDES, numbers):
            # Unlike Path.rename, this makes the new folders and removes emptied ones.
            name = Path(clip, side, _name(number))
            os.renames(folder / "train" / name, folder / "test" / name)
    return sum(map(len, held.values()))


def _name(number: int) -> str:
    return f"{number:06}.png"
