"""LittleGAN's published networks."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.engine.config.settings import GroupSettings
from calotype.nn.elementwise import tanh
from calotype.nn.precision import at_least_fp32, full_precision
from calotype.nn.thin import thin_conv2d
from calotype.recipes.face.networks.base import Discriminator, DiscriminatorOutput, Gan, Generator, OptimizerType
from calotype.recipes.face.networks.settings import SHRINKAGE, NetworkSettings
from calotype.recipes.face.optimizer import SharedCountAdam

Layer = TypeVar("Layer", nn.Linear, nn.Conv2d, nn.ConvTranspose2d)

_NORM_EPSILON = 1e-3


class SampleNorm(nn.Module):
    """Normalises each sample over all its values, with the epsilon outside the root."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(1))
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, features: Tensor) -> Tensor:
        """Takes N x H x W x C: seen so, the gradients of the sums come out in the layout of the features."""
        # Two plain sums and one multiply-add take a fraction of the time of `std` and a division.
        wide, count = at_least_fp32(features), math.prod(features.shape[1:])
        mean = wide.sum((1, 2, 3)) / count
        variance = (wide * wide).sum((1, 2, 3)) / count - mean * mean
        scale = self.weight / (variance.clamp(min=1e-12).sqrt() + _NORM_EPSILON)
        shift = self.bias - mean * scale
        scaled = features * scale.to(features.dtype).view(-1, 1, 1, 1)
        return scaled.add_(shift.to(features.dtype).view(-1, 1, 1, 1))


class Down(nn.Module):
    """Halves the side. As in TensorFlow, the bottom and right get one more pixel of padding."""

    def __init__(self, inputs: int, outputs: int, network: NetworkSettings) -> None:
        super().__init__()
        self.conv = _glorot(nn.Conv2d(inputs, outputs, network.kernel_size, 2, (network.kernel_size - 2) // 2))
        self.norm = SampleNorm()
        self.excess, self.slope = network.kernel_size % 2, network.slope

    def forward(self, features: Tensor) -> Tensor:
        features = self.conv(functional.pad(features, (0, self.excess, 0, self.excess))).movedim(1, 3)
        return functional.leaky_relu_(self.norm(features), self.slope).movedim(3, 1)


class _Doubling(nn.ConvTranspose2d):
    """Returns N x H x W x C. As in TensorFlow, it is the last row and column that are dropped."""

    def forward(self, features: Tensor) -> Tensor:  # type: ignore[override]
        side, padding = 2 * features.shape[2], (self.kernel_size[0] - 2) // 2
        # oneDNN would take several times as long to add the bias to a result of odd size as to convolve.
        doubled = functional.conv_transpose2d(features, self.weight, None, 2, padding).movedim(1, 3)
        assert self.bias is not None
        return doubled[:, :side, :side] + self.bias.to(doubled.dtype)


class Up(nn.Module):
    def __init__(self, inputs: int, outputs: int, network: NetworkSettings) -> None:
        super().__init__()
        self.conv = _glorot(_Doubling(inputs, outputs, network.kernel_size))
        self.norm = SampleNorm()
        self.slope = network.slope

    def forward(self, features: Tensor) -> Tensor:
        return functional.leaky_relu_(self.norm(self.conv(features)), self.slope).movedim(3, 1)


class Seed(nn.Module):
    """Turns a vector into the decoder's first feature map."""

    def __init__(self, inputs: int, network: NetworkSettings, size: int) -> None:
        super().__init__()
        self.shape = (size // SHRINKAGE, size // SHRINKAGE, network.filters[0])
        self.dense = _glorot(nn.Linear(inputs, math.prod(self.shape)))
        self.norm = SampleNorm()
        self.slope = network.slope

    def forward(self, vectors: Tensor) -> Tensor:
        features: Tensor = self.norm(functional.leaky_relu(self.dense(vectors), self.slope).view(-1, *self.shape))
        return features.movedim(3, 1)


class LittleGenerator(Generator):
    lends_decoder = True

    def __init__(self, network: NetworkSettings, size: int, attributes: int) -> None:
        super().__init__()
        self.seed = Seed(network.noise + attributes, network, size)
        self.decoder = nn.ModuleList(Up(*widths, network) for widths in pairwise(network.filters))
        self.output = _glorot(nn.ConvTranspose2d(network.filters[-1], 3, network.kernel_size))

    def forward(self, noise: Tensor, conditions: Tensor) -> Tensor:
        return self.decode(self.seed(torch.cat([noise, conditions], 1)))

    def decode(self, features: Tensor, skips: Sequence[Tensor] = ()) -> Tensor:
        """Run the decoder, adding the encoder's `skips` to its stages from the last to the first."""
        for depth, stage in enumerate(self.decoder, start=1):
            features = stage(features + skips[-depth] if skips else features)
        assert self.output.bias is not None
        with full_precision(features):
            kernel = self.output.weight.transpose(0, 1).flip(2, 3)
            return tanh(thin_conv2d(at_least_fp32(features), kernel, self.output.bias))

    def partition(self) -> list[list[nn.Module]]:
        first, *others = self.decoder
        return [[self.seed], [first], [*others, self.output]]


class LittleDiscriminator(Discriminator):
    def __init__(self, network: NetworkSettings, size: int, attributes: int) -> None:
        super().__init__()
        widths = (3, *network.filters[-2::-1])
        self.encoder = nn.ModuleList(Down(*pair, network) for pair in pairwise(widths))
        features = (size // SHRINKAGE) ** 2 * widths[-1]
        self.real = _glorot(nn.Linear(features, 1))
        self.attributes = _glorot(nn.Linear(features, attributes))

    def forward(self, images: Tensor) -> DiscriminatorOutput:
        features = [images]
        for stage in self.encoder:
            features.append(stage(features[-1]))
        with full_precision(images):
            flat = at_least_fp32(features[-1]).permute(0, 2, 3, 1).flatten(1)
            return DiscriminatorOutput(self.real(flat), self.attributes(flat), features[1:])

    def partition(self) -> list[list[nn.Module]]:
        *others, last = self.encoder
        return [others, [last], [self.real, self.attributes]]


class LittleGan(Gan):
    reads = (*Gan.reads, "kernel_size")
    generator_type = LittleGenerator
    discriminator_type = LittleDiscriminator

    @staticmethod
    def optimizer(settings: GroupSettings) -> OptimizerType | None:
        return SharedCountAdam if settings.optimizer == "adam" else None


def _glorot(layer: Layer) -> Layer:
    nn.init.xavier_uniform_(layer.weight)
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer
