"""Measuring one piece of work. Each gets a process of its own, so that its peak memory is its own."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import torch

from benchmarks.timing import operations, peak_megabytes, seconds, yard
from benchmarks.work import Job, Work
from calotype.engine.contract.model import Model
from calotype.engine.runtime.device import Runtime
from calotype.engine.runtime.host import tune_process
from calotype.engine.storage.onnx_export import open_session, trace


@dataclass
class Row:
    """Seconds per piece of work, by thread count."""

    name: str
    original: float
    target: float
    yard: float
    operations: float = 0
    megabytes: float = 0
    ours: dict[int, float] = field(default_factory=dict)
    plain: dict[int, float] = field(default_factory=dict)
    onnx: dict[int, float] = field(default_factory=dict)


def work_of(recipe: str) -> list[Work]:
    return import_module(f"benchmarks.{recipe}").WORK  # type: ignore[no-any-return]


def measure(recipe: str, index: int, runtime: Runtime, thread_counts: list[int]) -> Row:
    tune_process()  # As calotype's own command does.
    work = work_of(recipe)[index]
    row = Row(f"{recipe}: {work.name}", work.original, work.target, yard())
    torch.backends.cudnn.benchmark = True
    job = work.build(runtime)
    row.ours = _costs(job, runtime, thread_counts)
    row.megabytes = peak_megabytes(runtime)
    row.operations = operations(job.run) / job.count
    return row


def add_peers(row: Row, recipe: str, index: int, runtime: Runtime, thread_counts: list[int]) -> Row:
    """In another process than `measure`, whose allocator would speed these up too."""
    work = work_of(recipe)[index]
    plain = Runtime(runtime.device, "fp32", optimized=False)
    row.plain = _costs(work.build(plain), runtime, thread_counts)
    if work.build_onnx and runtime.device.type == "cpu":
        traced: list[bytes] = []

        def session(model: Model[Any]) -> Any:
            if not traced:  # Unchecked, because untrained networks amplify rounding past any tolerance.
                traced.append(trace(model.graph(), {}))
            return open_session(traced[0])

        for threads in thread_counts:
            torch.set_num_threads(threads)
            row.onnx |= _costs(work.build_onnx(session), runtime, [threads])
    return row


def _costs(job: Job, runtime: Runtime, thread_counts: list[int]) -> dict[int, float]:
    job.run()
    costs = {}
    for threads in thread_counts:
        torch.set_num_threads(threads)
        costs[threads] = seconds(job.run, runtime) / job.count
    return costs
