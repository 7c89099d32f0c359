"""A generator and a discriminator that learn more than the published ones from little computation."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.precision import at_least_fp32, full_precision
from calotype.recipes.face.networks.littlegan import Verdict
from calotype.recipes.face.settings import SHRINKAGE, NetworkSettings

_THUMBNAIL = 8
_CONDITION_GAIN = 3.0  # A few conditions must be heard among many numbers of noise.


class SmoothUp(nn.Module):
    """Nearest-neighbour doubling and a 3 x 3 convolution, merged into one transposed convolution."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, outputs, 3, 3) * gain * (4 / (9 * inputs)) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, features: Tensor) -> Tensor:
        kernel = 2 * functional.avg_pool2d(self.weight, 2, 1, 1)
        return functional.conv_transpose2d(features, kernel, self.bias, 2, 1)


class CompactGenerator(nn.Module):
    def __init__(self, network: NetworkSettings, size: int, attributes: int) -> None:
        super().__init__()
        widths = network.filters[:4]
        self.shape, self.slope = (size // SHRINKAGE, size // SHRINKAGE, widths[0]), network.slope
        self.seed = nn.Linear(network.noise + attributes, self.shape[0] * self.shape[1] * self.shape[2])
        self.norms = nn.ModuleList(nn.GroupNorm(math.gcd(width, max(width // 8, 1)), width) for width in widths)
        self.decoder = nn.ModuleList(SmoothUp(*pair) for pair in pairwise(widths))
        self.output = SmoothUp(widths[-1], 3, gain=0.5)

    def forward(self, noise: Tensor, conditions: Tensor) -> Tensor:
        flat = self.seed(torch.cat([noise, _CONDITION_GAIN * conditions], 1))
        features = self.norms[0](flat.unflatten(1, self.shape).permute(0, 3, 1, 2))
        for stage, norm in zip(self.decoder, self.norms[1:], strict=True):
            features = norm(stage(functional.leaky_relu_(features, self.slope)))
        with full_precision(features):
            return torch.tanh(self.output(at_least_fp32(functional.leaky_relu_(features, self.slope))))


class NoiseEncoder(nn.Module):
    """Finds noise that would draw an image, as a variational autoencoder does. Only training uses it.

    On simple images a generator learns to ignore its noise. One that must redraw each image cannot.
    """

    def __init__(self, noise: int, attributes: int) -> None:
        super().__init__()
        self.dense = nn.Linear(3 * _THUMBNAIL**2 + attributes, 2 * noise)

    def forward(self, images: Tensor, labels: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Return `noise` moved towards the images, and its mean KL divergence from standard noise."""
        thumbnails = functional.avg_pool2d(images, images.shape[2] // _THUMBNAIL).flatten(1)
        with full_precision(images):
            mean, log_spread = self.dense(torch.cat([thumbnails, labels], 1)).chunk(2, 1)
        divergence = (mean.square() + (2 * log_spread).exp() - 1) / 2 - log_spread
        return mean + log_spread.exp() * noise, divergence.sum(1).mean()


class CompactDiscriminator(nn.Module):
    """Beside reading attributes, it judges an image together with its labels, as a projection discriminator does."""

    def __init__(self, network: NetworkSettings, size: int, attributes: int) -> None:
        super().__init__()
        widths = (3, *network.filters[-2::-1])
        self.slope = network.slope
        self.encoder = nn.ModuleList(_halving(*pair) for pair in pairwise(widths))
        self.heads = nn.Linear((size // SHRINKAGE) ** 2 * widths[-1], 1 + 2 * attributes)

    def forward(self, images: Tensor) -> Verdict:
        features = [images]
        for stage in self.encoder:
            features.append(functional.leaky_relu_(stage(features[-1]), self.slope))
        with full_precision(images):
            logits = self.heads(at_least_fp32(features[-1]).permute(0, 2, 3, 1).flatten(1))
        attributes, evidence = logits[:, 1:].chunk(2, 1)
        return Verdict(logits[:, :1], attributes, features[1:], evidence)


def _halving(inputs: int, outputs: int) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 4, 2, 1)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer
