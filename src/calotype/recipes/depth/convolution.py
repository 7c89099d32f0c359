"""A convolution that trains quickly on the CPU in channels-last layout.

There, oneDNN's weight gradient takes up to ten times as long as the forward pass on large maps. Matrix products
over a few rows at a time stay in the processor's cache.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_PIXELS_AT_ONCE = 2048
_FEWEST_CHANNELS = 32  # Below this, oneDNN is the quicker.


class Convolution(nn.Conv2d):
    """Padded by half its kernel, and initialised as the paper's are."""

    def __init__(self, inputs: int, outputs: int, kernel: tuple[int, int], stride: int = 1, *, bias: bool) -> None:
        super().__init__(inputs, outputs, kernel, stride, (kernel[0] // 2, kernel[1] // 2), bias=bias)
        nn.init.kaiming_normal_(self.weight, mode="fan_out")

    def forward(self, images: Tensor) -> Tensor:
        if not self._pays(images):
            return super().forward(images)
        result: Tensor = _InStrips.apply(images, self.weight, self.stride, self.padding)
        return result

    def _pays(self, images: Tensor) -> bool:
        return (
            self.training
            and self.bias is None
            and self.out_channels >= _FEWEST_CHANNELS
            and images.is_cpu
            and self.weight.is_contiguous(memory_format=torch.channels_last)
            and not torch.is_autocast_enabled("cpu")
        )


class _InStrips(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, images: Tensor, weight: Tensor, *layout: tuple[int, int]) -> Tensor:
        context.save_for_backward(images, weight)
        context.layout = layout
        return functional.conv2d(images, weight, None, layout[0], layout[1])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, None, None]:
        (images, weight), (stride, padding) = context.saved_tensors, context.layout
        wanted = [context.needs_input_grad[0], False, False]
        of_images, _, _ = torch.ops.aten.convolution_backward(
            gradient, images, weight, None, stride, padding, (1, 1), False, (0, 0), 1, wanted
        )
        return of_images, _weight_gradient(images, gradient, stride[0], padding), None, None


def _weight_gradient(images: Tensor, gradient: Tensor, stride: int, padding: tuple[int, int]) -> Tensor:
    (above, before), (count, outputs, _, width) = padding, gradient.shape
    pixels = functional.pad(images.movedim(1, 3), (0, 0, before, before, above, above))
    patches = pixels.unfold(1, 2 * above + 1, stride).unfold(2, 2 * before + 1, stride).movedim(3, 5)
    total = images.new_zeros(outputs, patches.shape[3:].numel())
    rows = max(_PIXELS_AT_ONCE // (count * width), 1)
    for seen, wanted in zip(patches.split(rows, 1), gradient.movedim(1, 3).split(rows, 1), strict=True):
        total.addmm_(wanted.reshape(-1, outputs).T, seen.reshape(-1, total.shape[1]))
    return total.view(outputs, *patches.shape[3:]).movedim(3, 1)
