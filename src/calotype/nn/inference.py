"""Faster 2D convolutions and linear layers for prediction on the CPU, in any network.

A function mode catches them. Unlike a kernel in PyTorch's dispatcher it acts on one thread only, and it sees a weight
before autocast has made a copy of it. It slows every other call, so it is on only inside a network's layers.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from itertools import chain
from threading import Lock
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from calotype.nn import packed
from calotype.nn.convolution_shapes import shape_of
from calotype.nn.packed import Layout
from calotype.nn.weight_forms import forms_of, kept_ready
from calotype.nn.winograd import routing

_MANY_ROWS = 256
_is_on = ContextVar("fast_inference", default=False)
_users = Counter[nn.Module]()  # How many predictions are using each layer now.
_lock = Lock()


@contextmanager
def fast_inference(network: nn.Module) -> Iterator[None]:
    """In this thread, where no gradient is taken."""
    with _lock:
        layers = [layer for layer in network.modules() if layer in _users or _is_layer(layer)]
        _users.update(layers)
        for layer in layers:
            layer.forward = partial(_sped_forward, layer)
    token = _is_on.set(True)
    try:
        yield
    finally:
        _is_on.reset(token)
        with _lock:
            _users.subtract(layers)
            for layer in layers:
                if not _users[layer]:
                    del _users[layer], layer.forward


def convolve(layer: nn.Module, source: Tensor, *, relu: bool = False, plus: Tensor | None = None) -> Tensor:
    """`layer(source)`, then a ReLU, then the sum with `plus` of the same shape: under `fast_inference`, at once."""
    if is_fast_inference() and isinstance(layer, nn.Conv2d) and _is_plain(layer):
        padded, padding = source, _pair(layer.padding)
        if layer.padding_mode != "zeros":
            padded, padding = functional.pad(source, layer._reversed_padding_repeated_twice, layer.padding_mode), (0, 0)
        layout = Layout(layer.stride, padding, layer.dilation, groups=layer.groups)
        if (result := _convolution(padded, layer.weight, layer.bias, layout, relu, plus)) is not None:
            return result
    return packed.finished(layer(source), relu, plus)


def derived(weight: Tensor, derive: Callable[[Tensor], Tensor]) -> Tensor:
    """`derive(weight)`, which `fast_inference` keeps ready if it keeps `weight` so."""
    forms = forms_of(weight) if is_fast_inference() else None
    return derive(weight) if forms is None else forms.get(weight, "derived", lambda: kept_ready(derive(weight)))


def is_fast_inference() -> bool:
    """Whether this thread is under `fast_inference`, and takes neither a graph nor a derivative, even forwards."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        return False
    return _is_on.get() and not torch.is_grad_enabled() and forward_ad._current_level < 0


def _sped_forward(layer: nn.Module, *arguments: Any, **options: Any) -> Any:
    with _Convolutions() if is_fast_inference() else nullcontext():
        return type(layer).forward(layer, *arguments, **options)


def _is_layer(module: nn.Module) -> bool:
    """It holds weights, and is not a block of other modules, whose many small calls would be slowed."""
    has_own_forward = "forward" in vars(module) or isinstance(module, torch.jit.ScriptModule)
    if has_own_forward or (module._modules and "weight" not in module._parameters):
        return False
    tensors = chain(module._parameters.values(), module._buffers.values())
    return any(tensor is not None and tensor.ndim > 1 for tensor in tensors)


def _is_plain(layer: nn.Conv2d) -> bool:
    is_hooked = layer._forward_hooks or layer._forward_pre_hooks
    return type(layer).forward is nn.Conv2d.forward and not (is_hooked or isinstance(layer.padding, str))


class _Convolutions(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in _ROUTES and not types and is_fast_inference():
            result = _ROUTES[func](*args, **kwargs)
            if result is not None:
                return result
        return func(*args, **kwargs)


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
    return _convolution(input, weight, bias, Layout(_pair(stride), _pair(padding), _pair(dilation), groups=groups))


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
    return _convolution(input, weight, bias, layout)


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor | None:
    """Many rows are the pixels of a 1 x 1 convolution. With one output, that would leave a vector's lanes idle."""
    if forms_of(weight) is None or input.is_nested or input.layout != torch.strided:
        return None
    if len(weight) == 1 or input.shape[:-1].numel() < _MANY_ROWS or not input.is_contiguous():
        return None
    pixels = input.view(1, -1, 1, input.shape[-1]).permute(0, 3, 1, 2)
    result = _convolution(pixels, weight, bias, Layout())
    return None if result is None else result.permute(0, 2, 3, 1).view(*input.shape[:-1], -1)


_ROUTES: dict[object, Callable[..., Tensor | None]] = {
    torch.conv2d: _conv2d,
    torch.conv_transpose2d: _conv_transpose2d,
    functional.linear: _linear,
}


def _convolution(
    source: Tensor, weight: Tensor, bias: Tensor | None, layout: Layout, relu: bool = False, plus: Tensor | None = None
) -> Tensor | None:
    """None for a call that is better left to PyTorch."""
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else torch.float32
    if not (packed.is_native(dtype) and source.dtype in (torch.float32, dtype)):
        return None
    if (kept := forms_of(weight)) is None:
        result = routing.convolution(source, weight, bias, layout) if dtype == torch.float32 else None
        return None if result is None else packed.finished(result, relu, plus)
    weight = weight[:, :, None, None] if weight.ndim == 2 else weight
    if not (shape := shape_of(source, weight, bias, layout)):
        return None
    source = source.to(dtype)
    if dtype == torch.float32 and (winograd := routing.method_for(shape, layout, is_ready=True)):
        kind = winograd.kind_of_kernels(transposed=layout.transposed)
        kernels = kept.get(weight, kind, lambda: winograd.kernels(weight, transposed=layout.transposed))
        result = (winograd.transposed if layout.transposed else winograd.forward)(source, kernels, bias)
        return packed.finished(result, relu, plus)
    arrangement = packed.arrangement(weight.shape, dtype, layout, source.shape, torch.get_num_threads())
    kernel = kept.get(weight, arrangement, lambda: packed.pack(weight.to(dtype), layout, source.shape))
    return packed.convolve(source, kernel, None if bias is None else bias.to(dtype).contiguous(), layout, relu, plus)


def _pair(value: Any) -> tuple[int, ...]:
    return tuple(value) if isinstance(value, Sequence) else (value, value)
