"""What training and prediction ask of every kind of network."""

from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn

from calotype.errors import UsageError
from calotype.recipes.deblur.networks.settings import NetworkSettings
from calotype.restoration.restorer import Restorer
from calotype.restoration.tiling import Footprint

MID_GREY = 127.5


class Attempt(NamedTuple):
    """`blurred` and `sharp` are the part of the patches that `outputs` cover."""

    blurred: Tensor
    outputs: list[Tensor]
    sharp: Tensor
    terms: dict[str, Tensor]
    """Weighted losses of the network's own, beside those of `loss.terms`."""


class Generator(nn.Module):
    """Turns blurred images in 0..255 into a list of sharp ones, finest first, each half the size of the last."""

    reads: ClassVar[tuple[str, ...]]
    needs_kernel: ClassVar[bool] = False
    """Whether it must be told the blur, and so learns from simulated shake alone."""
    restorer_type: ClassVar[type[Restorer]] = Restorer
    footprint: Footprint
    pad_mode = "replicate"
    """How prediction fills an image out to the stride."""

    def __init__(self, settings: NetworkSettings, patch: int) -> None:
        """`patch` is the side of the images that it trains on."""
        super().__init__()

    @classmethod
    def stride_for(cls, settings: NetworkSettings) -> int:
        """The network takes sides that are multiples of this. Raises ValueError if `settings` describe none."""
        raise NotImplementedError

    def pool_globally(self) -> None:
        """Turn test-time local pooling off."""
        raise UsageError("Only a network of the kind nafnet pools locally. Leave out --no-local-pooling.")

    def differences_in_spandrel(self) -> list[str]:
        """Where the bare network, as other programs run it, gives another picture."""
        return []

    def attempt(self, batch: Any) -> Attempt:
        """The forward pass of training, on a batch whose `blurred` and `sharp` are N x 3 x H x W."""
        return Attempt(batch.blurred, self(batch.blurred), batch.sharp, {})
