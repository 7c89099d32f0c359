"""How much memory a device has to spare, and how much some work takes."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

GIB = 2**30


def room_on(device: torch.device) -> int | None:
    """The bytes that this process may use in all. The CPU has no such limit: its system swaps or kills."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
    return torch.mps.recommended_max_memory() if device.type == "mps" else None


@dataclass
class Usage:
    """In bytes, over what was in use before."""

    peak: int = 0
    left: int = 0


@contextmanager
def measured(device: torch.device) -> Iterator[Usage]:
    """The result is filled in when the block ends. Only CUDA's own count includes what kernels borrow."""
    if device.type != "cuda":
        with TensorCounter() as counter:
            yield counter.usage
        return
    usage, before = Usage(), torch.cuda.memory_allocated(device)
    torch.cuda.reset_peak_memory_stats(device)
    yield usage
    usage.peak = torch.cuda.max_memory_allocated(device) - before
    usage.left = torch.cuda.memory_allocated(device) - before


class TensorCounter(TorchDispatchMode):
    """Follows the size of every tensor that is made, real or fake, until it is freed."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.usage = Usage()

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        known = {id(storage) for storage in _storages((args, kwargs))}
        for storage in _storages(result):
            if id(storage) not in known:
                known.add(id(storage))
                self._count(storage.nbytes())
                weakref.finalize(storage, self._count, -storage.nbytes())
        return result

    def _count(self, change: int) -> None:
        self.usage.left += change
        self.usage.peak = max(self.usage.peak, self.usage.left)


def _storages(values: Any) -> list[torch.UntypedStorage]:
    tensors = [each for each in tree_leaves(values) if isinstance(each, Tensor)]
    return [tensor.untyped_storage() for tensor in tensors if tensor.layout == torch.strided]
