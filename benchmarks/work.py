"""One row of the benchmark. Each module named after a recipe lists its rows as `WORK`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import default_collate

import calotype
from calotype.engine.config.resolve import resolve
from calotype.engine.config.settings import Overrides
from calotype.engine.contract.model import Facts, Model
from calotype.engine.contract.recipe import Recipe
from calotype.engine.runtime.device import Runtime
from calotype.engine.step.update import Updater


@dataclass(frozen=True)
class Job:
    """Something to time. One call of `run` does `count` pieces of the work."""

    run: Callable[[], object]
    count: int = 1


@dataclass(frozen=True)
class Work:
    name: str
    original: float
    """The original release's cost of one piece, in yards."""
    target: float
    """The ratio to reach on a processor with native bfloat16."""
    build: Callable[[Runtime], Job]
    """Sets the work up through the code that `train` or `predict` runs; plainly, if the runtime is not optimized."""
    build_onnx: Callable[[Callable[[Model[Any]], Any]], Job] | None = None
    """For predictions: given a function that turns a model into an ONNX Runtime session, the same work in it."""


def paper_model(recipe: type[Recipe[Any, Any]], overrides: Overrides, facts: Facts) -> Any:
    torch.manual_seed(0)
    return recipe.model_type(resolve(recipe.settings_type, recipe.presets["paper"], overrides), facts)


def predictor(recipe: type[Recipe[Any, Any]], runtime: Runtime, facts: Facts | None = None) -> Any:
    """A model of the published size, made ready as `calotype.load` makes it."""
    model = paper_model(recipe, {}, facts or {})
    model.for_prediction(runtime)
    return model


def train_on(runtime: Runtime, recipe: Any, data: Path, out: Path, **options: Any) -> Path:
    """`calotype.train` in this process alone, on the device and in the precision of `runtime`."""
    device, precision = str(runtime.device), runtime.precision
    return calotype.train(recipe, data, out, device=device, precision=precision, processes=1, **options)


def training_job(recipe: Recipe[Any, Any], runtime: Runtime, items: list[Any], step: int = 1) -> Job:
    """The engine's update on one batch of `items`, always as step number `step`."""
    updater = Updater(recipe, runtime)
    batch = default_collate(items)

    def update() -> None:
        skipped = updater.update([batch], step).skipped
        if skipped:
            raise RuntimeError(f"The update of {skipped[0]} was not finite, so the step was not timed whole.")

    return Job(update)
