"""5 x 5 convolution in a sixth of the multiplications: Winograd's F(4 x 4, 5 x 5) (Lavin and Gray, 2016).

Each 8 x 8 patch of the input and each kernel is taken as a polynomial and evaluated at 8 x 8 points. There,
convolving is one matrix product per point, and interpolating back gives a 4 x 4 block of the output.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)  # And infinity. Larger or uglier points would amplify rounding.
_PATCHES_AT_ONCE = 256  # Their transforms then stay in the processor's cache.
_FEWEST_CHANNELS = 32  # Below this the transforms cost more than they save.


def _evaluation(terms: int) -> np.ndarray:
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


_PATCH = torch.from_numpy(np.linalg.inv(_evaluation(8)).T.copy())
_KERNEL = torch.from_numpy(np.kron(_evaluation(5), _evaluation(5)))
_BLOCK = torch.from_numpy(_evaluation(4))


class WinogradConv2d(nn.Conv2d):
    """A padded convolution that takes the short cut where it pays: on the CPU, in full precision."""

    def __init__(self, channels: int, kernel_size: int, *, bias: bool = True) -> None:
        super().__init__(channels, channels, kernel_size, padding=kernel_size // 2, bias=bias)

    def forward(self, images: Tensor) -> Tensor:
        if not self._pays():
            return super().forward(images)
        result: Tensor = _Convolution.apply(images, self.weight, self.bias)
        return result

    def _pays(self) -> bool:
        return (
            self.kernel_size == (5, 5)
            and self.in_channels >= _FEWEST_CHANNELS
            and self.weight.is_cpu
            and self.weight.is_contiguous(memory_format=torch.channels_last)
            and not torch.is_autocast_enabled("cpu")
            and not torch.compiler.is_compiling()
        )


class _Convolution(torch.autograd.Function):
    """Keeps only its input for the backward pass; autograd would keep patches four times as large."""

    @staticmethod
    def forward(context: Any, images: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(images, weight)
        return _convolve(images, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        images, weight = context.saved_tensors
        return (
            _convolve(gradient, weight.flip(2, 3).transpose(0, 1), None),
            _weight_gradient(images, gradient),
            gradient.sum((0, 2, 3)) if context.needs_input_grad[2] else None,
        )


def _convolve(images: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    count, channels, height, width = images.shape
    kernels = (_KERNEL.to(weight) @ weight.permute(2, 3, 0, 1).reshape(25, -1)).view(64, channels, channels)
    shape = (count, channels, height + -height % 4, width + -width % 4)
    result = torch.empty(shape, dtype=images.dtype, memory_format=torch.channels_last)
    for patches, blocks in zip(_strips(images, border=2), _strips(result, border=0), strict=True):
        products = _transform(_PATCH, patches) @ kernels.mT
        torch.add(_transform(_BLOCK.T, products).view(blocks.shape), 0 if bias is None else bias, out=blocks)
    return result if result.shape == images.shape else result[:, :, :height, :width].clone()


def _weight_gradient(images: Tensor, gradient: Tensor) -> Tensor:
    channels = images.shape[1]
    total = images.new_zeros(64, channels, channels)
    for patches, blocks in zip(_strips(images, border=2), _strips(gradient, border=0), strict=True):
        total.baddbmm_(_transform(_BLOCK, blocks).mT, _transform(_PATCH, patches))
    return (_KERNEL.T.to(total) @ total.view(64, -1)).view(5, 5, channels, channels).permute(2, 3, 0, 1)


def _strips(images: Tensor, border: int) -> tuple[Tensor, ...]:
    """View 4 x 4 blocks with a border as y, x, image, row, column, channel, a few rows of them at a time."""
    count, _, height, width = images.shape
    pixels = images.permute(0, 2, 3, 1)
    padding = (0, 0, border, border + -width % 4, border, border + -height % 4)
    pixels = functional.pad(pixels, padding) if any(padding) else pixels
    side = 4 + 2 * border
    blocks = pixels.unfold(1, side, 4).unfold(2, side, 4).permute(4, 5, 0, 1, 2, 3)
    strips: tuple[Tensor, ...] = blocks.split(max(_PATCHES_AT_ONCE // (count * blocks.shape[4]), 1), dim=3)
    return strips


def _transform(matrix: Tensor, blocks: Tensor) -> Tensor:
    """Apply `matrix` along both axes of each block. The result is point x block x channel."""
    matrix = matrix.to(blocks).contiguous()
    after, before = matrix.shape
    rows = (matrix @ blocks.reshape(before, -1)).view(after, before, -1)
    return (matrix @ rows).view(after * after, -1, blocks.shape[-1])
