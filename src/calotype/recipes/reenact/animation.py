"""From a source and its drivers to the frames of the result, a few at a time."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice, repeat
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from calotype.engine.runtime.pieces import Pieces
from calotype.media.files.background import batched, read_ahead
from calotype.recipes.reenact.inspection import Inspection
from calotype.recipes.reenact.modes import Manner
from calotype.recipes.reenact.networks.base import Generator, Portrait
from calotype.recipes.reenact.shots import Shot, Take

log = logging.getLogger(__name__)

_OPENING_FRAMES = 256
"""A driver's own looks are judged from this much of its start, so that memory stays constant."""


class _Drive(NamedTuple):
    """A batch of a driver's motions, and those with which it began."""

    motions: Tensor
    opening: Tensor


@dataclass
class Animator:
    generator: Generator
    inference: Callable[[], AbstractContextManager[None]]
    manner: Manner
    _cautions: set[str] = field(default_factory=set)

    def animate(self, source: Take, driving: Take, pose: Take | None = None) -> Iterator[np.ndarray]:
        """Yield whole frames of `source` under the drivers' motion."""
        drivers = [driving] if pose is None else [driving, pose]
        drives = zip(*map(self._drives, drivers), strict=False)  # A still goes on for ever.
        batches = zip(self._watch(source, as_source=True), drives, strict=False)
        all_still = all(take.still for take in (source, *drivers))
        inspection, pieces = Inspection(), Pieces()
        for (shots, portrait), driven in islice(batches, 1 if all_still else None):
            draw = partial(self._draw, source, shots, portrait, driven)
            frames, distances = pieces.fit(draw, self.generator.frames_per_batch())
            inspection.note(shots, frames, distances)
            yield from frames
        if self.generator.learns:
            inspection.report()

    def _draw(
        self, source: Take, shots: list[Shot], portrait: Portrait, driven: tuple[_Drive, ...], at_once: int
    ) -> tuple[list[np.ndarray], list[float]]:
        """Return a batch's frames and distances."""
        count = max(len(shots), *(len(drive.motions) for drive in driven))
        frames, distances = list[np.ndarray](), list[float]()
        for rows in (slice(first, first + at_once) for first in range(0, count, at_once)):
            drives = [drive._replace(motions=drive.motions.expand(count, -1)[rows]) for drive in driven]
            with self.inference():
                if not source.still and at_once < count:
                    portrait = self.generator.watch(source, as_source=True)(shots[rows])
                moved, moves = self._move(portrait, drives[0], drives[-1])
                frames += self.generator.frames(moved, shots * len(moves) if source.still else shots[rows])
            distances += moves
        return frames, distances

    def _watch(self, take: Take, *, as_source: bool) -> Iterator[tuple[list[Shot], Portrait]]:
        watch = self.generator.watch(take, as_source=as_source)
        for shots in read_ahead(batched(take.shots, self.generator.frames_per_batch())):
            with self.inference():
                portrait = watch(shots)
            yield from repeat((shots, portrait)) if take.still else [(shots, portrait)]

    def _drives(self, driver: Take) -> Iterator[_Drive]:
        batches = (portrait.motion for _, portrait in self._watch(driver, as_source=False))
        first = list(islice(batches, 1 if driver.still else _OPENING_FRAMES // self.generator.frames_per_batch()))
        opening = self.generator.opening(torch.cat(first), driver)
        return (_Drive(motions, opening) for motions in chain(first, batches))

    def _move(self, source: Portrait, expression: _Drive, pose: _Drive) -> tuple[Portrait, list[float]]:
        """Return the moved source, and how far from its own motion each frame was asked to go."""
        manner, moved, distances = self.manner, source, torch.zeros(len(pose.motions))
        for part, drive, strength in (("expression", expression, manner.expression), ("pose", pose, manner.pose)):
            if not strength:
                continue
            driven = drive.motions
            motions = self.generator.retarget(source.motion, driven, drive.opening, relative=manner.relative)
            motions = source.motion.lerp(motions, strength)
            moved = moved.with_pose(motions) if part == "pose" else moved.with_expression(motions)
            distances += (motions - source.motion).norm(dim=1).cpu()
            asked = source.motion + driven - drive.opening[:1] if manner.relative else driven
            self._caution(self.generator.cautions(source.motion, source.motion.lerp(asked, strength), part))
        return moved, distances.tolist()

    def _caution(self, cautions: list[str]) -> None:
        for caution in cautions:
            if caution not in self._cautions:
                log.warning("%s", caution)
        self._cautions.update(cautions)
