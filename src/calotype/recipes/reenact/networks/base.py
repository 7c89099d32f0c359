"""What training and prediction ask of every kind of generator. Images are N x 3 x H x W in -1..1."""

from typing import ClassVar, Protocol

from torch import Tensor, nn

from calotype.recipes.reenact.networks.settings import NetworkSettings


class Portrait(Protocol):
    """A batch of faces, which computes each thing at most once. One face may take a whole batch of motions."""

    @property
    def image(self) -> Tensor: ...

    @property
    def motion(self) -> Tensor:
        """One vector per face for its pose and expression. Differences between them may be added to another."""

    def with_pose(self, motion: Tensor) -> "Portrait": ...

    def with_expression(self, motion: Tensor) -> "Portrait": ...


class Generator(nn.Module):
    reads: ClassVar[tuple[str, ...]]
    """The keys of `NetworkSettings` that it uses."""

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

    def extra_losses(self, portrait: Portrait) -> dict[str, Tensor]:
        """Its own weighted loss terms on a batch of face crops."""
        return {}

    def fold(self) -> None:
        """Rewrite the layers in a faster, equivalent form."""
