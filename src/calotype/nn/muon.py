"""Muon (Jordan et al., 2024), which gets much further than Adam in a short run.

PyTorch's own takes no convolutions, and computes in bfloat16, which most CPUs do slowly.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

_QUINTIC = (3.4445, -4.7750, 2.0315)
_ROUNDS = 5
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
                    parameter.sub_(group["lr"] * self._direction(parameter, parameter.grad, *group["betas"]))

    def _direction(self, parameter: Tensor, gradient: Tensor, first_decay: float, second_decay: float) -> Tensor:
        state = self.state[parameter]
        momentum = state.setdefault("momentum", torch.zeros_like(parameter)).lerp_(gradient, 1 - first_decay)
        if parameter.ndim > 1:
            return _orthogonalised(gradient.lerp(momentum, first_decay).flatten(1)).reshape(parameter.shape)
        square = state.setdefault("square", gradient.square()).lerp_(gradient.square(), 1 - second_decay)
        direction: Tensor = momentum / (square.sqrt() + 1e-8)
        return direction


def _orthogonalised(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    a, b, c = _QUINTIC
    x: Tensor = matrix / (matrix.norm() + 1e-9)
    for _ in range(_ROUNDS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    scaled: Tensor = _ADAMS_SIZE * matrix.shape[1] ** 0.5 * x
    return scaled
