"""The processes of one job, and everything that they say to each other."""

import os
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import PrefixStore, Store
from torch.distributed.rendezvous import rendezvous

from calotype.errors import CalotypeError, UsageError

T = TypeVar("T")

# Gloo notices a dead peer at once, by its closed socket, and carries the long waits. NCCL may only time out.
_PATIENCE = {"gloo": timedelta(hours=2), "nccl": timedelta(minutes=10)}


class PeerLost(CalotypeError):
    """The failure lies with another process."""


@dataclass(frozen=True)
class Processes:
    """This process's place in its job. With one process, every exchange is the identity."""

    rank: int = 0
    world_size: int = 1
    host_group: Any = None
    """A Gloo group, so that agreeing on a flag never waits for a GPU."""

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def all_reduce_sum(self, tensor: Tensor) -> Tensor:
        """Add `tensor` up over all processes, in place."""
        if self.world_size > 1:
            with _peers():
                dist.all_reduce(tensor)
        return tensor

    def all_reduce_max(self, *numbers: int) -> list[int]:
        if self.world_size == 1:
            return list(numbers)
        values = torch.tensor(numbers)
        with _peers():
            dist.all_reduce(values, dist.ReduceOp.MAX, self.host_group)
        return values.tolist()

    def barrier(self) -> None:
        self.all_reduce_max(0)

    def all_gather(self, value: T) -> list[T]:
        values = [value] * self.world_size
        if self.world_size > 1:
            with _peers():
                dist.all_gather_object(values, value, self.host_group)
        return values

    @torch.no_grad()
    def broadcast(self, tensors: Sequence[Tensor]) -> None:
        if self.world_size == 1:
            return
        for dtype in dict.fromkeys(tensor.dtype for tensor in tensors):
            alike = [tensor for tensor in tensors if tensor.dtype == dtype]
            flat = torch.cat([tensor.flatten() for tensor in alike])
            with _peers():
                dist.broadcast(flat, 0)
            for tensor, part in zip(alike, flat.split([tensor.numel() for tensor in alike]), strict=True):
                tensor.copy_(part.view(tensor.shape))

    def run_on_main(self, work: Callable[[], T]) -> T:
        """Run `work` on the main process alone; all get its result, or all fail with it."""
        if self.world_size == 1:
            return work()
        outcome: list[Any] = [None]
        if self.is_main:
            try:
                outcome = [work()]
            except CalotypeError as error:
                outcome = [error]
        with _peers():
            dist.broadcast_object_list(outcome, 0, self.host_group)
        if isinstance(outcome[0], CalotypeError):
            raise outcome[0]
        result: T = outcome[0]
        return result


ALONE = Processes()


@dataclass(frozen=True)
class Placement:
    """What a launcher (torchrun, srun or our own) told this process."""

    rank: int
    world_size: int
    local_rank: int

    @staticmethod
    def from_environment() -> "Placement | None":
        for names in (
            ("RANK", "WORLD_SIZE", "LOCAL_RANK"),
            ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"),
        ):
            if all(name in os.environ for name in names):
                rank, world_size, local_rank = (int(os.environ[name]) for name in names)
                placement = Placement(rank, world_size, local_rank)
                # A lone SLURM task is free to start processes of its own.
                return placement if placement.world_size > 1 or names[0] == "RANK" else None
        return None


def is_restart() -> bool:
    """Whether a launcher, not the user, is running the command again."""
    counters = ("TORCHELASTIC_RESTART_COUNT", "SLURM_RESTART_COUNT", "CALOTYPE_RESTART_COUNT")
    return any(os.environ.get(name, "0") != "0" for name in counters)


@contextmanager
def joined(placement: Placement | None, device: torch.device) -> Iterator[Processes]:
    if placement is None or placement.world_size == 1:
        yield ALONE
        return
    if not {"MASTER_ADDR", "MASTER_PORT"} <= os.environ.keys():
        raise UsageError("Several tasks were started: export MASTER_ADDR and MASTER_PORT so that they can meet.")
    rank, world_size = placement.rank, placement.world_size
    with _peers():
        store, _, _ = next(rendezvous("env://", rank, world_size))
        store = PrefixStore(_fresh_prefix(store, rank, world_size), store)
        backend = "nccl" if device.type == "cuda" and dist.is_nccl_available() else "gloo"
        dist.init_process_group(backend, store=store, rank=rank, world_size=world_size, timeout=_PATIENCE[backend])
        host_group = dist.new_group(backend="gloo", timeout=_PATIENCE["gloo"]) if backend == "nccl" else None
    yield Processes(rank, world_size, host_group)
    # Not after a failure: NCCL would wait for the dead peer.
    dist.destroy_process_group()


def _fresh_prefix(store: Store, rank: int, world_size: int) -> str:
    """Agree on a new namespace: torchrun's store outlives a restart, and still holds dead ranks' addresses."""
    own = secrets.token_hex(8)
    if rank:
        store.set(f"asks/{rank}", own)
        prefix = store.get(f"answer/{own}").decode()
        store.set(f"{prefix}/heard/{rank}", "")
        return prefix
    deadline = time.monotonic() + _PATIENCE["gloo"].total_seconds()
    while not store.check([f"{own}/heard/{peer}" for peer in range(1, world_size)]):
        if time.monotonic() > deadline:
            raise RuntimeError("not all processes arrived")
        for peer in range(1, world_size):
            asker = store.get(f"asks/{peer}").decode()
            store.set(f"answer/{asker}", own)
        time.sleep(0.05)
    return own


@contextmanager
def _peers() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        raise PeerLost(
            f"Lost touch with another process of this job ({str(error).splitlines()[0][:200]}). "
            "The same command resumes from the last checkpoint."
        ) from error
