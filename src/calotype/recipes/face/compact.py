"""A generator and a discriminator that learn more than the published ones from little computation."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm

from calotype.nn.precision import full_precision, widen
from calotype.recipes.face.networks import Verdict
from calotype.recipes.face.settings import SHRINKAGE, NetworkSettings

_CONDITION_GAIN = 3.0  # A few conditions must be heard among many numbers of noise.


class SmoothUp(nn.Module):
    """Nearest-neighbour doubling and a 3 x 3 convolution, merged into one transposed convolution."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, outputs, 3, 3) * (4 / (9 * inputs)) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, features: Tensor) -> Tensor:
        kernel = functional.avg_pool2d(self.weight, 2, 1, 1, divisor_override=2)
        return functional.conv_transpose2d(features, kernel, self.bias, 2, 1)


class CompactGenerator(nn.Module):
    def __init__(self, network: NetworkSettings, size: int, attributes: int) -> None:
        super().__init__()
        widths = network.filters[:4]
        self.shape, self.slope = (size // SHRINKAGE, size // SHRINKAGE, widths[0]), network.slope
        self.seed = nn.Linear(network.noise + attributes, self.shape[0] * self.shape[1] * self.shape[2])
        self.norms = nn.ModuleList(nn.GroupNorm(1, width) for width in widths)
        self.decoder = nn.ModuleList(SmoothUp(*pair) for pair in pairwise(widths))
        self.output = SmoothUp(widths[-1], 3)

    def forward(self, noise: Tensor, conditions: Tensor) -> Tensor:
        flat = self.seed(torch.cat([noise, _CONDITION_GAIN * conditions], 1))
        features = self.norms[0](flat.unflatten(1, self.shape).permute(0, 3, 1, 2))
        for stage, norm in zip(self.decoder, self.norms[1:], strict=True):
            features = norm(stage(functional.leaky_relu_(features, self.slope)))
        with full_precision(features):
            return torch.tanh(self.output(widen(functional.leaky_relu_(features, self.slope))))


class CompactDiscriminator(nn.Module):
    def __init__(self, network: NetworkSettings, size: int, attributes: int) -> None:
        super().__init__()
        widths = (3, *network.filters[-2::-1])
        self.slope = network.slope
        self.encoder = nn.ModuleList(spectral_norm(nn.Conv2d(*pair, 4, 2, 1)) for pair in pairwise(widths))
        self.heads = nn.Linear((size // SHRINKAGE) ** 2 * widths[-1], 1 + attributes)

    def forward(self, images: Tensor) -> Verdict:
        features = [images]
        for stage in self.encoder:
            features.append(functional.leaky_relu_(stage(features[-1]), self.slope))
        with full_precision(images):
            logits = self.heads(widen(features[-1]).permute(0, 2, 3, 1).flatten(1))
        return Verdict(logits[:, :1], logits[:, 1:], features[1:])
