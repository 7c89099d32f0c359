"""A parameter group in training: its optimiser, clipping, moving average and float16 scale."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn, optim

from calotype.engine.config.settings import GroupSettings
from calotype.engine.contract.recipe import Group, Parts
from calotype.engine.runtime.device import Runtime
from calotype.engine.step.loss_graphs import LossGraphs
from calotype.nn.muon import Muon
from calotype.nn.weights import plain_name

# Checkpoints from before updates were counted had no warm-up of the average, and must resume without one.
_UNCOUNTED_UPDATES = 10**12


@dataclass
class LossScale:
    """Keeps float16 gradients in range: halved on an overflow, doubled after a long run without one."""

    value: float = 1024.0
    good_steps: int = 0

    def after_success(self) -> None:
        self.good_steps += 1
        if self.good_steps == 2000:
            self.value, self.good_steps = self.value * 2, 0

    def back_off(self) -> bool:
        """Return False once scaling can no longer be the cause."""
        if self.value <= 2**-10:
            return False
        self.value, self.good_steps = self.value / 2, 0
        return True


def parameters_of(parts: Parts) -> list[nn.Parameter]:
    listed = [parts] if isinstance(parts, nn.Module | nn.Parameter) else parts
    parameters: list[nn.Parameter] = []
    for part in listed:
        parameters += part.parameters() if isinstance(part, nn.Module) else [part]
    return [each for each in dict.fromkeys(parameters) if each.requires_grad]


class TrainedGroup:
    def __init__(self, group: Group, names: dict[nn.Parameter, str], runtime: Runtime) -> None:
        self.settings = group.settings
        self.parameters = parameters_of(group.parts)
        self.names: dict[Tensor, str] = {parameter: names[parameter] for parameter in self.parameters}
        self._active = group.active
        if group.optimizer:
            self.optimizer = group.optimizer(self.parameters, self.settings)
        else:
            self.optimizer = _optimizer(self.parameters, self.settings, runtime.optimized)
        self._rate_factors = [options["lr"] / self.settings.lr for options in self.optimizer.param_groups]
        averaged = self.parameters if self.settings.ema is not None else []
        self.averages = [parameter.detach().clone() for parameter in averaged]
        self.scale = LossScale() if runtime.precision == "fp16" else None
        self.updates = 0
        self.graphs = LossGraphs(self.parameters)

    @property
    def loss_factor(self) -> float:
        return self.scale.value if self.scale else 1.0

    def active(self, step: int) -> list[nn.Parameter]:
        parts = self._active(step) if self._active else None
        if parts is None:
            return parameters_of(self.parameters)
        chosen = parameters_of(parts)
        if not all(parameter in self.names for parameter in chosen):
            raise ValueError("A group's `active` names a parameter that is not in the group.")
        return chosen

    @torch.no_grad()
    def apply(self, gradient_norm: float, rate: float) -> None:
        """Update from the parameters' `.grad`, which are still scaled; `gradient_norm` is not."""
        gradients = [parameter.grad for parameter in self.parameters if parameter.grad is not None]
        factor = 1 / self.loss_factor
        if self.settings.clip_norm is not None:
            factor *= min(self.settings.clip_norm / (gradient_norm + 1e-6), 1)
        if gradients and factor != 1:
            torch._foreach_mul_(gradients, factor)
        if gradients and self.settings.clip_value is not None:
            torch._foreach_clamp_min_(gradients, -self.settings.clip_value)
            torch._foreach_clamp_max_(gradients, self.settings.clip_value)
        for options, factor in zip(self.optimizer.param_groups, self._rate_factors, strict=True):
            options["lr"] = rate * factor
        self.optimizer.step()
        # Fused optimisers do not, so autograd would let a later loss use a graph of the old weights.
        torch.autograd.graph.increment_version([each for each in self.parameters if each.grad is not None])
        if self.settings.ema is not None:
            self._update_averages(self.settings.ema)
        if self.scale:
            self.scale.after_success()
        self.updates += bool(gradients)

    def _update_averages(self, decay: float) -> None:
        if self.settings.ema_warmup:
            decay = min(decay, (1 + self.updates) / (10 + self.updates))
        torch._foreach_lerp_(self.averages, list[Tensor](self.parameters), 1 - decay)

    def clear_gradients(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    def swap_averages(self) -> None:
        for index, average in enumerate(self.averages):
            parameter = self.parameters[index]
            self.averages[index], parameter.data = parameter.data, average

    def state(self) -> dict[str, Any]:
        """A tree of tensors and numbers. Parameters go by name, so that their order may change."""
        return {
            "optimizer": {self.names.get(key, key): entry for key, entry in self.optimizer.state.items()},
            "averages": dict(zip(self.names.values(), self.averages, strict=False)),
            "scale": vars(self.scale) if self.scale else None,
            "updates": self.updates,
        }

    def load_state(self, state: dict[str, Any]) -> None:
        order = [self.names[each] for options in self.optimizer.param_groups for each in options["params"]]
        indices = {name: index for index, name in enumerate(order)}
        entries = {indices.get(plain_name(name), name): entry for name, entry in state["optimizer"].items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": entries})
        for parameter in self.parameters:
            moments = self.optimizer.state.get(parameter, {})
            for key, moment in moments.items():
                # Fused optimisers walk raw memory, so a moment must be laid out as its parameter is.
                if isinstance(moment, Tensor) and moment.ndim and moment.shape == parameter.shape:
                    moments[key] = torch.empty_like(parameter).copy_(moment)
        averages = {plain_name(name): average for name, average in state["averages"].items()}
        for parameter, average in zip(self.parameters, self.averages, strict=False):
            average.copy_(averages.get(self.names[parameter], parameter.detach()))
        self.updates = state.get("updates", _UNCOUNTED_UPDATES)
        if self.scale and state["scale"]:
            self.scale = LossScale(**state["scale"])


def _optimizer(parameters: list[nn.Parameter], settings: GroupSettings, optimized: bool) -> optim.Optimizer:
    common: dict[str, Any] = {"lr": settings.lr, "weight_decay": settings.weight_decay}
    match settings.optimizer:
        case "sgd":  # Fused SGD fails once only some parameters have momentum, as with a rotating subset.
            return optim.SGD(parameters, momentum=settings.momentum, foreach=optimized, **common)
        case "muon":
            return Muon(parameters, betas=settings.betas, **common)
        case "rmsprop":
            common |= {"alpha": settings.betas[1], "eps": settings.eps, "momentum": settings.momentum}
            return optim.RMSprop(parameters, foreach=optimized, **common)
    adam = optim.AdamW if settings.optimizer == "adamw" else optim.Adam
    return adam(parameters, betas=settings.betas, eps=settings.eps, fused=optimized or None, **common)
