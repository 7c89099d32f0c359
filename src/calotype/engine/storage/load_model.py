"""From a path or a name to a working model."""

import shutil
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from torch import Tensor

from calotype.engine.config.resolve import resolve
from calotype.engine.config.settings import Overrides
from calotype.engine.contract.catalogue import find_named
from calotype.engine.contract.model import Model
from calotype.engine.contract.named_models import PackagedModel, PublishedModel
from calotype.engine.contract.recipe import Stored
from calotype.engine.contract.registry import RecipeType, ancestor_named, find_recipe, name_of, recipe_names, spec_of
from calotype.engine.runtime.device import Runtime
from calotype.engine.runtime.seeding import preserved_generators
from calotype.engine.storage.foreign_files import UNKNOWN_TERMS, Adopter, adopter_for, is_foreign
from calotype.engine.storage.model_file import (
    MODEL_FILE,
    Header,
    header_for,
    locate_model,
    plain_tensors,
    read_model,
    refuse_newer,
)
from calotype.engine.storage.parameter_budget import ParameterBudget
from calotype.errors import CalotypeError, UsageError
from calotype.media.files.typed_paths import typed_text
from calotype.media.weights import hub
from calotype.nn.weights import load_strictly, plain_state


@dataclass(frozen=True)
class StoredModel:
    """A model file's content, brought up to its recipe's current version."""

    path: Path
    recipe: RecipeType
    header: Header
    weights: dict[str, Tensor]
    name: str | None = None
    """The name or `hf:` address that it was asked for by, unless that was a path."""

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


def open_model(model: str | PathLike[str], recipe: str | RecipeType | None = None) -> StoredModel:
    """Read what a path, `hf:OWNER/REPO[/FILE]` or a name stands for, and check that it belongs to `recipe`."""
    text = typed_text(fspath(model))
    if not text:
        raise UsageError("The model's name is empty. If it comes from a shell variable, check that it is set.")
    if Path(text).exists():
        return _open_file(locate_model(Path(text)), recipe)
    return open_named(text, recipe)


def open_named(name: str, recipe: str | RecipeType | None = None) -> StoredModel:
    """`open_model` for what is known not to be a path."""
    if name.startswith(hub.PREFIX):
        return replace(_open_file(hub_file(name), recipe), name=name)
    wanted = spec_of(recipe) if isinstance(recipe, type) else recipe
    owner, model = find_named(name, wanted)
    if not isinstance(model, PackagedModel | PublishedModel):
        raise UsageError(f"{name} is not a model to run by itself: the {owner} recipe fetches it when it needs it.")
    recipe_type = find_recipe(recipe or owner)
    writer = _writer_of(name, owner, recipe_type)
    if isinstance(model, PackagedModel):
        return replace(_open_file(model.file, recipe_type), name=name)
    return replace(_convert(model, writer), recipe=recipe_type)


def hub_file(address: str) -> Path:
    repository, filename = hub.split_address(address)
    return hub.download(repository, filename or MODEL_FILE)


def _convert(model: PublishedModel, recipe: RecipeType) -> StoredModel:
    """Done at each use: it is quick, and a stored result would outlive a change to `convert`."""
    files = model.fetch()
    with TemporaryDirectory() as folder:
        copies = [Path(folder, download.name) for download in model.downloads]
        for file, copy in zip(files, copies, strict=True):
            shutil.copyfile(file, copy)  # `convert` knows files by the names that their authors gave them.
        converted = recipe.convert(copies[0] if len(copies) == 1 else Path(folder), {})
    header = header_for(
        recipe, converted.model, origin=converted.origin, licence=converted.licence, step=converted.step
    )
    return StoredModel(files[0], recipe, header, plain_tensors(plain_state(converted.model)), model.name)


def _writer_of(model: object, owner: str, wanted: RecipeType) -> RecipeType:
    """A recipe opens its own models, and those of its parents."""
    writer = ancestor_named(wanted, owner)
    if writer is None:
        raise CalotypeError(
            f"{model} is a {owner} model, not a {name_of(wanted)} one. Name its recipe, or another model."
        )
    return writer


def _adopt(file: Path, adopter: Adopter) -> StoredModel:
    with preserved_generators():
        recipe, settings, weights, architecture = adopter.adopt_file(file)
    header = Header(
        recipe=name_of(recipe),
        recipe_version=recipe.version,
        settings=resolve(recipe.settings_type, settings).model_dump(mode="json"),
        facts={},
        origin=f"{architecture}, {file.name}",
        licence=UNKNOWN_TERMS,
    )
    return StoredModel(file, recipe, header, weights)


def _open_file(file: Path, recipe: str | RecipeType | None) -> StoredModel:
    if is_foreign(file) and (adopter := adopter_for(recipe)):
        return _adopt(file, adopter)
    header, tensors = read_model(file)
    if recipe is None and header.recipe not in recipe_names():
        raise CalotypeError(
            f"{file} needs the recipe {header.recipe!r}, which is not installed. "
            "Install it, or name its file with --recipe path/to/file.py:Class."
        )
    recipe_type = find_recipe(recipe or header.recipe)
    writer = _writer_of(file, header.recipe, recipe_type)
    weights = {f"model.{name}": tensor for name, tensor in tensors.items()}
    stored = migrated(writer, Stored(header.recipe_version, header.settings, header.facts, weights), file)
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
    """Open a model. The result's `predict` takes arrays or PIL images.

    Args:
        path: A model file, a checkpoint, a run folder or a file that spandrel opens; or else a name from
            `calotype models`, a recipe's name for its default model, or "hf:OWNER/REPO[/FILE]".
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "fp32", "bf16" or "fp16"; "auto" is the fastest that the device runs natively.
        recipe: Needed only for a recipe that is not installed: its class, or "path/to/file.py:Class". That file's
            folder joins `sys.path`, so that the model can import its neighbours.
    """
    runtime = Runtime.choose(device, precision)
    with preserved_generators():  # Networks draw their first weights as they are built.
        model = open_model(path, recipe).build()
        model.for_prediction(runtime)
    return model
