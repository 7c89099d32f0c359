"""Adam as TensorFlow 1 computes it, which partition training depends on."""

import math
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from calotype.engine.config.settings import GroupSettings


class SharedCountAdam(Optimizer):
    """Adam with one count of steps for all its parameters, resting or not, and epsilon added before the
    correction of the second moment."""

    def __init__(self, parameters: list[nn.Parameter], settings: GroupSettings) -> None:
        super().__init__(parameters, {"lr": settings.lr})
        self.settings = settings

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        count = 1 + max((int(state["count"]) for state in self.state.values()), default=0)
        active = [parameter for parameter in group["params"] if parameter.grad is not None]
        for parameter in active:
            if not self.state[parameter]:
                self.state[parameter] = {key: torch.zeros_like(parameter) for key in ("mean", "square")}
            self.state[parameter]["count"] = count
        gradients = [parameter.grad for parameter in active]
        means = [self.state[parameter]["mean"] for parameter in active]
        squares = [self.state[parameter]["square"] for parameter in active]
        beta1, beta2 = self.settings.betas
        if self.settings.weight_decay:
            torch._foreach_add_(gradients, active, alpha=self.settings.weight_decay)
        torch._foreach_lerp_(means, gradients, 1 - beta1)
        torch._foreach_mul_(squares, beta2)
        torch._foreach_addcmul_(squares, gradients, gradients, 1 - beta2)
        roots = torch._foreach_sqrt(squares)
        torch._foreach_add_(roots, self.settings.eps)
        rate = group["lr"] * math.sqrt(1 - beta2**count) / (1 - beta1**count)
        torch._foreach_addcdiv_(active, means, roots, -rate)
