"""Sending PyTorch's convolutions through Winograd's method, for any network.

This happens below autograd, which therefore still skips unwanted gradients and can differentiate twice. PyTorch has
no safe way to take a kernel back while other threads compute, so ours stay registered and pass on every call that is
made outside `fast_convolutions`.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from threading import Lock
from typing import Any

import torch
from torch import Tensor

from calotype.nn.winograd.choice import faster_convolution
from calotype.nn.winograd.convolution import Shape

_wanted = ContextVar("fast_convolutions", default=False)
_registering = Lock()


@contextmanager
def fast_convolutions() -> Iterator[None]:
    """In this thread, speed up the channels-last float32 2D convolutions on the CPU that gain by it."""
    with _registering:
        _register()
    token = _wanted.set(True)
    try:
        yield
    finally:
        _wanted.reset(token)


@cache
def _register() -> torch.library.Library:
    """The kernels last as long as the library does."""
    library = torch.library.Library("aten", "IMPL")
    for name, ours in (("convolution", _convolution), ("convolution_backward", _convolution_backward)):
        stock = torch.library.get_kernel(f"aten::{name}", "CPU")
        library.impl(name, partial(ours, stock.call_boxed), "CPU", with_keyset=True)
    return library


def _convolution(stock: Any, keys: Any, source: Tensor, weight: Tensor, bias: Tensor | None, *layout: Any) -> Any:
    shape = _shape(source, weight, *layout)
    fits = bias is None or (bias.dtype == weight.dtype and bias.shape == (weight.shape[layout[3]],))
    if shape and fits and (ours := faster_convolution(shape, torch.get_num_threads())):
        return (ours.transposed if layout[3] else ours.forward)(source, weight, bias)
    return stock(keys, source, weight, bias, *layout)


def _convolution_backward(stock: Any, keys: Any, gradient: Tensor, source: Tensor, weight: Tensor, *rest: Any) -> Any:
    bias_shape, *layout, wanted = rest
    shape, threads, transposed = _shape(source, weight, *layout), torch.get_num_threads(), layout[3]
    found: list[Tensor | None] = [None, None, None]
    if shape and wanted[0] and (ours := faster_convolution(shape, threads)):
        found[0] = (ours.forward if transposed else ours.transposed)(gradient, weight)
    if shape and wanted[1] and (ours := faster_convolution(shape, threads, for_weight_gradient=True)):
        found[1] = ours.weight_gradient(gradient, source) if transposed else ours.weight_gradient(source, gradient)
        found[2] = gradient.sum((0, 2, 3)) if wanted[2] else None
    missing = [asked and result is None for asked, result in zip(wanted, found, strict=True)]
    if not any(missing):
        return tuple(found)
    others = stock(keys, gradient, source, weight, bias_shape, *layout, missing)
    return tuple(other if result is None else result for result, other in zip(found, others, strict=True))


def _shape(
    source: Tensor,
    weight: Tensor,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Shape | None:
    """None for what is left to PyTorch, which includes every call that it would refuse."""
    if not (
        _wanted.get()
        and not torch.is_autocast_enabled("cpu")  # It would round our matrix products.
        and source.dtype == weight.dtype == torch.float32
        and source.ndim == weight.ndim == 4
        and source.shape[1] == weight.shape[not transposed]
        and (_is_channels_last(source) or _is_channels_last(weight))
        and len(stride) == len(padding) == len(output_padding) == 2
        and {groups, *dilation} == {1}
        and min(padding) >= 0
        and all(0 <= extra < step for extra, step in zip(output_padding, stride, strict=True))
    ):
        return None
    images = tuple(source.shape)
    if transposed:
        axes = zip(source.shape[2:], weight.shape[2:], stride, padding, output_padding, strict=True)
        sides = ((length - 1) * step - 2 * pad + taps + extra for length, taps, step, pad, extra in axes)
        images = (len(source), weight.shape[1], *sides)
    shape = Shape(images, tuple(weight.shape), tuple(stride), tuple(padding))
    return shape if min(*images, *shape.outputs) > 0 else None


def _is_channels_last(tensor: Tensor) -> bool:
    return tensor.stride(1) == 1 < tensor.shape[1]
