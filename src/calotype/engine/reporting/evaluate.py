"""`evaluate`: a stored model's scores on a test split."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from calotype.engine.contract.registry import RecipeType
from calotype.engine.contract.samples import DataSource
from calotype.engine.contract.scorer import Scores
from calotype.engine.runtime.console import messages_to_host
from calotype.engine.runtime.device import Runtime
from calotype.engine.runtime.host import preserved_interpreter
from calotype.engine.runtime.seeding import preserved_generators
from calotype.engine.step.evaluation import score_test_split
from calotype.engine.storage.load_model import open_model


def evaluate(
    model: str | PathLike[str],
    data: DataSource = None,
    *,
    recipe: str | RecipeType | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> Scores:
    """Score a model as `calotype eval` does. The result has its `scores`, the `baselines`, and `rows` by example.

    Args:
        model: A path or a name that `load` takes.
        data: The folder in which the recipe finds its test split, or the data set to score.
        recipe: Needed only for a recipe that is not installed: its class, or "path/to/file.py:Class".
        settings: Nested or dotted keys that win over the model's own, such as those under `evaluation`.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "fp32", "bf16" or "fp16"; "auto" is the fastest that the device runs natively.
    """
    runtime = Runtime.choose(device, precision)
    with preserved_interpreter(), preserved_generators(runtime.device), messages_to_host():
        stored = open_model(model, recipe)
        built = stored.build(dict(settings or {}))
        built.for_prediction(runtime)
        return score_test_split(stored.recipe, built, data)
