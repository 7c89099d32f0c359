"""Short trials of a recipe on made-up samples, for `calotype doctor`. Each says what it saw, or raises."""

import math
import shutil
import statistics
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from calotype.engine.config.resolve import resolve
from calotype.engine.config.settings import Overrides, Settings
from calotype.engine.contract.registry import RecipeType
from calotype.engine.runtime.device import Runtime
from calotype.engine.runtime.memory import measured
from calotype.engine.runtime.seeding import Stream, generator, seed_globals
from calotype.engine.step.batches import collate
from calotype.engine.step.update import StepReport, Updater
from calotype.engine.storage.model_file import MODEL_FILE
from calotype.engine.training.api import train
from calotype.errors import CalotypeError

_BATCH, _TIMED_STEPS = 2, 3
_SAME, _SAME_IN_HALF = 0.005, 0.15
"""How far a first loss or gradient norm may be from the CPU's in float32, as a share of the largest."""
_SAME_WEIGHTS = 0.3
"""Adam takes a whole step where a gradient is only rounding, so runs that add in another order drift this far."""
_RUN: Overrides = {"steps": 4, "save_every": 2, "validate_every": None, "preview_every": None, "workers": 0}


@dataclass(frozen=True)
class Trials:
    recipe: RecipeType
    preset: str
    runtime: Runtime

    def speed(self) -> str:
        with measured(self.runtime.device) as usage:
            updater, batch = self._build(self.runtime)
            self._update(updater, batch, 1)
            self._update(updater, batch, 2)  # Now with the optimisers' state.
        peak, seconds = usage.peak, []
        for step in range(3, 3 + _TIMED_STEPS):
            began = time.perf_counter()
            self._update(updater, batch, step)
            self.runtime.synchronize()
            seconds.append(time.perf_counter() - began)
        where = f"{_BATCH} samples of {updater.settings.size} px, one at a time, in {self.runtime.precision}"
        return f"{1000 * statistics.median(seconds):,.0f} ms a step and {peak / 2**20:,.1f} MiB, for {where}"

    def agreement(self, precision: str, *, compiled: bool = False) -> str:
        """Only the first step is compared: from there on, training magnifies rounding."""
        expected = self._update(*self._build(Runtime(optimized=False)), 1)
        runtime = replace(self.runtime, precision=precision)
        found = self._update(*self._build(runtime, {"compile": True} if compiled else {}), 1)
        norms = found.gradient_norms
        if precision == "fp16":  # Its first loss scale may overflow, as it is meant to.
            norms = {name: norm for name, norm in norms.items() if math.isfinite(norm)}
        gap = max(_gap(found.losses, expected.losses), _gap(norms, expected.gradient_norms))
        return _judged(
            "from plain PyTorch's losses and gradients on the CPU", gap, _SAME if precision == "fp32" else _SAME_IN_HALF
        )

    def resume(self) -> str:
        with tempfile.TemporaryDirectory() as scratch:
            whole = self._train(Path(scratch, "whole"))
            resumed = self._train(shutil.copytree(whole, Path(scratch, "resumed")), from_step=2)
            allowed = 0 if self.runtime.device.type == "cpu" else _SAME_WEIGHTS
            return _judged("from an unbroken run's weights", _distance(whole, resumed), allowed)

    def processes(self) -> str:
        """On two GPUs if there are two, and otherwise on the CPU."""
        device = "cuda" if self.runtime.device.type == "cuda" and torch.cuda.device_count() > 1 else "cpu"
        with tempfile.TemporaryDirectory() as scratch:
            one, two = (self._train(Path(scratch, str(count)), device=device, processes=count) for count in (1, 2))
            return _judged(f"from one process's weights, on {device}", _distance(one, two), _SAME_WEIGHTS)

    def _settings(self, overrides: Overrides) -> Settings:
        return resolve(self.recipe.settings_type, self.recipe.presets[self.preset], self.recipe.offline, overrides)

    def _build(self, runtime: Runtime, overrides: Overrides | None = None) -> tuple[Updater, list[Any]]:
        settings = self._settings({"batch_size": _BATCH, "accumulate": _BATCH, **(overrides or {})})
        data = self.recipe.made_up_data(settings)
        seed_globals(generator(settings.seed, Stream.WEIGHTS))
        updater = Updater(self.recipe(self.recipe.model_type(settings, data.facts)), runtime)
        return updater, [collate([data.train.example(index)]) for index in range(_BATCH)]

    def _update(self, updater: Updater, batch: list[Any], step: int) -> StepReport:
        with updater.runtime.gpu_kernels(deterministic=False):
            report = updater.update(batch, step)
        if report.skipped:
            raise CalotypeError(f"The update of {report.skipped[0]} is not finite at step {step}.")
        return report

    def _train(self, out: Path, **options: Any) -> Path:
        settings = self.recipe.offline | _RUN | {"deterministic": True}
        data = self.recipe.made_up_data(self._settings(settings))
        options.setdefault("device", str(self.runtime.device))
        options.setdefault("processes", 1)
        return train(self.recipe, data, out, preset=self.preset, settings=settings, precision="fp32", **options)


def _gap(found: dict[str, float], expected: dict[str, float]) -> float:
    return max((abs(value - expected[name]) for name, value in found.items()), default=0) / max(
        map(abs, expected.values())
    )


def _distance(first: Path, second: Path) -> float:
    """Between two runs' models, as a share of how far the first one moved in its last two steps."""
    models = [load_file(folder / MODEL_FILE) for folder in (first / "checkpoints/step-2", first, second)]
    names = [name for name, tensor in models[0].items() if tensor.is_floating_point()]
    before, one, other = (torch.cat([model[name].double().flatten() for name in names]) for model in models)
    return float((one - other).norm() / (one - before).norm())


def _judged(what: str, gap: float, allowed: float) -> str:
    if not gap <= allowed:
        raise CalotypeError(f"{gap:.2g} {what}, which is over {allowed:g}")
    return f"{gap:.2g} {what}"
