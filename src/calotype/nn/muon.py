"""Muon (Jordan et al., 2024), which gets much further than Adam in a short run.

PyTorch's own takes no convolutions, and computes in bfloat16, which most CPUs do slowly.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

_QUINTIC = (3.4445, -4.7750, 2.0315)
# How five rounds are shared among fresh Gram matrices. More on one would amplify its rounding.
_WIDE_SCHEDULE, _SQUARE_SCHEDULE = (2, 3), (1, 1, 1, 1, 1)
_WIDE = 3  # Columns per row, past which the first schedule is the faster.
_ADAMS_SIZE = 0.2  # The root mean square of Adam's usual update, so that one rate suits both.


class Muon(Optimizer):
    """Matrices and kernels move along their orthogonalised momentum, and vectors much as in Adam."""

    def __init__(
        self, parameters: Iterable[Any], lr: float, betas: tuple[float, float], weight_decay: float = 0
    ) -> None:
        super().__init__(parameters, {"lr": lr, "betas": betas, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    parameter.mul_(1 - group["lr"] * group["weight_decay"])
                    direction = muon_direction(self.state[parameter], parameter.grad, group["betas"])
                    parameter.sub_(direction, alpha=group["lr"])


def muon_direction(state: dict[str, Tensor], gradient: Tensor, betas: tuple[float, float]) -> Tensor:
    """One parameter's step against its gradient, at a rate of 1. Its `state` starts empty."""
    first_decay, second_decay = betas
    if "momentum" not in state:
        state["momentum"] = torch.zeros_like(gradient)
    momentum = state["momentum"].lerp_(gradient, 1 - first_decay)
    if gradient.ndim > 1:
        ahead = gradient.lerp(momentum, first_decay).movedim(1, -1)  # As channels-last kernels lie in memory.
        return _orthogonalised(ahead.flatten(1)).reshape(ahead.shape).movedim(-1, 1)
    square = state.setdefault("square", gradient.square()).lerp_(gradient.square(), 1 - second_decay)
    return momentum / (square.sqrt() + 1e-8)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Newton and Schulz's iteration. Most of it can be done on the Gram matrix, which for a kernel is far smaller."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    x: Tensor = matrix / (matrix.norm() + 1e-9)
    for rounds in _WIDE_SCHEDULE if x.shape[1] > _WIDE * len(x) else _SQUARE_SCHEDULE:
        gram = x @ x.T
        factor = product = _quintic_factor(gram)
        for _ in range(rounds - 1):
            gram = factor @ gram @ factor
            factor = _quintic_factor(gram)
            product = factor @ product
        x = product @ x
    scaled: Tensor = _ADAMS_SIZE * matrix.shape[1] ** 0.5 * x
    return scaled


def _quintic_factor(gram: Tensor) -> Tensor:
    a, b, c = _QUINTIC
    factor = torch.addmm(gram, gram, gram, beta=b, alpha=c)
    factor.diagonal().add_(a)
    return factor
