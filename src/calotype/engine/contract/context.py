"""What a recipe's `step` may ask of the engine."""

from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from calotype.engine.runtime.device import Runtime
from calotype.nn.precision import at_least_fp32

T = TypeVar("T")


@dataclass
class Exchange:
    """Where the micro-batches of a step leave their parts of a sum, and find the whole batch's."""

    partial: Tensor | None = None
    """The sum of the parts left so far."""
    parts: int = 0
    total: Tensor | None = None
    """The step's latest finished sum."""

    def add(self, part: Tensor) -> None:
        if self.partial is None:
            self.partial = part.clone(memory_format=torch.contiguous_format)
        elif part.shape == self.partial.shape:
            self.partial += part
        else:
            raise ValueError(
                f"`context.sum` was given the shapes {list(self.partial.shape)} and {list(part.shape)}. "
                "Sum over your own samples first, or use `context.gather`."
            )
        self.parts += 1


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
    rows: slice
    """Where this micro-batch's samples lie in the whole batch, and so in what `gather` returns."""
    _batch_size: int
    _recomputed: nn.Module | None
    _exchange: Exchange = field(default_factory=Exchange)
    _averaging: Callable[[], AbstractContextManager[None]] = nullcontext  # Validation has them in place already.
    reported: dict[str, Tensor] = field(default_factory=dict)

    def randn(self, *shape: int) -> Tensor:
        """Return normal noise of `shape` for each sample, the same however the batch is split."""
        return self._own_rows(self.random.standard_normal((self._batch_size, *shape), np.float32))

    def rand(self, *shape: int) -> Tensor:
        """Return uniform noise in [0, 1) of `shape` for each sample, the same however the batch is split."""
        return self._own_rows(self.random.random((self._batch_size, *shape), np.float32))

    def report(self, **values: Tensor | float) -> None:
        """Log `values` by their names: numbers, or means over the batch that are not losses."""
        for name, value in values.items():
            if isinstance(value, Tensor):
                self.reported[name] = value.detach().clone()
            else:
                self.reported[name] = self._runtime.move(torch.tensor(float(value), dtype=self._runtime.dtype))

    def sum(self, value: Tensor | float) -> Generator[Any, None, Tensor]:
        """Add `value` up over all micro-batches and processes: `seen = yield from context.sum(len(images))`.

        The result has no gradient. Like a `yield`, this waits for the other micro-batches.
        """
        part = torch.as_tensor(value, device=self._runtime.device).detach()
        part = at_least_fp32(part) if part.is_floating_point() else part.long()
        if not self.training:  # A validation batch is never split.
            return part.clone()
        self._exchange.add(part)
        yield {}
        assert self._exchange.total is not None
        return self._exchange.total.clone()

    def gather(self, values: Tensor) -> Generator[Any, None, Tensor]:
        """Return the whole batch's `values`, which have a row for each sample: `yield from context.gather(fake)`.

        The result has no gradient. Like a `yield`, this waits for the other micro-batches.
        """
        count = self.rows.stop - self.rows.start
        if values.shape[:1] != (count,):
            raise ValueError(f"`context.gather` needs a row for each of {count} samples, not {list(values.shape)}.")
        whole = values.new_zeros(self._batch_size, *values.shape[1:])
        whole[self.rows] = values.detach()
        whole = yield from self.sum(whole)
        return whole if values.is_floating_point() else whole.to(values.dtype)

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

    def averaged(self, network: Callable[..., T], *inputs: Any) -> T:
        """Call `network` on `inputs` as it would be saved: with each group's moving average (`ema`) for its weights.

        It runs in evaluation mode and without gradients, as a mean teacher does.
        """
        with self._averaging():
            return network(*inputs)

    def _own_rows(self, whole: np.ndarray) -> Tensor:
        return self._runtime.move(torch.from_numpy(whole[self.rows]))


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
