"""Layers that several of the networks use."""

from torch import Tensor, nn

from calotype.nn.inference import convolve
from calotype.nn.precision import FullPrecisionConv2d


class Block(nn.Module):
    def __init__(self, features: int, kernel_size: int, *, bias: bool = True) -> None:
        super().__init__()
        self.first = nn.Conv2d(features, features, kernel_size, padding=kernel_size // 2, bias=bias)
        self.second = nn.Conv2d(features, features, kernel_size, padding=kernel_size // 2, bias=bias)

    def forward(self, features: Tensor) -> Tensor:
        return convolve(self.second, convolve(self.first, features, relu=True), plus=features)


class ImageConv2d(FullPrecisionConv2d):
    """A padded convolution whose result is an image, and so stays in full precision."""

    def __init__(self, inputs: int, outputs: int, kernel_size: int, *, bias: bool = True) -> None:
        super().__init__(inputs, outputs, kernel_size, padding=kernel_size // 2, bias=bias)


def unshuffled(planes: Tensor) -> Tensor:
    """`pixel_unshuffle` by 2 into channels-last layout, several times as fast on a CPU."""
    count, channels, height, width = planes.shape
    blocks = planes.reshape(count, channels, height // 2, 2, width // 2, 2).permute(0, 2, 4, 1, 3, 5)
    return blocks.reshape(count, height // 2, width // 2, 4 * channels).permute(0, 3, 1, 2)
