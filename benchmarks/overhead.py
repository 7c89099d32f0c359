"""What the engine adds to a small training step, beside a bare loop that does the same sums."""

import copy
import statistics
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import calotype
from benchmarks.work import train_on
from calotype.engine.runtime.device import Runtime

_STEPS, _BATCH, _SIDE, _WIDTH = 30, 8, 48, 32


class _Noise(calotype.Samples):
    pair = np.random.default_rng(0).random((2, 3, _SIDE, _SIDE), np.float32)

    def __len__(self) -> int:
        return _STEPS * _BATCH

    def sample(self, index: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return self.pair[0], self.pair[1]


class _Network(calotype.Model[calotype.Settings]):
    def __init__(self, settings: calotype.Settings, facts: dict[str, Any]) -> None:
        super().__init__(settings, facts)
        self.layers = nn.Sequential(nn.Conv2d(3, _WIDTH, 3, padding=1))
        for _ in range(3):
            self.layers.extend([nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1), nn.ReLU()])
        self.layers.append(nn.Conv2d(_WIDTH, 3, 3, padding=1))


class _BareStep(NamedTuple):
    began: float
    ended: float


class _Probe(calotype.Recipe[calotype.Settings, _Network]):
    """Takes a bare step inside each of the engine's, so that both meet the same state of the machine."""

    model_type = _Network
    bare_steps: Iterator[None]
    marks: list[_BareStep]

    @classmethod
    def training_data(cls, root: Path, settings: calotype.Settings) -> calotype.Data:
        return calotype.Data(_Noise())

    def groups(self) -> dict[str, calotype.Group]:
        type(self).bare_steps = _bare_loop(copy.deepcopy(self.model.layers), self.model.runtime)
        return {"generator": calotype.Group(self.model, calotype.GroupSettings())}

    def step(self, batch: tuple[Tensor, Tensor], context: calotype.Context) -> dict[str, dict[str, Tensor]]:
        began = time.perf_counter()
        with torch.autocast(self.model.runtime.device.type, enabled=False):
            next(self.bare_steps)
        self.marks.append(_BareStep(began, time.perf_counter()))
        return {"generator": {"l1": functional.l1_loss(self.model.layers(batch[0]), batch[1])}}


def _batch_of(image: np.ndarray) -> Tensor:
    return torch.from_numpy(np.stack([image] * _BATCH))


def _bare_loop(network: nn.Module, runtime: Runtime) -> Iterator[None]:
    optimizer = torch.optim.Adam(network.parameters(), 1e-4, fused=True)
    while True:
        source, target = (_batch_of(image).to(runtime.device) for image in _Noise.pair)
        with runtime.autocast():
            loss = functional.l1_loss(network(source), target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()
        torch.clear_autocast_cache()
        yield


def step_seconds(runtime: Runtime) -> tuple[float, float]:
    """The median step of `calotype.train`, with its loading and logging, and of the bare loop."""
    marks = _Probe.marks = []
    settings = {"steps": 4 * _STEPS, "batch_size": _BATCH, "workers": 0, "validate_every": None, "preview_every": None}
    with tempfile.TemporaryDirectory() as scratch:
        train_on(runtime, _Probe, Path(scratch), Path(scratch, "run"), settings=settings)
    bare = [mark.ended - mark.began for mark in marks]
    engine = [following.began - mark.ended for mark, following in pairwise(marks)]
    return statistics.median(engine), statistics.median(bare)
