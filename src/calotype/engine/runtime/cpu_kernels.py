"""Sending PyTorch's CPU convolutions through ours, for any network.

Training needs kernels in PyTorch's dispatcher: below autograd, which therefore still skips unwanted gradients and can
differentiate twice. The dispatcher serves the whole process and should not change while other threads compute, so
prediction does without it: see `nn/inference.py`.
"""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial
from threading import Lock
from typing import Any

import torch
from torch import Tensor, nn

from calotype.nn.inference import fast_inference
from calotype.nn.onednn import sound_convolution_backward
from calotype.nn.packed import Layout
from calotype.nn.winograd import routing
from calotype.nn.winograd.routing import Kernel

_wanted = ContextVar("fast_convolutions", default=False)


class _Registration:
    """Our kernels are in the dispatcher for as long as anyone holds this. They pass on the calls of others."""

    def __init__(self) -> None:
        self._lock, self._holders = Lock(), 0
        self._kernels: list[object] = []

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


def fast_forward_convolutions(network: nn.Module) -> AbstractContextManager[Any]:
    """For where no gradient is taken. It leaves the dispatcher alone, and a run's validation to that."""
    return nullcontext() if _wanted.get() else fast_inference(network)


def _route(ours: Kernel, stock: Kernel, keys: Any, *arguments: Any) -> Any:
    if not _wanted.get():
        return stock(keys, *arguments)
    return _hidden_from_compiler(ours)(partial(stock, keys), *arguments)


def _convolution(stock: Kernel, source: Tensor, weight: Tensor, bias: Tensor | None, *layout: Any) -> Any:
    result = routing.convolution(source, weight, bias, Layout.of(*layout)) if _may_reroute() else None
    return stock(source, weight, bias, *layout) if result is None else result


def _convolution_backward(stock: Kernel, *arguments: Any) -> Any:
    sound = partial(sound_convolution_backward, stock)
    return routing.convolution_backward(sound, *arguments) if _may_reroute() else sound(*arguments)


def _may_reroute() -> bool:
    """Autocast would round our products, and a tracer would record them."""
    return not (torch.is_autocast_enabled("cpu") or torch.jit.is_tracing())  # type: ignore[attr-defined, no-untyped-call]


def _hidden_from_compiler(kernel: Kernel) -> Kernel:
    """torch.compile must not trace our kernels, but importing it just to say so would take seconds."""
    return _disabled(kernel) if "torch._dynamo" in sys.modules else kernel


_disabled = cache(torch.compiler.disable)
