"""Measuring one piece of work beside its rivals. Each gets a process of its own, so that its peak memory is its own."""

import logging
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import torch

from benchmarks.peers import PEERS
from benchmarks.timing import peak_megabytes, race, yardstick
from benchmarks.work import Job, Work
from calotype.engine.runtime.console import tune_command
from calotype.engine.runtime.device import Runtime
from calotype.engine.storage.onnx_export import trace
from calotype.nn.winograd import routing

RIVALS = {"plain": "Plain PyTorch", "direct": "Without Winograd", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}


@dataclass
class Row:
    name: str
    original: float | None
    megabytes: float
    seconds: dict[int, dict[str, float]] = field(default_factory=dict)
    """By thread count: those of one piece for "ours" and each rival, and those of a "yard"."""


def work_of(recipe: str) -> list[Work]:
    return import_module(f"benchmarks.{recipe}").WORK  # type: ignore[no-any-return]


def export(recipe: str, index: int, graphs: Path) -> None:
    """Unchecked, because untrained networks amplify rounding past any tolerance."""
    work = _begin(recipe, index)
    file = _graph_file(recipe, work, graphs)
    if work.is_exported and not file.exists():
        graph = work.build(Runtime()).graph
        assert graph is not None
        file.write_bytes(trace(graph(), {}))


def measure(
    recipe: str, index: int, runtime: Runtime, thread_counts: list[int], rivals: Collection[str], graphs: Path
) -> Row:
    work = _begin(recipe, index)
    job = work.build(runtime)
    job.run()
    row = Row(f"{recipe}: {work.name}", work.original, peak_megabytes(runtime))
    plain = work.plain(Runtime(runtime.device, "fp32", optimized=False)) if work.plain and "plain" in rivals else None
    for threads in thread_counts:
        torch.set_num_threads(threads)
        jobs = {"ours": job} | ({"plain": plain} if plain else {})
        if "direct" in rivals and _uses_winograd(job.run):
            jobs["direct"] = Job(patch.object(routing, "faster_convolution", _never)(job.run), job.count)
        for name, peer in PEERS.items():
            if name in rivals and job.graph:
                inputs = {key: tensor.numpy() for key, tensor in job.graph().inputs.items()}
                jobs[name] = Job(peer(_graph_file(recipe, work, graphs), inputs, runtime), job.count)
        if work.original and threads == 1:
            jobs["yard"] = Job(*yardstick())
        timings = race({name: each.run for name, each in jobs.items()}, runtime)
        row.seconds[threads] = {name: seconds / jobs[name].count for name, seconds in timings.items()}
    return row


def _begin(recipe: str, index: int) -> Work:
    tune_command()
    logging.getLogger("calotype").setLevel(logging.ERROR)
    return work_of(recipe)[index]


def _graph_file(recipe: str, work: Work, graphs: Path) -> Path:
    return graphs / (re.sub(r"\W+", "-", f"{recipe} {work.name}") + ".onnx")


def _never(*_: object, **__: object) -> None:
    return None


def _uses_winograd(run: Callable[[], object]) -> bool:
    choose, choices = routing.faster_convolution, []

    def watched(*arguments: object, **options: bool) -> object:
        choices.append(choose(*arguments, **options))
        return choices[-1]

    with patch.object(routing, "faster_convolution", watched):
        run()
    return any(choices)
