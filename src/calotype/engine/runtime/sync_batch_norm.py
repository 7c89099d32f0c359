"""BatchNorm with statistics over all processes. PyTorch's SyncBatchNorm refuses the CPU."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from calotype.engine.runtime.distributed import Processes
from calotype.nn.precision import at_least_fp32


def share_statistics(network: nn.Module, processes: Processes) -> None:
    for module in network.modules():
        if isinstance(module, _BatchNorm) and type(module).forward is _BatchNorm.forward:
            module.forward = partial(_forward, module, processes)  # type: ignore[method-assign]


class _Sum(torch.autograd.Function):
    """A sum over processes, differentiable any number of times: it is its own adjoint."""

    @staticmethod
    def forward(context: Any, tensor: Tensor, processes: Processes) -> Tensor:
        context.processes = processes
        return processes.all_reduce_sum(tensor.clone(memory_format=torch.contiguous_format))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _Sum.apply(gradient, context.processes), None


def _forward(norm: _BatchNorm, processes: Processes, features: Tensor) -> Tensor:
    if not norm.training:
        return _BatchNorm.forward(norm, features)
    x = at_least_fp32(features)
    axes, per_channel = [0, *range(2, x.ndim)], (-1, *[1] * (x.ndim - 2))
    totals = _Sum.apply(torch.cat([x.sum(axes), x.new_full((1,), x.numel() // x.shape[1])]), processes)
    count = totals[-1].detach()
    mean = totals[:-1] / count.clamp(min=1)
    centred = x - mean.view(per_channel)
    variance = _Sum.apply(centred.square().sum(axes), processes) / count.clamp(min=1)
    _track(norm, mean, variance, count)
    output = centred * torch.rsqrt(variance + norm.eps).view(per_channel)
    if norm.affine:
        output = output * norm.weight.view(per_channel) + norm.bias.view(per_channel)
    return output.to(features.dtype)  # type: ignore[no-any-return]


@torch.no_grad()
def _track(norm: _BatchNorm, mean: Tensor, variance: Tensor, count: Tensor) -> None:
    if norm.running_mean is None or norm.running_var is None or norm.num_batches_tracked is None:
        return
    norm.num_batches_tracked += 1
    momentum = 1 / norm.num_batches_tracked if norm.momentum is None else norm.momentum
    weight = (count > 1).to(mean.dtype) * momentum
    norm.running_mean.lerp_(mean, weight)
    norm.running_var.lerp_(variance * count / (count - 1).clamp(min=1), weight)
