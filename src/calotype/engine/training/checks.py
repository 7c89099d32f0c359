"""The checks that every recipe should pass, for authors to call from their own tests."""

import math
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn

from calotype.engine.config.resolve import resolve
from calotype.engine.config.settings import shared_setting
from calotype.engine.contract.registry import RecipeType, find_recipe
from calotype.engine.contract.samples import DataSource
from calotype.engine.runtime.host import preserved_interpreter
from calotype.engine.runtime.seeding import preserved_generators
from calotype.engine.step.data import find_data
from calotype.engine.step.evaluation import score
from calotype.engine.step.split_watch import batch_norm_buffers, collected_suspects
from calotype.engine.storage.load_model import load, open_model
from calotype.engine.training.api import train
from calotype.engine.training.launch import CAN_LAUNCH
from calotype.engine.training.split_checks import SplitRun

_STEPS = 6
_SMALLEST_BATCH = 4  # BatchNorm needs two samples in each half.
_SHORT_RUN = {
    "steps": _STEPS,
    "save_every": _STEPS // 2,
    "save_minutes": None,
    "keep_last": 2,
    "keep_every": None,
    "workers": 0,
}
_SCORE_TOLERANCE = 1e-3


def check_recipe(
    recipe: str | RecipeType,
    data: DataSource = None,
    *,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Train six steps on the CPU in several ways, and raise AssertionError if the recipe breaks a promise.

    A resumed run must match an unbroken one bit for bit, and the saved model must score as it did in training. Two
    micro-batches, and two processes, must give the first losses, the final weights and the final buffers of one whole
    batch. On Windows, two processes are not tried. Choose settings that make a step quick.

    Args:
        recipe: An installed recipe's name, a subclass of `Recipe` (a notebook's too), or "path/to/file.py:Class".
        data: A little training data, in any form that `train` takes.
        preset: The settings to start from; by default "small".
        settings: Nested or dotted keys, which win over the preset.
    """
    with preserved_interpreter(), preserved_generators(), tempfile.TemporaryDirectory() as scratch:
        recipe_type = find_recipe(recipe)
        asked = resolve(recipe_type.settings_type, recipe_type.presets.get(preset or "small", {}), settings or {})
        chosen = {**(settings or {}), **_SHORT_RUN, "batch_size": max(asked.batch_size, _SMALLEST_BATCH)}
        chosen |= {name: None for name in ("early_stop", "tracker") if shared_setting(asked, name)}

        def run(name: str, accumulate: int = 1, **options: Any) -> Path:
            options |= {"preset": preset, "settings": chosen | {"accumulate": accumulate}}
            return train(recipe, data, Path(scratch, name), device="cpu", precision="fp32", **options)

        whole = run("whole")
        shutil.copytree(whole, Path(scratch, "resumed"))
        _check_resume(whole, run("resumed", from_step=_STEPS // 2))
        _check_saved_model(recipe_type, whole, data)
        built = recipe_type(open_model(whole, recipe_type).build())
        _check_accumulation(built, whole, lambda: run("accumulated", accumulate=2))
        if CAN_LAUNCH:
            shared = SplitRun(built, whole, run("shared", processes=2), "on two processes")
            shared.check_first_losses()
            shared.check_final_state()


def _check_accumulation(recipe: nn.Module, whole: Path, run: Callable[[], Path]) -> None:
    with collected_suspects() as suspects:
        accumulated = SplitRun(recipe, whole, run(), "with accumulate=2")
    if not batch_norm_buffers(recipe):
        accumulated.check_first_losses()
    accumulated.check_final_state(suspects)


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
        if name not in validation["scores"]:
            raise AssertionError(f"Validation gave no {name}. If it needs more samples, raise validation_share.")
        before = validation["scores"][name]
        after = score(recipe.scorer_type(model, samples, in_training=True)).scores[name]
        if not math.isclose(before, after, rel_tol=_SCORE_TOLERANCE):
            raise AssertionError(
                f"The model scored {name} {before} in training but {after} once loaded. It must need nothing but its "
                "settings, facts, parameters and buffers, and `fold` must not change its results."
            )
