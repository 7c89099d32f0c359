"""Sending PyTorch's CPU convolutions through ours, for any network.

Training needs kernels in PyTorch's dispatcher: below autograd, which therefore still skips unwanted gradients and can
differentiate twice. The dispatcher serves the whole process and should not change while other threads compute, so
prediction does without it. It uses a function mode, which acts on one thread only.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache, partial
from threading import Lock
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from calotype.nn.onednn import sound_convolution_backward
from calotype.nn.winograd import routing
from calotype.nn.winograd.routing import Kernel, Layout

_wanted = ContextVar("fast_convolutions", default=False)


class _Registration:
    """Our kernels are in the dispatcher for as long as anyone holds this. They pass on the calls of others."""

    def __init__(self) -> None:
        self._lock, self._holders = Lock(), 0
        self._kernels: list[object] = []

    def __bool__(self) -> bool:
        return self._holders > 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._register()
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._library._destroy()

    def _register(self) -> None:
        self._library = torch.library.Library("aten", "IMPL")
        for name, ours in (("convolution", _convolution), ("convolution_backward", _convolution_backward)):
            stock = torch.library.get_kernel(f"aten::{name}", "CPU")
            self._library.impl(name, partial(_route, ours, stock.call_boxed), "CPU", with_keyset=True)
            # Never freed: another thread may still be inside a kernel when it is taken back.
            self._kernels.append(torch.library.get_kernel(f"aten::{name}", "CPU"))


registered_kernels = _Registration()


@cache
def keep_kernels_registered() -> None:
    registered_kernels.__enter__()


@contextmanager
def fast_convolutions() -> Iterator[None]:
    """In this thread, speed up the channels-last float32 2D convolutions that gain by it, and their gradients."""
    with registered_kernels:
        token = _wanted.set(True)
        try:
            yield
        finally:
            _wanted.reset(token)


def fast_forward_convolutions() -> AbstractContextManager[Any]:
    """The same results where no gradient is taken, with no change to the dispatcher."""
    return fast_convolutions() if registered_kernels else _ForwardConvolutions()


def _route(ours: Kernel, stock: Kernel, keys: Any, *arguments: Any) -> Any:
    if not _wanted.get():
        return stock(keys, *arguments)
    return _hidden_from_compiler(ours)(partial(stock, keys), *arguments)


def _convolution(stock: Kernel, source: Tensor, weight: Tensor, bias: Tensor | None, *layout: Any) -> Any:
    result = routing.convolution(source, weight, bias, Layout(*layout)) if _may_reroute() else None
    return stock(source, weight, bias, *layout) if result is None else result


def _convolution_backward(stock: Kernel, *arguments: Any) -> Any:
    sound = partial(sound_convolution_backward, stock)
    return routing.convolution_backward(sound, *arguments) if _may_reroute() else sound(*arguments)


def _may_reroute() -> bool:
    """Autocast would round our products, and a tracer would record them."""
    return not (torch.is_autocast_enabled("cpu") or torch.jit.is_tracing())  # type: ignore[attr-defined, no-untyped-call]


def _hidden_from_compiler(kernel: Kernel) -> Kernel:
    """torch.compile must not trace our kernels, but importing it just to say so would take seconds."""
    return torch.compiler.disable(kernel) if "torch._dynamo" in sys.modules else kernel


class _ForwardConvolutions(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        is_convolution = func is torch.conv2d or func is torch.conv_transpose2d
        if is_convolution and _is_plain_inference(types):
            ours = _conv2d if func is torch.conv2d else _conv_transpose2d
            result = _hidden_from_compiler(ours)(*args, **kwargs)
            if result is not None:
                return result
        return func(*args, **kwargs)


def _is_plain_inference(tensor_subclasses: object) -> bool:
    return not (tensor_subclasses or torch.is_grad_enabled() or torch.compiler.is_compiling()) and _may_reroute()


def _conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor | None:
    kernel_size = weight.shape[2:]
    if isinstance(padding, str):
        if padding != "same" or _pair(stride) != (1, 1) or any(taps % 2 == 0 for taps in kernel_size):
            return None
        padding = [taps // 2 for taps in kernel_size]
    layout = Layout(_pair(stride), _pair(padding), _pair(dilation), False, (0, 0), groups)
    return routing.convolution(input, weight, bias, layout)


def _conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Tensor | None:
    layout = Layout(_pair(stride), _pair(padding), _pair(dilation), True, _pair(output_padding), groups)
    return routing.convolution(input, weight, bias, layout)


def _pair(value: int | Sequence[int]) -> tuple[int, ...]:
    return tuple(value) if isinstance(value, Sequence) else (value, value)
