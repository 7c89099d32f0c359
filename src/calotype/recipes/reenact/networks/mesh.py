"""The generator that learns nothing: it moves the source's own pixels by MediaPipe's face mesh."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from calotype.errors import CalotypeError
from calotype.media.faces.mesh import Follower, face_mesh
from calotype.nn.pictures import from_signed, signed_from_pixels, to_pixels
from calotype.recipes.reenact.networks.base import Generator, Portrait, Watcher
from calotype.recipes.reenact.puppet import retargeting
from calotype.recipes.reenact.puppet.face import LENGTH, LIDS, POSE, Face
from calotype.recipes.reenact.puppet.figure import Puppet
from calotype.recipes.reenact.shots import Shot, Take

log = logging.getLogger(__name__)


class MeshGenerator(Generator):
    """It works on the CPU, in full precision. A frame without a face has a motion of NaN."""

    reads = ()
    learns = False

    def encode(self, *batches: Tensor) -> list[Portrait]:
        portraits: list[Portrait] = []
        for images in batches:
            pictures = list(to_pixels(from_signed(images)))
            if bool((images == images[:1]).all()):
                puppets = _puppets(Follower(face_mesh()), [Shot(pictures[0], None)], cut=True) * len(pictures)
            else:
                puppets = _puppets(Follower(face_mesh()), [Shot(picture, None) for picture in pictures], cut=True)
            portraits.append(_Moved.at_rest(pictures, puppets, images.device))
        return portraits

    def watch(self, take: Take, *, as_source: bool) -> Watcher:
        return _Watcher(take, as_source=as_source)

    def opening(self, motions: Tensor, driver: Take) -> Tensor:
        seen = motions[motions.isfinite().all(1)]
        if not len(seen):
            raise _no_face(driver)
        return seen

    def retarget(self, source: Tensor, motions: Tensor, opening: Tensor, *, relative: bool) -> Tensor:
        pairs = zip(source.expand_as(motions).numpy(), motions.numpy(), strict=True)
        rest = retargeting.Rest.of(opening.numpy(), relative=relative)
        return torch.from_numpy(np.stack([retargeting.retarget(own, motion, rest) for own, motion in pairs]))

    def cautions(self, source: Tensor, motions: Tensor, part: str) -> list[str]:
        if part == "expression":
            shut = len(source) == 1 and source[0, LIDS].max() < retargeting.SHUT < motions[:, LIDS].max()
            return ["The source's eyes are closed, and one photo cannot show them open."] if shut else []
        pairs = zip(source.expand_as(motions).numpy(), motions.numpy(), strict=True)
        if any(retargeting.is_out_of_reach(own, motion) for own, motion in pairs):
            return ["The driver's pose is beyond what one photo can show, so the head goes only part of the way."]
        return []

    def frames(self, portrait: Portrait, shots: list[Shot]) -> list[np.ndarray]:
        assert isinstance(portrait, _Moved)
        return portrait.frames * (len(shots) // len(portrait.frames))


class _Watcher:
    """Follows one face, and steadies its motion. A driver's is held where the face is lost."""

    def __init__(self, take: Take, *, as_source: bool) -> None:
        self.take, self.as_source, self.follower = take, as_source, Follower(face_mesh())
        self.last: Puppet | None = None
        self.was_lost = False

    def __call__(self, shots: list[Shot]) -> Portrait:
        puppets = _puppets(self.follower, shots, cut=self.take.still)
        for number, (shot, puppet) in enumerate(zip(shots, puppets, strict=True)):
            if puppet:
                if self.last:
                    puppet.motion = retargeting.steadied(self.last.motion, puppet.motion)
                self.last = puppet
            elif shot.has_face:
                self._report_loss()
                puppets[number] = None if self.as_source else self.last
        return _Moved.at_rest([shot.pixels for shot in shots], puppets, torch.device("cpu"))

    def _report_loss(self) -> None:
        if self.take.still:
            raise _no_face(self.take)
        if not self.was_lost:
            outcome = "are left as they are" if self.as_source else "keep the last motion"
            log.warning("The face in %s is hidden or turned away in some frames, which %s.", self.take.name, outcome)
        self.was_lost = True


@dataclass
class _Moved:
    """A `Portrait` of whole pictures."""

    pictures: list[np.ndarray]
    puppets: list[Puppet | None]
    pose: Tensor
    expression: Tensor
    device: torch.device

    @classmethod
    def at_rest(cls, pictures: list[np.ndarray], puppets: list[Puppet | None], device: torch.device) -> "_Moved":
        rows = [puppet.motion if puppet else np.full(LENGTH, np.nan) for puppet in puppets]
        motion = torch.from_numpy(np.stack(rows))
        return cls(pictures, puppets, motion, motion, device)

    @property
    def motion(self) -> Tensor:
        pose, expression = torch.broadcast_tensors(self.pose, self.expression)
        return torch.cat([pose[:, POSE], expression[:, POSE.stop :]], 1)

    def with_pose(self, motion: Tensor) -> Portrait:
        return replace(self, pose=motion)

    def with_expression(self, motion: Tensor) -> Portrait:
        return replace(self, expression=motion)

    @cached_property
    def frames(self) -> list[np.ndarray]:
        frames = []
        for number, motion in enumerate(self.motion.numpy()):
            picture, puppet = self.pictures[number % len(self.pictures)], self.puppets[number % len(self.puppets)]
            frames.append(puppet.draw(motion) if puppet and np.isfinite(motion).all() else picture)
        return frames

    @property
    def image(self) -> Tensor:
        return signed_from_pixels(torch.from_numpy(np.stack(self.frames)).to(self.device))


def _puppets(follower: Follower, shots: list[Shot], *, cut: bool) -> list[Puppet | None]:
    sighted = [shot for shot in shots if shot.has_face]
    found = iter(follower([(shot.pixels, shot.face) for shot in sighted]))
    puppets = []
    for shot in shots:
        points = next(found) if shot.has_face else None
        puppets.append(None if points is None else Puppet(Face(shot.pixels, points, follower.mesh), cut=cut))
    return puppets


def _no_face(take: Take) -> CalotypeError:
    return CalotypeError(
        f"Found no face in {take.name} whose eyes and mouth can be made out. It should be a person's, "
        "uncovered and not in profile."
    )
