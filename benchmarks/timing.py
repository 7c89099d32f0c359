"""Clocks, and the yardsticks that make costs comparable between machines."""

import resource
import sys
import time
from collections.abc import Callable

import torch
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from calotype.engine.runtime.allocator import keep_freed_memory
from calotype.engine.runtime.device import Runtime

_PATIENCE = 4.0


def seconds(run: Callable[[], object], runtime: Runtime, *, repeats: int = 3) -> float:
    """The best of up to `repeats` timings of work that is warm already. Long work is timed fewer times.

    One CPU thread is timed in CPU seconds, which other programs disturb less; all else by the wall clock.
    """
    alone = runtime.device.type == "cpu" and torch.get_num_threads() == 1
    clock = time.process_time if alone else time.perf_counter
    timings: list[float] = []
    while len(timings) < repeats and sum(timings) < _PATIENCE:
        calls = max(round(0.3 / timings[-1]), 1) if timings else 1
        runtime.synchronize()
        start = clock()
        for _ in range(calls):
            run()
        runtime.synchronize()
        timings.append((clock() - start) / calls)
    return min(timings)


def yard() -> float:
    """The CPU seconds that one thread needs for 100 GFLOP of float32 convolution."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    image, kernel = torch.randn(4, 128, 64, 64), torch.randn(128, 128, 3, 3)
    cost = seconds(lambda: functional.conv2d(image, kernel, padding=1), Runtime(), repeats=6)
    torch.set_num_threads(threads)
    return cost * 100e9 / (2 * image.numel() * kernel[0].numel())


def limit(runtime: Runtime) -> float:
    """The FLOP/s of a large channels-last 5 x 5 convolution in the runtime's precision."""
    keep_freed_memory()  # Or page faults would lower the limit, and flatter us.
    batch, width = (2, 64) if runtime.device.type == "cpu" else (32, 256)

    def noise(*shape: int) -> torch.Tensor:
        return torch.randn(shape).to(runtime.device, runtime.compute_dtype, memory_format=torch.channels_last)

    image, kernel = noise(batch, width, 128, 128), noise(width, width, 5, 5)
    cost = seconds(lambda: functional.conv2d(image, kernel, padding=2), runtime, repeats=10)
    return 2 * image.numel() * kernel[0].numel() / cost


def operations(run: Callable[[], object]) -> int:
    """The floating-point operations of one call's convolutions and matrix products, if done directly."""
    with FlopCounterMode(display=False) as counter:
        run()
    return counter.get_total_flops()


def peak_megabytes(runtime: Runtime) -> float:
    """On a GPU, what tensors took; on the CPU, the whole process."""
    if runtime.device.type == "cuda":
        return torch.cuda.max_memory_allocated() / 2**20
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
