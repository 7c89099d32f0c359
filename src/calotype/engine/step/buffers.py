"""A recipe's buffers (running statistics, power-iteration vectors), which a forward pass alone can change."""

import torch
from torch import Tensor, nn

from calotype.engine.contract.recipe import frozen_parts


class Buffers:
    def __init__(self, recipe: nn.Module) -> None:
        frozen = {module for part in frozen_parts(recipe).values() for module in part.modules()}
        # Slots, not tensors: a module may rebind a buffer instead of changing it in place.
        self._slots = [
            (module._buffers, name)
            for module in recipe.modules()
            for name, buffer in module._buffers.items()
            if module not in frozen and buffer is not None and name not in module._non_persistent_buffers_set
        ]

    def current(self) -> list[Tensor]:
        held = [buffers[name] for buffers, name in self._slots]
        return [buffer for buffer in held if buffer is not None]

    def snapshot(self) -> list[Tensor]:
        buffers = self.current()
        copies = [torch.empty_like(buffer) for buffer in buffers]
        _copy(copies, buffers)
        return copies

    def restore(self, snapshot: list[Tensor]) -> None:
        # Through `.data`, or autograd would refuse graphs that saved these buffers and are still to be used.
        _copy([buffer.data for buffer in self.current()], snapshot)

    def nan_if_nonfinite(self, zero: Tensor) -> Tensor:
        """Return zero if every buffer is finite, else NaN."""
        floats = [buffer.flatten() for buffer in self.current() if buffer.is_floating_point()]
        return (torch.cat(floats).detach() * 0).sum().to(zero) if floats else zero


@torch.no_grad()
def _copy(targets: list[Tensor], sources: list[Tensor]) -> None:
    # One type at a time, which is what lets a GPU do each list in one kernel.
    for dtype in {target.dtype for target in targets}:
        alike = [index for index, target in enumerate(targets) if target.dtype == dtype]
        torch._foreach_copy_([targets[index] for index in alike], [sources[index] for index in alike])
