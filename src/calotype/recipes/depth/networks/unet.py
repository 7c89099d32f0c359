"""A small 2D U-Net that learns on small maps and runs on large ones.

The coarse levels of a small map are all border. Padded with zeros and left unnormalised, they learn gains that
explode in the interior of a large one. So edges are repeated, and each place is normalised by itself.
"""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.inference import convolve


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = _convolution(width, width)
        self.second = _convolution(width, width)

    def forward(self, features: Tensor) -> Tensor:
        normalised = functional.layer_norm(features.movedim(1, 3), (self.first.in_channels,)).movedim(3, 1)
        return convolve(self.second, convolve(self.first, normalised, relu=True), plus=features)


class UNet(nn.Module):
    """N x `inputs` x H x W to N x `widths[0]` x H x W. Each further width is a level of half the size."""

    def __init__(self, inputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(inputs, widths[0], 1), Residual(widths[0]))
        steps = list(pairwise(widths))
        self.down = nn.ModuleList(
            nn.Sequential(_convolution(fine, coarse, stride=2), Residual(coarse)) for fine, coarse in steps
        )
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in reversed(steps))
        self.up = nn.ModuleList(Residual(fine) for fine, _ in reversed(steps))

    def forward(self, maps: Tensor) -> Tensor:
        features: Tensor = self.stem(maps)
        skipped = []
        for down in self.down:
            skipped.append(features)
            features = down(features)
        for narrow, up in zip(self.narrow, self.up, strict=True):
            finer = skipped.pop()
            features = up(finer + functional.interpolate(narrow(features), finer.shape[2:]))
        return features


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1, padding_mode="replicate")
