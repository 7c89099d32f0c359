"""One row of the benchmark. Each module named after a recipe lists its rows as `WORK`."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

import calotype
from calotype.engine.config.resolve import resolve
from calotype.engine.config.settings import Overrides
from calotype.engine.contract.model import Facts, Graph, Model
from calotype.engine.contract.recipe import Recipe
from calotype.engine.contract.registry import RecipeType
from calotype.engine.runtime.device import Runtime
from calotype.engine.step.batches import collate
from calotype.engine.step.update import Updater

RECIPES = ["deblur", "depth", "font", "face", "reenact"]


@dataclass(frozen=True)
class Job:
    """Something to time. One call of `run` does `count` pieces of the work."""

    run: Callable[[], object]
    count: float = 1
    graph: Callable[[], Graph] | None = None
    """The same work for ONNX, on its own `inputs`."""


Builder = Callable[[Runtime], Job]


@dataclass(frozen=True)
class Work:
    name: str
    build: Builder
    """Sets the work up through the code that `train` or `predict` runs."""
    plain: Builder | None = None
    """The same work in plain float32 PyTorch. It is given a runtime that is not optimized."""
    original: float | None = None
    """The original release's cost of one piece, in yards."""
    is_exported: bool = False
    """Whether its job has a `graph`."""


def published(name: str, build: Builder, original: float, *, is_exported: bool = False) -> Work:
    return Work(name, build, build, original, is_exported)


def untrained(recipe: RecipeType, overrides: Overrides, facts: Facts, preset: str = "paper") -> Any:
    torch.manual_seed(0)
    return recipe.model_type(resolve(recipe.settings_type, recipe.presets[preset], overrides), facts)


def predictor(recipe: RecipeType, runtime: Runtime, facts: Facts | None = None, preset: str = "paper") -> Any:
    """An untrained model, made ready as `calotype.load` makes it."""
    model = untrained(recipe, {}, facts or {}, preset)
    model.for_prediction(runtime)
    return model


def default_model(recipe: str, runtime: Runtime) -> Any:
    return calotype.load(recipe, device=str(runtime.device), precision=runtime.precision)


def graph_on(model: Model[Any], **inputs: np.ndarray) -> Callable[[], Graph]:
    """What `calotype export` writes, for these inputs alone: the peers are fastest on fixed shapes."""
    tensors = {name: torch.from_numpy(array) for name, array in inputs.items()}
    return lambda: replace(model.graph(), inputs=tensors, free_axes={})


def train_on(runtime: Runtime, recipe: Any, data: Path, out: Path, **options: Any) -> Path:
    """`calotype.train` in this process alone, on the device and in the precision of `runtime`."""
    device, precision = str(runtime.device), runtime.precision
    return calotype.train(recipe, data, out, device=device, precision=precision, processes=1, **options)


def training_job(recipe: Recipe[Any, Any], runtime: Runtime, items: list[Any], step: int = 1, steps: int = 1) -> Job:
    """The engine's update on one batch of `items`, always as the same `steps` steps from number `step` on."""
    updater, batch = Updater(recipe, runtime), collate(items)

    def update() -> None:
        with runtime.gpu_kernels(deterministic=False):
            for number in range(step, step + steps):
                if skipped := updater.update([batch], number).skipped:
                    raise RuntimeError(f"The update of {skipped[0]} was not finite, so the step was not timed whole.")

    return Job(update, steps)


def small_step(recipe: RecipeType) -> Work:
    """On the demo's data. The first eight steps include most work that is due only now and then."""

    def build(runtime: Runtime) -> Job:
        settings, random = resolve(recipe.settings_type, recipe.presets["small"]), np.random.default_rng(0)
        with tempfile.TemporaryDirectory() as scratch:
            data = recipe.training_data(recipe.demo(Path(scratch)).data, settings)
            items = [data.train.sample(index, random) for index in random.choice(len(data.train), settings.batch_size)]
        return training_job(recipe(untrained(recipe, {}, data.facts, "small")), runtime, items, steps=8)

    return Work("`small` step", build)
