"""What training and prediction ask of every kind of network."""

from typing import ClassVar

from torch import nn

from calotype.recipes.deblur.networks.settings import NetworkSettings
from calotype.restoration.tiling import Footprint

MID_GREY = 127.5


class Generator(nn.Module):
    """Turns blurred images in 0..255 into a list of sharp ones, finest first, each half the size of the last."""

    reads: ClassVar[tuple[str, ...]]
    footprint: Footprint

    def __init__(self, settings: NetworkSettings, patch: int) -> None:
        """`patch` is the side of the images that it trains on."""
        super().__init__()

    @classmethod
    def stride_for(cls, settings: NetworkSettings) -> int:
        """The network takes sides that are multiples of this. Raises ValueError if `settings` describe none."""
        raise NotImplementedError
