"""The names that recipes give their models. For those with registered `Commands`, nothing here imports torch."""

import logging
from difflib import get_close_matches
from typing import NamedTuple

from calotype.engine.contract.named_models import Named, PackagedModel
from calotype.engine.contract.registry import RecipeType, find_recipe, name_of, own_commands, recipe_names
from calotype.errors import CalotypeError, UsageError

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    recipe: str
    model: Named


def catalogue(recipe: str | None = None) -> list[Entry]:
    """The installed recipes' entries, or else only those of `recipe`, which may lie in a file."""
    if recipe:
        return _entries_of(recipe)
    entries = []
    for name in recipe_names():
        try:
            entries += _entries_of(name)
        except ImportError as error:
            log.warning("The models of %s are left out, because it cannot be imported: %s", name, error)
    return entries


def find_named(name: str, recipe: str | RecipeType | None = None) -> Entry:
    """Return the entry called `name`: that of `recipe` if it has one, or else any recipe's."""
    if name in recipe_names() or name == recipe:
        return _default_of(name)
    own = _entries_of(recipe) if recipe else []
    for entry in own:
        if entry.model.name == name:
            return entry
    entries = catalogue()
    found = [entry for entry in entries if entry.model.name == name]
    if not found:
        raise CalotypeError(_unknown(name, entries + own))
    if any(entry.model != found[0].model for entry in found):
        owners = " and ".join(entry.recipe for entry in found)
        raise UsageError(f"{owners} each have a model called {name}. Say which recipe you mean, with --recipe.")
    return found[0]


def _entries_of(recipe: str | RecipeType) -> list[Entry]:
    """A subclass keeps its parent's flags, but the parent's models stay the parent's."""
    by_name: dict[str, Named] = {}
    for model in own_commands(recipe).models:
        by_name[model.name] = model
        if isinstance(model, PackagedModel):
            by_name |= {files.name: files for files in model.needs}
    owner = recipe if isinstance(recipe, str) and recipe in recipe_names() else name_of(find_recipe(recipe))
    return [Entry(owner, model) for model in by_name.values()]


def _default_of(recipe: str) -> Entry:
    for entry in _entries_of(recipe):
        if entry.model.name == entry.recipe:
            return entry
    raise UsageError(
        f"{recipe} has no default model. Train one with `calotype train {recipe} --data DATA --out RUN`, "
        "then give RUN as the model (--model RUN). `calotype models` lists those that are ready."
    )


def _unknown(name: str, entries: list[Entry]) -> str:
    names = {entry.model.name for entry in entries} | set(recipe_names())
    close = get_close_matches(name.lower(), names, n=1, cutoff=0.7)
    suggestion = f" Did you mean {close[0]}?" if close else ""
    return f"The model {name} does not exist.{suggestion} `calotype models` lists the names."
