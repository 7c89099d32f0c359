"""Functions whose own CPU kernels can take ten times as long as the `exp`, `log` and `sigmoid` that stand in here.

Near zero these are less exact: they are off by the rounding of 1.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_NUMBERS_AT_ONCE = 2**17  # So that the passes stay in the processor's cache.


def elu_(features: Tensor) -> Tensor:
    if torch.compiler.is_compiling() or not (features.is_cpu and features.movedim(1, -1).is_contiguous()):
        return functional.elu(features, inplace=True)
    result: Tensor = _Elu.apply(features)
    return result


def log1p(values: Tensor) -> Tensor:
    return (values + 1).log()


def tanh(values: Tensor) -> Tensor:
    return (2 * values).sigmoid().mul(2).sub_(1)


class _Elu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor) -> Tensor:
        for part in features.movedim(1, -1).view(-1).split(_NUMBERS_AT_ONCE * torch.get_num_threads()):
            negative = part.clamp(max=0)
            negative = negative.mul_(1 / math.log(2)).exp2_() if part.dtype == torch.float32 else negative.exp_()
            torch.maximum(part, negative.sub_(1), out=part)
        context.mark_dirty(features)
        context.save_for_backward(features)
        return features

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        slope: Tensor = torch.ops.aten.elu_backward(gradient, 1, 1, 1, True, *context.saved_tensors)
        return slope
