"""StyleGAN2's layers, with every constant factor moved from the activations to the weights."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.precision import at_least_fp32, full_precision

GAIN = math.sqrt(2)
"""The factor that follows each leaky ReLU. Being positive, it may as well come before."""


def leaky(x: Tensor) -> Tensor:
    return functional.leaky_relu_(x, 0.2)


class Equalised(nn.Module):
    """A layer whose weight is stored at unit variance and scaled at every use."""

    def __init__(self, *shape: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(shape))
        self.scale = gain / math.sqrt(math.prod(shape[1:]))

    def scaled(self) -> Tensor:
        return self.weight if self.scale == 1 else self.weight * self.scale

    def fold(self) -> None:
        self.weight.data, self.scale = self.scaled().detach(), 1.0


class Linear(Equalised):
    """Always in full precision: motion is a small difference between large codes."""

    def __init__(self, inputs: int, outputs: int, bias: float = 0.0) -> None:
        super().__init__(outputs, inputs)
        self.bias = nn.Parameter(torch.full((outputs,), bias))

    def forward(self, x: Tensor) -> Tensor:
        with full_precision(x):
            return functional.linear(at_least_fp32(x) * self.scale, self.weight, self.bias)


class Conv(Equalised):
    """A convolution with neither bias nor activation."""

    def forward(self, x: Tensor) -> Tensor:
        return functional.conv2d(x, self.scaled())


class ActivatedConv(Equalised):
    def __init__(self, inputs: int, outputs: int, side: int, *, stride: int = 1, gain: float = GAIN) -> None:
        super().__init__(outputs, inputs, side, side, gain=gain)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.gain, self.stride, self.padding = gain, stride, side // 2 if stride == 1 else 0

    def forward(self, x: Tensor) -> Tensor:
        return leaky(functional.conv2d(x, self.scaled(), self.bias * self.gain, self.stride, self.padding))


class Blur(nn.Module):
    """The (1, 3, 3, 1) filter on each channel."""

    kernel: Tensor

    def __init__(self, channels: int, padding: int, *, stride: int = 1, gain: float = 1.0) -> None:
        super().__init__()
        taps = torch.tensor([1.0, 3.0, 3.0, 1.0])
        self.register_buffer("kernel", (taps.outer(taps) * gain / 64).repeat(channels, 1, 1, 1), False)
        self.padding, self.stride = padding, stride

    def forward(self, x: Tensor) -> Tensor:
        return functional.conv2d(x, self.kernel, None, self.stride, self.padding, groups=len(self.kernel))


def upsample(x: Tensor) -> Tensor:
    """Double the size with that filter, which is bilinear interpolation with zeros outside."""
    return functional.interpolate(functional.pad(x, (1, 1, 1, 1)), scale_factor=2.0, mode="bilinear")[..., 2:-2, 2:-2]


class Residual(nn.Module):
    """Halves the size. The sum's 1/sqrt(2) is in the gains of its two branches."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = ActivatedConv(inputs, inputs, 3)
        self.blur = Blur(inputs, 2)
        self.second = ActivatedConv(inputs, outputs, 3, stride=2, gain=1.0)
        self.shrink = Blur(inputs, 1, stride=2)
        self.skip = Conv(outputs, inputs, 1, 1, gain=1 / GAIN)

    def forward(self, x: Tensor) -> Tensor:
        total: Tensor = self.second(self.blur(self.first(x))) + self.skip(self.shrink(x))
        return total


def level_widths(size: int, width: int) -> list[int]:
    """The channels at each resolution from 4 up to `size`."""
    return [max(min(width, 32 * width >> level), 1) for level in range(2, size.bit_length())]


def trunk(size: int, width: int) -> nn.Sequential:
    """From an image of `size` pixels down to 4 x 4."""
    widths = level_widths(size, width)[::-1]
    layers = nn.Sequential(ActivatedConv(3, widths[0], 1))
    return layers.extend(Residual(inputs, outputs) for inputs, outputs in pairwise(widths))


class ModulatedConv(nn.Module):
    """A demodulated 3 x 3 convolution and its activation; `up` doubles the size.

    The style scales the input and the demodulation the output, so that all samples share one weight.
    """

    folded_energy: Tensor | None

    def __init__(self, inputs: int, outputs: int, code: int, *, up: bool = False) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn((inputs, outputs, 3, 3) if up else (outputs, inputs, 3, 3)))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.style = Linear(code, inputs, bias=1.0)
        self.blur = Blur(outputs, 1, gain=4.0) if up else None
        self.scale = 1 / math.sqrt(9 * inputs)
        self.register_buffer("folded_energy", None, persistent=False)

    def energy(self) -> Tensor:
        """Return each filter's sum of squares, as inputs x outputs."""
        if self.folded_energy is not None:
            return self.folded_energy
        energy = (self.weight * self.weight).sum((2, 3))
        return energy if self.blur else energy.T

    def fold(self) -> None:
        self.folded_energy = self.energy().detach()

    def forward(self, x: Tensor, code: Tensor) -> Tensor:
        style = self.style(code) * self.scale
        with full_precision(style):
            gain = GAIN * torch.rsqrt(style.square() @ self.energy() + 1e-8)
        x = x * style.to(x.dtype)[..., None, None]
        if self.blur:
            x = self.blur(functional.conv_transpose2d(x, self.weight, stride=2))
        else:
            x = functional.conv2d(x, self.weight, padding=1)
        gain, bias = gain.to(x.dtype)[..., None, None], (GAIN * self.bias).to(x.dtype)[:, None, None]
        return leaky((x * gain if x.requires_grad else x.mul_(gain)).add_(bias))


def project(x: Tensor, weight: Tensor) -> Tensor:
    """A 1 x 1 convolution in full precision, whose `weight` is outputs x inputs, or one such per sample."""
    with full_precision(x):
        pixels = at_least_fp32(x).movedim(1, 3).flatten(1, 2)
        return torch.unflatten(pixels @ weight.mT, 1, x.shape[2:]).movedim(3, 1)
