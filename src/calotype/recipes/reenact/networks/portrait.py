"""What training and prediction ask of either kind of generator. Images are N x 3 x H x W in -1..1."""

from typing import Protocol

from torch import Tensor


class Portrait(Protocol):
    """A batch of faces, which computes each thing at most once. One face may take a whole batch of motions."""

    @property
    def image(self) -> Tensor: ...

    @property
    def motion(self) -> Tensor:
        """One vector per face for its pose and expression. Differences between them may be added to another."""

    def with_pose(self, motion: Tensor) -> "Portrait": ...

    def with_expression(self, motion: Tensor) -> "Portrait": ...
