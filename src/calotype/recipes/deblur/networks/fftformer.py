"""spandrel's FFTformer (Kong et al., 2023)."""

from torch import Tensor

from calotype.recipes.deblur.layers import ImageConv2d
from calotype.recipes.deblur.networks.base import Generator
from calotype.recipes.deblur.networks.settings import NetworkSettings
from calotype.restoration.tiling import Footprint

_LEVELS = 3
_STRIDE = 32  # Its attention works on squares of 8 pixels, down to a quarter of the size.


class FFTformer(Generator):
    reads = ("width", "kernel_size", "encoder_blocks", "middle_blocks")

    def __init__(self, settings: NetworkSettings, patch: int) -> None:
        from spandrel.architectures.FFTformer import FFTformer as Published

        super().__init__(settings, patch)
        self.net = Published(
            dim=settings.width, num_blocks=list(settings.encoder_blocks), num_refinement_blocks=settings.middle_blocks
        )
        self.net.output = ImageConv2d(settings.width, 3, 3, bias=False)
        self.footprint = Footprint(reach=4 * _STRIDE, floats_per_pixel=72 * settings.width)

    @classmethod
    def stride_for(cls, settings: NetworkSettings) -> int:
        if len(settings.encoder_blocks) != _LEVELS or settings.width % 2:
            raise ValueError(
                f"FFTformer needs {_LEVELS} levels in `encoder_blocks`, as in [6, 6, 12], and an even `width`"
            )
        return _STRIDE

    def differences_in_spandrel(self) -> list[str]:
        return [f"Where a side is no multiple of {_STRIDE}, spandrel pads by mirroring, so the edge differs a little."]

    def forward(self, images: Tensor) -> list[Tensor]:
        return [255 * self.net(images / 255)]
