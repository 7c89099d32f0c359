"""DeepDeblur's generator."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.recipes.deblur.filters import pyramid
from calotype.recipes.deblur.layers import Block, ImageConv2d
from calotype.recipes.deblur.networks.base import MID_GREY, Generator
from calotype.recipes.deblur.networks.settings import NetworkSettings
from calotype.restoration.tiling import Footprint


class MultiScale(Generator):
    """Restores a pyramid from coarse to fine. Each scale sees the result of the one before."""

    reads = ("width", "scales", "blocks", "kernel_size")

    def __init__(self, settings: NetworkSettings, patch: int) -> None:
        super().__init__(settings, patch)
        features, kernel_size = settings.width, settings.kernel_size
        self.scales = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(inputs, features, kernel_size, padding=kernel_size // 2),
                *(Block(features, kernel_size) for _ in range(settings.blocks)),
                ImageConv2d(features, 3, kernel_size),
            )
            for inputs in [6] * (settings.scales - 1) + [3]
        )
        self.enlargers = nn.ModuleList(ImageConv2d(3, 12, 5) for _ in range(settings.scales - 1))
        per_scale = (2 * settings.blocks + 2) * (kernel_size // 2)
        reach = per_scale + (per_scale + 4) * (2**settings.scales - 2)
        self.footprint = Footprint(reach, floats_per_pixel=5 * features + 32)

    @classmethod
    def stride_for(cls, settings: NetworkSettings) -> int:
        return 1 << (settings.scales - 1)

    def forward(self, images: Tensor) -> list[Tensor]:
        levels = pyramid(images - MID_GREY, len(self.scales))
        outputs = [self.scales[-1](levels[-1])]
        for scale in reversed(range(len(self.enlargers))):
            guess = functional.pixel_shuffle(self.enlargers[scale](outputs[0]), 2)
            outputs.insert(0, self.scales[scale](torch.cat([levels[scale], guess], 1)))
        return [output + MID_GREY for output in outputs]
