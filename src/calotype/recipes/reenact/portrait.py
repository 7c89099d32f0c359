"""What training and prediction ask of either kind of generator. Images are N x 3 x H x W in -1..1."""

from typing import Protocol

import torch
from torch import Tensor

from calotype.nn.pictures import from_pixels


class Portrait(Protocol):
    """A batch of faces, which computes each thing at most once. One face may take a whole batch of motions."""

    @property
    def image(self) -> Tensor: ...

    @property
    def motion(self) -> Tensor:
        """One vector per face for its pose and expression. Differences between them may be added to another."""

    def with_pose(self, motion: Tensor) -> "Portrait": ...

    def with_expression(self, motion: Tensor) -> "Portrait": ...


def as_images(pixels: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    return from_pixels(pixels.to(dtype)) * 2 - 1


def as_pictures(images: Tensor) -> Tensor:
    """Bring images to 0..1."""
    return (images / 2 + 0.5).clamp(0, 1)
