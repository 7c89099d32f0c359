"""Which of PyTorch's convolution calls go through Winograd's method."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from calotype.nn.convolution_shapes import Shape, shape_of
from calotype.nn.packed import Layout
from calotype.nn.winograd.choice import HAS_AVX512, faster_convolution
from calotype.nn.winograd.convolution import Convolution

Kernel = Callable[..., Any]


def convolution(source: Tensor, weight: Tensor, bias: Tensor | None, layout: Layout) -> Tensor | None:
    """None for a call that is better left to PyTorch."""
    shape = shape_of(source, weight, bias, layout) if source.dtype == torch.float32 else None
    if shape and (ours := method_for(shape, layout)):
        return _apply(ours, source, weight, bias, transposed=layout.transposed)
    return None


def convolution_backward(stock: Kernel, gradient: Tensor, source: Tensor, weight: Tensor, *rest: Any) -> Any:
    """Each of the gradients of the source, the weight and the bias is found by the faster method."""
    bias_shape, layout, wanted = rest[0], Layout.of(*rest[1:-1]), rest[-1]
    shape = shape_of(source, weight, None, layout)
    found: list[Tensor | None] = [None, None, None]
    if shape and wanted[0] and (ours := method_for(shape, layout)):
        found[0] = _apply(ours, gradient, weight, None, transposed=not layout.transposed)
    if shape and wanted[1] and (ours := method_for(shape, layout, for_weight_gradient=True)):
        images, outputs = (gradient, source) if layout.transposed else (source, gradient)
        found[1:] = ours.weight_gradient(images, outputs), gradient.sum((0, 2, 3)) if wanted[2] else None
    missing = [asked and result is None for asked, result in zip(wanted, found, strict=True)]
    if not any(missing):
        return tuple(found)
    others = stock(gradient, source, weight, bias_shape, *layout, missing)
    return tuple(other if result is None else result for result, other in zip(found, others, strict=True))


def method_for(shape: Shape, layout: Layout, **circumstances: bool) -> Convolution | None:
    """`circumstances` are those that `faster_convolution` takes."""
    if layout.groups != 1:
        return None
    return faster_convolution(shape, torch.get_num_threads(), **circumstances)


def _apply(method: Convolution, source: Tensor, weight: Tensor, bias: Tensor | None, *, transposed: bool) -> Tensor:
    if not HAS_AVX512:  # Only with it is oneDNN so much faster than MKL that packing pays for one use.
        return method.unpacked(source, weight, bias, transposed=transposed)
    kernels = method.kernels(weight, transposed=transposed)
    return (method.transposed if transposed else method.forward)(source, kernels, bias)
