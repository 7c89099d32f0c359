"""What the recipe asks of every kind of network."""

from typing import ClassVar

from torch import nn

from calotype.recipes.depth.networks.settings import NetworkSettings


class DepthNetwork(nn.Module):
    """`forward` turns uint8 N x H x W x 3 and sparse N x H x W (metres, 0 for none) into dense N x H x W."""

    reads: ClassVar[tuple[str, ...]]

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()

    def fold(self) -> None:
        """Rewrite the layers in a faster, equivalent form, for prediction."""
