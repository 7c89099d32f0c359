"""What training and prediction ask of every kind of generator. Images are N x 3 x H x W in -1..1."""

from collections.abc import Callable
from typing import ClassVar, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from calotype.nn.pictures import from_signed, signed_from_pixels, to_pixels
from calotype.recipes.reenact.networks.settings import NetworkSettings
from calotype.recipes.reenact.shots import Shot, Take


class Portrait(Protocol):
    """A batch of faces, which computes each thing at most once. One face may take a whole batch of motions."""

    @property
    def image(self) -> Tensor: ...

    @property
    def motion(self) -> Tensor:
        """One vector per face for its pose and expression. Differences between them may be added to another."""

    def with_pose(self, motion: Tensor) -> "Portrait": ...

    def with_expression(self, motion: Tensor) -> "Portrait": ...


Watcher = Callable[[list[Shot]], Portrait]
"""Is given the shots of one take, batch after batch."""


class Generator(nn.Module):
    """As it stands, it works on square crops, and takes a driver's motion as it is."""

    reads: ClassVar[tuple[str, ...]]
    """The keys of `NetworkSettings` that it uses."""
    learns: ClassVar[bool] = True
    """A kind without weights can be run and scored, but neither trained nor exported."""
    takes_original_weights: ClassVar[bool] = False
    """Whether `convert` can fill it from the checkpoints of DPE's release."""

    def __init__(self, size: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.size = size

    @classmethod
    def check(cls, settings: NetworkSettings) -> None:
        """Raise a ValueError for settings from which it cannot be built."""

    def encode(self, *batches: Tensor) -> list[Portrait]:
        """Encode some batches of images in one pass."""
        raise NotImplementedError

    def source_side(self, available: int) -> int:
        """The size at which to encode a source crop of `available` pixels."""
        return self.size

    def frames_per_batch(self) -> int:
        """How many frames of a video to watch and draw at once."""
        return 4

    def extra_losses(self, portrait: Portrait) -> dict[str, Tensor]:
        """Its own weighted loss terms on a batch of face crops."""
        return {}

    def fold(self) -> None:
        """Rewrite the layers in a faster, equivalent form."""

    def watch(self, take: Take, *, as_source: bool) -> Watcher:
        weight = next(self.parameters())

        def encode_crops(shots: list[Shot]) -> Portrait:
            side = self.source_side(max(shot.side for shot in shots)) if as_source else self.size
            crops = torch.from_numpy(np.stack([shot.crop(side) for shot in shots]))
            return self.encode(signed_from_pixels(crops.to(weight.device), weight.dtype))[0]

        return encode_crops

    def opening(self, motions: Tensor, driver: Take) -> Tensor:
        """Choose, among a driver's first motions, those that `retarget` is given."""
        return motions[:1]

    def retarget(self, source: Tensor, motions: Tensor, opening: Tensor, *, relative: bool) -> Tensor:
        """Turn a driver's motions into ones for the source. If `relative`, only their change counts."""
        return source + (motions - opening) if relative else motions

    def cautions(self, source: Tensor, motions: Tensor, part: str) -> list[str]:
        """Say what it cannot show of these motions' `part`, which is "expression" or "pose"."""
        return []

    def frames(self, portrait: Portrait, shots: list[Shot]) -> list[np.ndarray]:
        """Return each shot's whole picture with its face replaced. One face may serve them all."""
        faces = to_pixels(from_signed(portrait.image.expand(len(shots), -1, -1, -1)))
        return [shot.with_face(face) for shot, face in zip(shots, faces, strict=True)]
