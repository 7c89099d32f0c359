"""A recipe's buffers (running statistics, power-iteration vectors), which a forward pass alone can change.

The weights of a frozen copy count among them, since `step` itself may move a mean teacher.
"""

from collections.abc import Container, Mapping

import torch
from torch import Tensor, nn

from calotype.engine.step.frozen import frozen_copies, frozen_parts


class Buffers:
    def __init__(self, recipe: nn.Module) -> None:
        frozen, copies = _modules_in(frozen_parts(recipe)), _modules_in(frozen_copies(recipe))
        # Slots, not tensors: a module may rebind a buffer instead of changing it in place.
        self._slots: dict[str, tuple[Mapping[str, Tensor | None], str]] = {}
        for prefix, module in recipe.named_modules():
            if module in copies:
                self._add_slots(prefix, module._parameters)
            if module in copies or module not in frozen:
                self._add_slots(prefix, module._buffers, module._non_persistent_buffers_set)

    def _add_slots(self, prefix: str, holder: Mapping[str, Tensor | None], left_out: Container[str] = ()) -> None:
        for name, tensor in holder.items():
            if tensor is not None and name not in left_out:
                self._slots[f"{prefix}.{name}".lstrip(".")] = holder, name

    def named(self) -> dict[str, Tensor]:
        held = {path: holder[name] for path, (holder, name) in self._slots.items()}
        return {path: buffer for path, buffer in held.items() if buffer is not None}

    def current(self) -> list[Tensor]:
        return list(self.named().values())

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


def _modules_in(parts: dict[str, nn.Module]) -> set[nn.Module]:
    return {module for part in parts.values() for module in part.modules()}


@torch.no_grad()
def _copy(targets: list[Tensor], sources: list[Tensor]) -> None:
    # One type at a time, which is what lets a GPU do each list in one kernel.
    for dtype in {target.dtype for target in targets}:
        alike = [index for index, target in enumerate(targets) if target.dtype == dtype]
        torch._foreach_copy_([targets[index] for index in alike], [sources[index] for index in alike])
