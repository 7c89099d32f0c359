"""A convolution with very few outputs, such as the last layer of a generator."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_LANES = 16


def thin_conv2d(features: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Odd square kernels, padded. A square of pixels is computed at once, or most of a CPU's vector would idle."""
    outputs, _, taps, _ = weight.shape
    side = math.gcd(*features.shape[2:], math.isqrt(_LANES // outputs) or 1)
    shifted = [functional.pad(weight, (x, side - 1 - x, y, side - 1 - y)) for y in range(side) for x in range(side)]
    kernels = torch.stack(shifted, 1).flatten(0, 1).contiguous(memory_format=torch.channels_last)
    squares = functional.conv2d(features, kernels, bias.repeat_interleave(side**2), side, taps // 2)
    return functional.pixel_shuffle(squares, side)
