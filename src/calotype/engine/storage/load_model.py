"""From stored files to a working model."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from calotype.engine.config.resolve import resolve
from calotype.engine.config.settings import Overrides
from calotype.engine.contract.model import Model
from calotype.engine.contract.recipe import Stored
from calotype.engine.contract.registry import RecipeType, find_recipe, name_of, recipe_names
from calotype.engine.runtime.device import Runtime
from calotype.engine.storage.model_file import Header, locate_model, read_model, refuse_newer
from calotype.engine.storage.parameter_budget import ParameterBudget
from calotype.errors import CalotypeError, UsageError
from calotype.nn.weights import load_strictly


@dataclass(frozen=True)
class StoredModel:
    """A model file's content, brought up to its recipe's current version."""

    path: Path
    recipe: RecipeType
    header: Header
    weights: dict[str, Tensor]

    def build(self, *overrides: Overrides) -> Model[Any]:
        """Return the model on the CPU, with every weight loaded."""
        try:
            resolve(self.recipe.settings_type, self.header.settings)
        except UsageError as error:
            raise CalotypeError(f"{self.path} holds settings that this calotype cannot use. {error}") from None
        settings = resolve(self.recipe.settings_type, self.header.settings, *overrides)
        with ParameterBudget(self.weights, self.path):
            model = self.recipe.model_type(settings, self.header.facts)
        load_strictly(model, self.weights, self.path)
        return model


def open_model(path: Path, recipe: str | RecipeType | None = None) -> StoredModel:
    """Read a model file, checkpoint or run folder, and check that it belongs to `recipe`."""
    file = locate_model(path)
    header, tensors = read_model(file)
    if recipe is None and header.recipe not in recipe_names():
        raise CalotypeError(
            f"{file} needs the recipe {header.recipe!r}, which is not installed. "
            "Install it, or name its file with --recipe path/to/file.py:Class."
        )
    recipe_type = find_recipe(recipe or header.recipe)
    if name_of(recipe_type) != header.recipe:
        raise CalotypeError(
            f"{file} is a {header.recipe} model, not a {name_of(recipe_type)} one. Name its recipe, or another model."
        )
    weights = {f"model.{name}": tensor for name, tensor in tensors.items()}
    stored = migrated(recipe_type, Stored(header.recipe_version, header.settings, header.facts, weights), file)
    header = header.model_copy(update={"settings": stored.settings, "facts": stored.facts})
    weights = {name.removeprefix("model."): tensor for name, tensor in stored.weights.items()}
    return StoredModel(file, recipe_type, header, weights)


def migrated(recipe: RecipeType, stored: Stored, path: Path) -> Stored:
    refuse_newer(path, f"{name_of(recipe)} recipe", stored.version, recipe.version)
    if stored.version < recipe.version:
        recipe.migrate(stored)
    return stored


def load(
    path: str | PathLike[str],
    *,
    device: str = "auto",
    precision: str = "auto",
    recipe: str | RecipeType | None = None,
) -> Any:
    """Open a model file, a checkpoint or a run folder. The result's `predict` takes arrays or PIL images.

    `recipe` is needed only for a recipe that is not installed: its class, or "path/to/file.py:Class".
    """
    runtime = Runtime.choose(device, precision)
    with torch.random.fork_rng(devices=[]):  # Networks draw their first weights as they are built.
        model = open_model(Path(path), recipe).build()
        model.for_prediction(runtime)
    return model
