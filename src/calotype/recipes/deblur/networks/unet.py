"""A small U-Net that learns in minutes on a CPU."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from calotype.recipes.deblur.layers import Block, ImageConv2d
from calotype.recipes.deblur.networks.base import MID_GREY, Generator
from calotype.recipes.deblur.networks.settings import NetworkSettings
from calotype.restoration.tiling import Footprint


class UNet(Generator):
    """Adds a correction to its input, working at half size and below. It starts as the identity.

    Blur does not depend on brightness or contrast, and by construction neither does this network: its first
    kernels sum to zero and it has no biases. What it need not learn is what lets it train in minutes.
    """

    reads = ("width", "scales", "blocks", "kernel_size")

    def __init__(self, settings: NetworkSettings, patch: int) -> None:
        super().__init__(settings, patch)
        widths = [settings.width * (scale + 2) // 2 for scale in range(settings.scales)]

        def blocks(width: int) -> nn.Module:
            return nn.Sequential(*(Block(width, settings.kernel_size, bias=False) for _ in range(settings.blocks)))

        self.head = nn.Conv2d(3, widths[0], 6, stride=2, bias=False)
        self.encoders = nn.ModuleList(blocks(width) for width in widths)
        self.downs = nn.ModuleList(nn.Conv2d(fine, coarse, 2, 2, bias=False) for fine, coarse in pairwise(widths))
        self.ups = nn.ModuleList(
            nn.ConvTranspose2d(coarse, fine, 2, 2, bias=False) for fine, coarse in pairwise(widths)
        )
        self.decoders = nn.ModuleList(blocks(width) for width in widths)
        self.tail = ImageConv2d(widths[0], 12, 3, bias=False)
        nn.init.zeros_(self.tail.weight)
        per_scale = 4 * settings.blocks * (settings.kernel_size // 2)
        stride = self.stride_for(settings)
        reach = 4 + stride + per_scale * (2 * stride - 2)
        self.footprint = Footprint(reach, floats_per_pixel=2 * settings.width + 16)

    @classmethod
    def stride_for(cls, settings: NetworkSettings) -> int:
        return 1 << settings.scales

    def forward(self, images: Tensor) -> list[Tensor]:
        edges = self.head.weight - self.head.weight.mean((2, 3), keepdim=True)
        padded = functional.pad(images - MID_GREY, (2, 2, 2, 2), mode="replicate")
        skips = [self.encoders[0](functional.conv2d(padded, edges, stride=2))]
        for scale, down in enumerate(self.downs, 1):
            skips.append(self.encoders[scale](down(skips[-1])))
        features = self.decoders[-1](skips.pop())
        for scale in reversed(range(len(self.ups))):
            features = self.decoders[scale](self.ups[scale](features) + skips.pop())
        return [images + functional.pixel_shuffle(self.tail(features), 2)]
