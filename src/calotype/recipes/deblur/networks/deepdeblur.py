"""DeepDeblur's generator and discriminator, and a small U-Net. Pixel values are in 0..255."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.precision import at_least_fp32, full_precision
from calotype.recipes.deblur.filters import pyramid
from calotype.recipes.deblur.settings import NetworkSettings

_GREY = 127.5


class Generator(nn.Module):
    """Turns blurred images into a list of sharp ones, finest first, each half the size of the last."""

    reach: int
    """How far, in pixels, an input can affect the output."""
    floats_per_pixel: int
    """About the most activations that are alive at once in prediction."""


class Block(nn.Module):
    def __init__(self, features: int, kernel_size: int, *, bias: bool = True) -> None:
        super().__init__()
        self.first = nn.Conv2d(features, features, kernel_size, padding=kernel_size // 2, bias=bias)
        self.second = nn.Conv2d(features, features, kernel_size, padding=kernel_size // 2, bias=bias)

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.second(self.first(features).relu_())
        return change.add_(features)


class ImageConv2d(nn.Conv2d):
    """A padded convolution whose result is an image, and so stays in full precision."""

    def __init__(self, inputs: int, outputs: int, kernel_size: int, *, bias: bool = True) -> None:
        super().__init__(inputs, outputs, kernel_size, padding=kernel_size // 2, bias=bias)

    def forward(self, features: Tensor) -> Tensor:
        with full_precision(features):
            return super().forward(at_least_fp32(features))


class MultiScale(Generator):
    """Restores a pyramid from coarse to fine. Each scale sees the result of the one before."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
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
        self.reach = per_scale + (per_scale + 4) * (2**settings.scales - 2)
        self.floats_per_pixel = 5 * features + 32

    def forward(self, images: Tensor) -> list[Tensor]:
        levels = pyramid(images - _GREY, len(self.scales))
        outputs = [self.scales[-1](levels[-1])]
        for scale in reversed(range(len(self.enlargers))):
            guess = functional.pixel_shuffle(self.enlargers[scale](outputs[0]), 2)
            outputs.insert(0, self.scales[scale](torch.cat([levels[scale], guess], 1)))
        return [output + _GREY for output in outputs]


class UNet(Generator):
    """Adds a correction to its input, working at half size and below. It starts as the identity.

    Blur does not depend on brightness or contrast, and by construction neither does this network: its first
    kernels sum to zero and it has no biases. What it need not learn is what lets it train in minutes.
    """

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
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
        self.reach = 4 + settings.stride + per_scale * (2 * settings.stride - 2)
        self.floats_per_pixel = 2 * settings.width + 16

    def forward(self, images: Tensor) -> list[Tensor]:
        edges = self.head.weight - self.head.weight.mean((2, 3), keepdim=True)
        padded = functional.pad(images - _GREY, (2, 2, 2, 2), mode="replicate")
        skips = [self.encoders[0](functional.conv2d(padded, edges, stride=2))]
        for scale, down in enumerate(self.downs, 1):
            skips.append(self.encoders[scale](down(skips[-1])))
        features = self.decoders[-1](skips.pop())
        for scale in reversed(range(len(self.ups))):
            features = self.decoders[scale](self.ups[scale](features) + skips.pop())
        return [images + functional.pixel_shuffle(self.tail(features), 2)]


class Discriminator(nn.Module):
    """Gives one logit for a patch of up to 448 pixels, and a map of them for a larger one."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        kernel_size = settings.kernel_size
        widths = [3, *(settings.width * halves // 2 for halves in (1, 1, 2, 2, 4, 4, 8, 8, 16))]
        self.layers = nn.ModuleList(
            nn.Conv2d(inputs, outputs, kernel_size, stride, kernel_size // 2, bias=False)
            for (inputs, outputs), stride in zip(pairwise(widths), (1, 2, 1, 2, 1, 4, 1, 4, 1), strict=True)
        )
        self.summary = nn.Conv2d(widths[-1], widths[-1], 4, stride=4, bias=False)
        self.logits = nn.Conv2d(widths[-1], 1, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        for layer in self.layers:
            features = functional.leaky_relu_(layer(features), 0.2)
        # Patches under 193 pixels leave less than the 4 x 4 map that the next layer needs.
        height, width = features.shape[2:]
        features = functional.pad(features, (0, max(4 - width, 0), 0, max(4 - height, 0)))
        return at_least_fp32(self.logits(functional.leaky_relu_(self.summary(features), 0.2)))
