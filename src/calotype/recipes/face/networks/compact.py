"""A generator and a discriminator that learn more than the published ones from little computation."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.elementwise import tanh
from calotype.nn.precision import at_least_fp32, for_norm, full_precision
from calotype.recipes.face.networks.base import Discriminator, DiscriminatorOutput, Gan, Generator
from calotype.recipes.face.networks.layers import SmoothUp
from calotype.recipes.face.networks.settings import SHRINKAGE, NetworkSettings

CONDITION_GAIN = 3.0  # A few conditions must be heard among many numbers of noise.
_GROUP = 8  # Channels that are normalised together.


class CompactGenerator(Generator):
    def __init__(self, network: NetworkSettings, size: int, attributes: int) -> None:
        super().__init__()
        widths = network.filters[:4]
        self.shape, self.slope = (size // SHRINKAGE, size // SHRINKAGE, widths[0]), network.slope
        self.seed = nn.Linear(network.noise + attributes, math.prod(self.shape))
        self.norms = nn.ModuleList(nn.GroupNorm(math.gcd(width, max(width // _GROUP, 1)), width) for width in widths)
        self.decoder = nn.ModuleList(SmoothUp(*pair) for pair in pairwise(widths))
        self.output = SmoothUp(widths[-1], 3, gain=0.5)

    def forward(self, noise: Tensor, conditions: Tensor) -> Tensor:
        flat = self.seed(torch.cat([noise, CONDITION_GAIN * conditions], 1))
        features = self.norms[0](flat.unflatten(1, self.shape).permute(0, 3, 1, 2))
        for stage, norm in zip(self.decoder, self.norms[1:], strict=True):
            features = norm(for_norm(stage(functional.leaky_relu_(features, self.slope)), _GROUP))
        with full_precision(features):
            return tanh(self.output(at_least_fp32(functional.leaky_relu_(features, self.slope))))


class CompactDiscriminator(Discriminator):
    """Beside reading attributes, it judges an image together with its labels, as a projection discriminator does."""

    def __init__(self, network: NetworkSettings, size: int, attributes: int) -> None:
        super().__init__()
        widths = (3, *network.filters[-2::-1])
        self.slope = network.slope
        self.encoder = nn.ModuleList(_halving(*pair) for pair in pairwise(widths))
        self.heads = nn.Linear((size // SHRINKAGE) ** 2 * widths[-1], 1 + 2 * attributes)

    def forward(self, images: Tensor) -> DiscriminatorOutput:
        features = [images]
        for stage in self.encoder:
            features.append(functional.leaky_relu_(stage(features[-1]), self.slope))
        with full_precision(images):
            logits = self.heads(at_least_fp32(features[-1]).permute(0, 2, 3, 1).flatten(1))
        attributes, evidence = logits[:, 1:].chunk(2, 1)
        return DiscriminatorOutput(logits[:, :1], attributes, features[1:], evidence)


class CompactGan(Gan):
    generator_type = CompactGenerator
    discriminator_type = CompactDiscriminator


def _halving(inputs: int, outputs: int) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 4, 2, 1)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer
