"""The blocks of the published generator and discriminator."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.inference import derived
from calotype.nn.precision import at_least_fp32, full_precision
from calotype.nn.thin import thin_conv2d
from calotype.recipes.font.networks.settings import Activation, Norm

Resample = Literal["none", "stride", "down", "up"]


@dataclass(frozen=True)
class Choices:
    """What the blocks of one network share."""

    norm: Norm = "none"
    activation: Activation = "relu"
    spectral: bool = False
    scale_residuals: bool = False


def centred(glyphs: Tensor, signed: bool) -> Tensor:
    return 2 * glyphs - 1 if signed else glyphs


def activation(name: Activation) -> nn.Module:
    if name == "none":
        return nn.Identity()
    return nn.ReLU() if name == "relu" else nn.LeakyReLU(0.2)


def attend(queries: Tensor, keys: Tensor, values: Tensor, heads: int, scale: float) -> Tensor:
    """Attention with several heads, on N x tokens x channels."""
    q, k, v = (torch.unflatten(each, 2, (heads, -1)).transpose(1, 2) for each in (queries, keys, values))
    if q.is_cpu and q.dtype == torch.bfloat16:  # There the fused kernel takes up to three times as long.
        gathered = ((scale * q) @ k.mT).softmax(-1) @ v
    else:
        gathered = functional.scaled_dot_product_attention(q, k, v, scale=scale)
    return gathered.transpose(1, 2).flatten(2)


class SpectralNorm(nn.Module):
    """Divides a weight by its largest singular value, after one more step of power iteration."""

    u: Tensor

    def __init__(self, rows: int) -> None:
        super().__init__()
        self.register_buffer("u", functional.normalize(torch.randn(rows), dim=0))

    def forward(self, weight: Tensor) -> Tensor:
        matrix = weight.movedim(1, -1).flatten(1)  # No copy in channels-last layout.
        with full_precision(weight):
            with torch.no_grad():
                v = functional.normalize(self.u @ matrix, dim=0)
            image = matrix @ v
            u = functional.normalize(image.detach(), dim=0)
            if self.training:
                self.u.copy_(u)
            return weight * (u @ image).reciprocal()


class InstanceNorm(nn.GroupNorm):
    """With a group for each channel. InstanceNorm2d would leave the channels-last layout."""

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu:
            return super().forward(x)
        # The CPU's channels-last kernel is slow, and loses three digits when it sums large maps of blank paper.
        pixels = at_least_fp32(x).movedim(1, 3)  # Or the means' gradients would leave that layout.
        deviations = pixels - pixels.mean((1, 2), keepdim=True)
        scale = ((deviations * deviations).mean((1, 2), keepdim=True) + self.eps).rsqrt() * self.weight
        return (deviations * scale).add_(self.bias).to(x.dtype).movedim(3, 1)


class Convolution(nn.Conv2d):
    """A convolution with a stride of 2, a 2 x 2 mean after it ("down") or a doubling before it ("up")."""

    merged = True
    """Resampling and a 3 x 3 kernel become one 4 x 4 kernel, at 4/9 of the cost."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 3, resample: Resample = "none", spectral: bool = False
    ) -> None:
        super().__init__(inputs, outputs, kernel, 2 if resample == "stride" else 1, kernel // 2)
        self.resample = resample
        self.spectral = SpectralNorm(outputs) if spectral else nn.Identity()

    def reset_parameters(self) -> None:
        assert self.bias is not None
        nn.init.kaiming_normal_(self.weight)
        nn.init.zeros_(self.bias)

    def merge(self, weight: Tensor) -> Tensor:
        wide = functional.avg_pool2d(self.spectral(weight), 2, 1, 1)
        return wide if self.resample == "down" else 4 * wide.flip(2, 3).transpose(0, 1)

    def forward(self, x: Tensor) -> Tensor:
        if self.merged and self.resample in ("down", "up"):
            resampling = functional.conv2d if self.resample == "down" else functional.conv_transpose2d
            return resampling(x, derived(self.weight, self.merge), self.bias, 2, 1)
        if self.out_channels == 1 and self.resample == "none" and self.bias is not None:
            return thin_conv2d(x, self.spectral(self.weight), self.bias)
        if self.resample == "up":
            x = functional.interpolate(x, scale_factor=2)
        x = functional.conv2d(x, self.spectral(self.weight), self.bias, self.stride, self.padding)
        return functional.avg_pool2d(x, 2) if self.resample == "down" else x


class Unit(nn.Module):
    """Norm, activation, convolution."""

    def __init__(
        self, inputs: int, outputs: int, choices: Choices, resample: Resample = "none", kernel: int = 3
    ) -> None:
        super().__init__()
        self.norm: nn.Module = nn.Identity()
        if choices.norm == "instance":
            self.norm = InstanceNorm(inputs, inputs)
        elif choices.norm == "batch":
            self.norm = nn.BatchNorm2d(inputs)
        self.activation = activation(choices.activation)
        self.conv = Convolution(inputs, outputs, kernel, resample, choices.spectral)

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.conv(self.activation(self.norm(x)))
        return result


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, choices: Choices, *, down: bool = False) -> None:
        super().__init__()
        self.down, self.scaled = down, choices.scale_residuals
        self.conv1 = Unit(inputs, outputs, choices)
        self.conv2 = Unit(outputs, outputs, choices, "down" if down else "none")
        same = inputs == outputs
        self.skip = nn.Identity() if same else Convolution(inputs, outputs, 1, spectral=choices.spectral)

    def forward(self, x: Tensor) -> Tensor:
        total: Tensor = self.conv2(self.conv1(x)) + self.skip(functional.avg_pool2d(x, 2) if self.down else x)
        return total / math.sqrt(2) if self.scaled else total
