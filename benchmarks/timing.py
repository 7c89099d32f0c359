"""Clocks, and the yardstick that makes costs comparable between machines."""

import resource
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from torch.nn import functional

from calotype.engine.runtime.device import Runtime

_TURN, _REST = 0.2, 0.03
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 15
_PATIENCE, _LONGEST = 8.0, 30.0


def race(runs: Mapping[str, Callable[[], object]], runtime: Runtime) -> dict[str, float]:
    """Let the runs take turns, so that a machine whose speed varies is fair to all. Return each one's median."""
    turns = {name: [_turn(run, runtime)] for name, run in runs.items()}  # To warm up.
    began = time.perf_counter()
    for rounds in range(1, _MOST_ROUNDS + 1):
        for name, run in runs.items():
            turns[name].append(_turn(run, runtime))
        if time.perf_counter() - began > (_LONGEST if rounds < _FEWEST_ROUNDS else _PATIENCE):
            break
    return {name: statistics.median(seconds[1:]) for name, seconds in turns.items()}


def _turn(run: Callable[[], object], runtime: Runtime) -> float:
    """The best call by the wall clock."""
    time.sleep(_REST)  # The last runner's threads spin for a while.
    timings: list[float] = []
    while sum(timings) < _TURN:
        runtime.synchronize()
        start = time.perf_counter()
        run()
        runtime.synchronize()
        timings.append(time.perf_counter() - start)
    return min(timings)


def yardstick() -> tuple[Callable[[], object], float]:
    """A float32 convolution, and its share of a yard, which is one thread's time for 100 GFLOP of it."""
    image, kernel = torch.randn(4, 128, 64, 64), torch.randn(128, 128, 3, 3)
    return lambda: functional.conv2d(image, kernel, padding=1), 2 * image.numel() * kernel[0].numel() / 100e9


def peak_megabytes(runtime: Runtime) -> float:
    """On a GPU, what tensors took; on the CPU, the whole process."""
    if runtime.device.type == "cuda":
        return torch.cuda.max_memory_allocated() / 2**20
    if sys.platform == "linux":  # Where `ru_maxrss` starts at the parent's.
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
