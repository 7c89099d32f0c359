"""Any of spandrel's architectures, by name."""

from torch import Tensor

from calotype.recipes.deblur.networks.base import Generator
from calotype.recipes.deblur.networks.settings import NetworkSettings
from calotype.restoration.spandrel_network import SpandrelNetwork


class ByName(Generator):
    reads = ("architecture", "options", "width", "kernel_size")

    def __init__(self, settings: NetworkSettings, patch: int) -> None:
        super().__init__(settings, patch)
        self.network = SpandrelNetwork(settings.architecture, settings.options, scale=1)
        self.footprint = self.network.footprint

    @classmethod
    def stride_for(cls, settings: NetworkSettings) -> int:
        return 1  # It pads its input itself.

    def forward(self, images: Tensor) -> list[Tensor]:
        return [255 * self.network(images / 255)]
