"""The checks that every recipe should pass, for authors to call from their own tests."""

import json
import math
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from calotype.engine.contract.registry import RecipeType, find_recipe
from calotype.engine.contract.samples import DataSource
from calotype.engine.runtime.host import preserved_interpreter
from calotype.engine.runtime.seeding import preserved_generators
from calotype.engine.step.data import find_data
from calotype.engine.step.evaluation import score
from calotype.engine.storage.load_model import load, open_model
from calotype.engine.training.api import train

_STEPS = 6
_LOSS_TOLERANCE = 0.02
_SCORE_TOLERANCE = 1e-3


def check_recipe(
    recipe: str | RecipeType,
    data: DataSource = None,
    *,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Train six steps on the CPU in several ways, and raise AssertionError if the recipe breaks a promise.

    A resumed run must match an unbroken one bit for bit, two processes must see the losses that one does and stay in
    step, and the saved model must score as it did in training. Choose settings that make a step quick.

    Args:
        recipe: An installed recipe's name, a subclass of `Recipe`, or "path/to/file.py:Class".
        data: A little training data, in any form that `train` takes.
        preset: The settings to start from; by default "small".
        settings: Nested or dotted keys, which win over the preset.
    """
    chosen = {**(settings or {}), "steps": _STEPS, "save_every": _STEPS // 2, "keep_last": 2, "workers": 0}

    def run(out: Path, **options: Any) -> Path:
        return train(recipe, data, out, preset=preset, settings=chosen, device="cpu", precision="fp32", **options)

    with preserved_interpreter(), preserved_generators(), tempfile.TemporaryDirectory() as scratch:
        whole = run(Path(scratch, "whole"))
        _check_resume(whole, run(shutil.copytree(whole, Path(scratch, "resumed")), from_step=_STEPS // 2))
        _check_saved_model(find_recipe(recipe), whole, data)
        _check_processes(whole, run(Path(scratch, "shared"), processes=2))


def _check_resume(whole: Path, resumed: Path) -> None:
    for file in (whole / "checkpoints" / f"step-{_STEPS}").glob("*.safetensors"):
        expected, found = load_file(file), load_file(resumed / file.relative_to(whole))
        unequal = [name for name in expected if not torch.equal(expected[name], found[name])]
        if unequal:
            raise AssertionError(
                f"After a resume, {unequal[0]} differs. Keep all that changes in parameters and buffers, and draw "
                "randomness from the generators that `sample` and `step` are given."
            )


def _check_saved_model(recipe: RecipeType, run: Path, data: DataSource) -> None:
    model = load(run, recipe=recipe, device="cpu", precision="fp32")
    validation = open_model(run, recipe).header.validation
    samples = find_data(recipe, data, model.settings).validation
    if recipe.scorer_type and samples and validation:
        name = recipe.scorer_type.main_score
        before = validation["scores"][name]
        after = score(recipe.scorer_type(model, samples, in_training=True)).scores[name]
        if not math.isclose(before, after, rel_tol=_SCORE_TOLERANCE):
            raise AssertionError(
                f"The model scored {name} {before} in training but {after} once loaded. It must need nothing but its "
                "settings, facts, parameters and buffers, and `fold` must not change its results."
            )


def _check_processes(alone: Path, shared: Path) -> None:
    expected, found = _first_step(alone), _first_step(shared)
    for group in expected["rates"]:
        one, two = expected["losses"][group], found["losses"][group]
        if not math.isclose(one, two, rel_tol=_LOSS_TOLERANCE):
            raise AssertionError(
                f"The first loss of {group} is {one} on one process but {two} on two. Return means over the batch, "
                "masked ones as calotype.Mean, and take noise from `context.randn`."
            )


def _first_step(run: Path) -> Any:
    with (run / "metrics.jsonl").open() as lines:
        return json.loads(next(lines))
