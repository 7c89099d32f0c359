"""oneDNN's 2D convolution of channels-last images, with a weight that is laid out for it beforehand.

PyTorch lays the weight out again in every call. It also leaves small float32 convolutions, and all float32 matrix
products, to MKL, which has a third of oneDNN's speed on AMD's processors with AVX-512.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple, Self

import torch
from torch import Size, Tensor

IS_AVAILABLE = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


class Layout(NamedTuple):
    """The arguments that `aten.convolution` and its backward share."""

    stride: tuple[int, ...] = (1, 1)
    padding: tuple[int, ...] = (0, 0)
    dilation: tuple[int, ...] = (1, 1)
    transposed: bool = False
    output_padding: tuple[int, ...] = (0, 0)
    groups: int = 1

    @classmethod
    def of(cls, *arguments: Any) -> Self:
        """From the dispatcher's, which has lists."""
        stride, padding, dilation, transposed, output_padding, groups = arguments
        return cls(tuple(stride), tuple(padding), tuple(dilation), transposed, tuple(output_padding), groups)


@cache
def is_native(dtype: torch.dtype) -> bool:
    """oneDNN may be limited to less than the processor has, or emulate what it lacks."""
    if dtype == torch.bfloat16 and IS_AVAILABLE:
        return torch.cpu._is_avx512_bf16_supported() and bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return dtype == torch.float32


def pack(weight: Tensor, layout: Layout, images: Sequence[int]) -> Tensor:
    """For `images` of that shape. Where another `arrangement` is wanted, each call converts it, and very slowly."""
    if layout.transposed:
        packed: Tensor = torch.ops.mkldnn._reorder_convolution_transpose_weight(weight, *_geometry(layout), images)
    else:
        packed = torch.ops.mkldnn._reorder_convolution_weight(weight, *_geometry(layout), images)
    return packed


@lru_cache(4096)
def arrangement(weight: Size, dtype: torch.dtype, layout: Layout, images: Sequence[int], threads: int) -> bytes:
    """Names the layout that `pack` chooses, with PyTorch on that many `threads`."""
    packed = pack(torch.empty(weight, dtype=dtype, device="cpu"), layout, images)
    return bytes(torch.ops.mkldnn._get_mkldnn_serialized_md(packed).numpy())


def convolve(
    images: Tensor, packed: Tensor, bias: Tensor | None, layout: Layout, relu: bool = False, plus: Tensor | None = None
) -> Tensor:
    """`finished` of the convolution, where possible before the result has left the processor's registers."""
    operators, layer = torch.ops.mkldnn, (packed, bias, *_geometry(layout))
    if plus is not None and plus.dtype == images.dtype and not (relu or layout.transposed):
        total: Tensor = operators._convolution_pointwise.binary(images, plus, *layer, "add", None, None, [], None)
        return total
    operator = operators._convolution_transpose_pointwise if layout.transposed else operators._convolution_pointwise
    return finished(operator.default(images, *layer, "relu" if relu else "none", [], ""), False, plus)


def finished(result: Tensor, relu: bool, plus: Tensor | None) -> Tensor:
    """Apply a ReLU, and then add `plus`. `result` is used up."""
    if relu:
        result = result.relu_()
    if plus is None:
        return result
    is_still_needed = relu and result.requires_grad  # For the ReLU's gradient.
    return result + plus if is_still_needed or plus.dtype != result.dtype else result.add_(plus)


def _geometry(layout: Layout) -> tuple[object, ...]:
    paddings = (layout.padding, layout.output_padding) if layout.transposed else (layout.padding,)
    return *paddings, layout.stride, layout.dilation, layout.groups
