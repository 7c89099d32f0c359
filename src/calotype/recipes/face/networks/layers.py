"""Layers that several networks use."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.inference import derived


class SmoothUp(nn.Module):
    """Nearest-neighbour doubling and a 3 x 3 convolution, merged into one transposed convolution."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, outputs, 3, 3) * gain * (4 / (9 * inputs)) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, features: Tensor) -> Tensor:
        kernel = derived(self.weight, lambda weight: 2 * functional.avg_pool2d(weight, 2, 1, 1))
        return functional.conv_transpose2d(features, kernel, self.bias, 2, 1)
