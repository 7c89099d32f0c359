"""The shape of a 2D convolution, and which calls our CPU kernels can take."""

import math
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Size, Tensor

from calotype.nn import packed
from calotype.nn.packed import Layout


class Shape(NamedTuple):
    """A convolution without dilation. Its groups, if any, are in its `Layout`."""

    images: tuple[int, ...]
    weight: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[int, ...]

    @property
    def outputs(self) -> tuple[int, ...]:
        axes = zip(self.images[2:], self.weight[2:], self.stride, self.padding, strict=True)
        sides = ((length + 2 * padding - taps) // stride + 1 for length, taps, stride, padding in axes)
        return self.images[0], self.weight[0], *sides

    @property
    def multiply_adds(self) -> int:
        return math.prod(self.outputs) * math.prod(self.weight[1:])


def shape_of(source: Tensor, weight: Tensor, bias: Tensor | None, layout: Layout) -> Shape | None:
    """None for what is left to PyTorch, which includes every call that it would refuse."""
    has_onednn = packed.IS_AVAILABLE and torch.backends.mkldnn.enabled
    if not (has_onednn and weight.dtype == torch.float32 and source.is_cpu and weight.is_cpu):
        return None
    if not (source.ndim == weight.ndim == 4 and (_is_channels_last(source) or _is_channels_last(weight))):
        return None
    if bias is not None and bias.dtype != torch.float32:
        return None
    return _checked_shape(source.shape, weight.shape, None if bias is None else bias.shape, layout)


@lru_cache(1024)
def _checked_shape(source: Size, weight: Size, bias: Size | None, layout: Layout) -> Shape | None:
    stride, padding, dilation, transposed, output_padding, groups = layout
    rows, columns = weight[0], weight[1] * groups
    inputs, outputs = (rows, columns) if transposed else (columns, rows)
    if not (
        len(stride) == len(padding) == len(output_padding) == 2
        and source[1] == inputs > 0
        and rows % groups == 0
        and bias in (None, (outputs,))
        and {*dilation} == {1}
        and min(padding) >= 0
        and all(0 <= extra < step for extra, step in zip(output_padding, stride, strict=True))
    ):
        return None
    images = tuple(source)
    if transposed:
        axes = zip(source[2:], weight[2:], stride, padding, output_padding, strict=True)
        sides = ((length - 1) * step - 2 * pad + taps + extra for length, taps, step, pad, extra in axes)
        images = (source[0], outputs, *sides)
    shape = Shape(images, tuple(weight), stride, padding)
    return shape if min(*images, *shape.outputs) > 0 else None


def _is_channels_last(tensor: Tensor) -> bool:
    """Only where PyTorch would say so too, and so give its result the layout that ours has."""
    (_, channels, height, width), (image, channel, row, pixel) = tensor.shape, tensor.stride()
    return channel == 1 < channels <= pixel and pixel * width <= row and row * height <= image
