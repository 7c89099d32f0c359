"""Which of PyTorch's convolution calls go through Winograd's method."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from calotype.nn.winograd.choice import faster_convolution
from calotype.nn.winograd.convolution import Shape

Kernel = Callable[..., Any]


class Layout(NamedTuple):
    """The arguments that `aten.convolution` and its backward share."""

    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    transposed: bool
    output_padding: Sequence[int]
    groups: int


def convolution(source: Tensor, weight: Tensor, bias: Tensor | None, layout: Layout) -> Tensor | None:
    """None for a call that is better left to PyTorch."""
    shape = _shape(source, weight, bias, layout)
    if shape and (ours := faster_convolution(shape, torch.get_num_threads())):
        return (ours.transposed if layout.transposed else ours.forward)(source, weight, bias)
    return None


def convolution_backward(stock: Kernel, gradient: Tensor, source: Tensor, weight: Tensor, *rest: Any) -> Any:
    """Each of the gradients of the source, the weight and the bias is found by the faster method."""
    bias_shape, layout, wanted = rest[0], Layout(*rest[1:-1]), rest[-1]
    shape, threads = _shape(source, weight, None, layout), torch.get_num_threads()
    found: list[Tensor | None] = [None, None, None]
    if shape and wanted[0] and (ours := faster_convolution(shape, threads)):
        found[0] = (ours.forward if layout.transposed else ours.transposed)(gradient, weight)
    if shape and wanted[1] and (ours := faster_convolution(shape, threads, for_weight_gradient=True)):
        images, outputs = (gradient, source) if layout.transposed else (source, gradient)
        found[1:] = ours.weight_gradient(images, outputs), gradient.sum((0, 2, 3)) if wanted[2] else None
    missing = [asked and result is None for asked, result in zip(wanted, found, strict=True)]
    if not any(missing):
        return tuple(found)
    others = stock(gradient, source, weight, bias_shape, *layout, missing)
    return tuple(other if result is None else result for result, other in zip(found, others, strict=True))


def _shape(source: Tensor, weight: Tensor, bias: Tensor | None, layout: Layout) -> Shape | None:
    """None for what is left to PyTorch, which includes every call that it would refuse."""
    stride, padding, dilation, transposed, output_padding, groups = layout
    if not (source.ndim == weight.ndim == 4 and len(stride) == len(padding) == len(output_padding) == 2):
        return None
    inputs, outputs = weight.shape[:2] if transposed else weight.shape[1::-1]
    if not (
        source.dtype == weight.dtype == torch.float32
        and source.is_cpu
        and weight.is_cpu
        and source.shape[1] == inputs
        and (bias is None or (bias.dtype, bias.shape) == (torch.float32, (outputs,)))
        and (_is_channels_last(source) or _is_channels_last(weight))
        and {groups, *dilation} == {1}
        and min(padding) >= 0
        and all(0 <= extra < step for extra, step in zip(output_padding, stride, strict=True))
    ):
        return None
    images = tuple(source.shape)
    if transposed:
        axes = zip(source.shape[2:], weight.shape[2:], stride, padding, output_padding, strict=True)
        sides = ((length - 1) * step - 2 * pad + taps + extra for length, taps, step, pad, extra in axes)
        images = (len(source), outputs, *sides)
    shape = Shape(images, tuple(weight.shape), tuple(stride), tuple(padding))
    return shape if min(*images, *shape.outputs) > 0 else None


def _is_channels_last(tensor: Tensor) -> bool:
    """Only where PyTorch would say so too, and so give its result the layout that ours has."""
    (_, channels, height, width), (image, channel, row, pixel) = tensor.shape, tensor.stride()
    return channel == 1 < channels <= pixel and pixel * width <= row and row * height <= image
