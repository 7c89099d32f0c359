"""One group's gradient for one update, summed over micro-batches and processes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from calotype.engine.contract.recipe import Mean, Terms
from calotype.engine.runtime.distributed import Processes
from calotype.engine.step.optimizers import TrainedGroup
from calotype.nn.precision import at_least_fp32


@dataclass
class _MaskedSum:
    """A masked term whose divisor is known only after the last micro-batch."""

    total: Tensor | float = 0.0
    count: Tensor | float = 0.0
    gradients: dict[nn.Parameter, Tensor] = field(default_factory=dict)


class GradientSum:
    """Leaves the gradient of the whole batch's scaled loss in `.grad` of a group's active parameters."""

    def __init__(
        self, recipe: nn.Module, group: TrainedGroup, step: int, processes: Processes, *, accumulating: bool
    ) -> None:
        self.recipe, self.graphs, self.processes = recipe, group.graphs, processes
        self.parameters, self.factor = group.active(step), group.loss_factor
        self.accumulating = accumulating
        self.values: dict[str, Tensor] = {}
        """This process's part of each term."""
        self._masked: dict[str, _MaskedSum] = {}

    def add(self, terms: Terms, share: float, *, retain_graph: bool) -> None:
        """Take in a micro-batch that holds `share` of the batch's samples."""
        if self.parameters:
            self.graphs.review(terms)
        losses = []
        for name, term in terms.items():
            if isinstance(term, Mean):
                total = at_least_fp32(term.total)
                count = self.processes.all_reduce_sum(term.count.detach().to(total, copy=True))
                if self.accumulating:
                    self._add_masked(self._masked.setdefault(name, _MaskedSum()), total, count)
                    continue
                value = total / _divisor(count)
            elif term.numel() == 1:
                value = at_least_fp32(term).reshape(()) * share
            else:
                raise ValueError(f"The loss term {name!r} has shape {list(term.shape)}; take its mean.")
            losses.append(value)
            self.values[name] = value.detach() + self.values[name] if name in self.values else value.detach()
        losses = [loss for loss in losses if loss.requires_grad]
        if self.parameters and losses:
            loss = sum(losses[1:], losses[0]) * self.factor
            self._backward(loss, retain_graph=retain_graph)

    def _backward(self, loss: Tensor, *, retain_graph: bool) -> None:
        if self.graphs.reentrant:
            own = set(self.parameters)
            with _gradients_set_aside([each for each in self.recipe.parameters() if each not in own]):
                loss.backward(retain_graph=True)  # It also runs through graphs that other groups may yet need.
        else:
            loss.backward(inputs=self.parameters, retain_graph=retain_graph)

    def _add_masked(self, masked: _MaskedSum, total: Tensor, count: Tensor) -> None:
        masked.total, masked.count = masked.total + total.detach(), masked.count + count
        if not (self.parameters and total.requires_grad):
            return
        # Differentiate the mean, not the sum, which would overflow float16.
        mean = total / _divisor(count) * self.factor
        with _gradients_set_aside(self.parameters):
            self._backward(mean, retain_graph=True)
            gradients = [parameter.grad for parameter in self.parameters]
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            if gradient is not None:
                if parameter not in masked.gradients:
                    masked.gradients[parameter] = torch.zeros_like(parameter)
                masked.gradients[parameter].addcmul_(gradient, count)

    @torch.no_grad()
    def finish(self, zero: Tensor) -> Tensor:
        """Reduce over processes. Return the norm and, with several, how many used each parameter."""
        for name, masked in self._masked.items():
            divisor = _divisor(zero + masked.count)
            self.values[name] = masked.total / divisor
            for parameter, gradient in masked.gradients.items():
                gradient /= divisor
                parameter.grad = gradient if parameter.grad is None else parameter.grad.add_(gradient)
        uses = self._all_reduce(zero) if self.processes.world_size > 1 else zero.new_empty(0)
        gradients = [parameter.grad for parameter in self.parameters if parameter.grad is not None]
        norm = torch.stack(torch._foreach_norm(gradients)).norm() if gradients else zero
        return torch.cat([(norm / self.factor).reshape(1), uses])

    def drop_unused(self, uses: list[float]) -> None:
        """A zero gradient, unlike none, would let Adam move a parameter that no process touched."""
        for parameter, count in zip(self.parameters, uses, strict=False):
            if not count:
                parameter.grad = None

    def _all_reduce(self, zero: Tensor) -> Tensor:
        used = torch.tensor([parameter.grad is not None for parameter in self.parameters], dtype=zero.dtype)
        gradients = [torch.zeros_like(each) if each.grad is None else each.grad for each in self.parameters]
        pieces = [gradient.flatten() for gradient in gradients]
        pieces.append(used.to(zero.device, non_blocking=True))
        reduced = self.processes.all_reduce_sum(torch.cat(pieces))
        *sums, uses = reduced.split([len(piece) for piece in pieces])
        for parameter, gradient, total in zip(self.parameters, gradients, sums, strict=True):
            parameter.grad = gradient.copy_(total.view(gradient.shape))
        return uses  # type: ignore[no-any-return]


@contextmanager
def _gradients_set_aside(parameters: list[nn.Parameter]) -> Iterator[None]:
    """Start `parameters` without gradients, and in the end give them back those that they had."""
    gradients = [parameter.grad for parameter in parameters]
    for parameter in parameters:
        parameter.grad = None
    try:
        yield
    finally:
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.grad = gradient


def _divisor(count: Tensor) -> Tensor:
    """An empty mask gives a loss of zero."""
    return torch.where(count > 0, count, 1)
