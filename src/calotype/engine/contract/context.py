"""What a recipe's `step` may ask of the engine."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from calotype.engine.runtime.device import Runtime

T = TypeVar("T")


@dataclass
class Context:
    """One micro-batch's view of a step."""

    step: int
    """Counted from 1 over the whole run."""
    training: bool
    """False while validation losses are taken: there are then no gradients and no updates."""
    random: np.random.Generator
    """For draws that hold for the whole batch. Every process and micro-batch gets the same ones."""
    _runtime: Runtime
    _rows: slice
    _batch_size: int
    _recomputed: nn.Module | None
    reported: dict[str, Tensor] = field(default_factory=dict)

    def randn(self, *shape: int) -> Tensor:
        """Return normal noise of `shape` for each sample, the same however the batch is split."""
        return self._own_rows(self.random.standard_normal((self._batch_size, *shape), np.float32))

    def rand(self, *shape: int) -> Tensor:
        """Return uniform noise in [0, 1) of `shape` for each sample, the same however the batch is split."""
        return self._own_rows(self.random.random((self._batch_size, *shape), np.float32))

    def report(self, **values: Tensor) -> None:
        """Log `values` by their names: means over the batch that are not losses."""
        self.reported |= {name: value.detach() for name, value in values.items()}

    def keep(self, network: Callable[..., T], *inputs: Any) -> T:
        """Call `network` on `inputs`, for a result that is still needed after a `yield`.

        Under gradient accumulation its activations are dropped and recomputed, so memory stays that of one
        micro-batch.
        """
        if self._recomputed is None:
            return network(*inputs)
        replay = _Replay(self._recomputed, self.random)
        result: T = checkpoint(network, *inputs, use_reentrant=False, context_fn=lambda: (nullcontext(), replay))
        return result

    def _own_rows(self, whole: np.ndarray) -> Tensor:
        return self._runtime.move(torch.from_numpy(whole[self._rows]))


def _clone(buffer: Tensor | None) -> Tensor | None:
    return None if buffer is None else buffer.clone()


class _Replay:
    """Lends a recomputation the buffers and noise that the first pass saw, so the real ones advance once."""

    def __init__(self, recipe: nn.Module, random: np.random.Generator) -> None:
        slots = [(module, name) for module in recipe.modules() for name in module._buffers]
        self.buffers = {(module, name): _clone(module._buffers[name]) for module, name in slots}
        self.source, self.noise = random.bit_generator, random.bit_generator.state

    def __enter__(self) -> None:
        self.real_buffers = {(module, name): module._buffers[name] for module, name in self.buffers}
        for (module, name), buffer in self.buffers.items():
            module._buffers[name] = _clone(buffer)
        self.real_noise, self.source.state = self.source.state, self.noise

    def __exit__(self, *_: object) -> None:
        for (module, name), buffer in self.real_buffers.items():
            module._buffers[name] = buffer
        self.source.state = self.real_noise
