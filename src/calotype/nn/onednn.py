"""A way round faults in oneDNN's bfloat16 weight gradients on AVX-512, native or emulated.

On an image narrower than the stride it reads scratch memory that it never wrote, so the gradient is NaN whenever
that memory happens to hold one. On a volume only a few rows high or deep it also writes past its buffers. Such
maps are small, so float32 costs little there.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


def sound_convolution_backward(
    stock: Callable[..., Any], gradient: Tensor, source: Tensor, weight: Tensor, *rest: Any
) -> Any:
    """Call `stock`, which is `aten.convolution_backward`, in float32 where bfloat16 would go wrong."""
    _, stride, _, dilation, transposed, _, _, wanted = rest
    images = gradient if transposed else source
    of_parameters = wanted[1] or wanted[2]
    if weight.dtype == torch.bfloat16 and of_parameters and _is_too_small(images, weight, stride, dilation):
        results = stock(gradient.float(), source.float(), weight.float(), *rest)
        return tuple(None if result is None else result.bfloat16() for result in results)
    return stock(gradient, source, weight, *rest)


def _is_too_small(images: Tensor, weight: Tensor, stride: Sequence[int], dilation: Sequence[int]) -> bool:
    if images.shape[-1] < stride[-1]:
        return True
    if images.ndim < 5:
        return False
    depth_and_height = zip(images.shape[2:4], weight.shape[2:4], strict=True)
    return any(length < taps * max(dilation) + max(stride) for length, taps in depth_and_height)
