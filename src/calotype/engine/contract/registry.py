"""Finding recipes: installed ones by name, others by `path/to/file.py:Class`."""

from __future__ import annotations

import importlib.util
import sys
import warnings
import zlib
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from calotype.engine.contract.commands import Commands
from calotype.errors import UsageError
from calotype.media.files.typed_paths import typed_path

if TYPE_CHECKING:
    from calotype.engine.contract.recipe import Recipe

RecipeType: TypeAlias = type["Recipe[Any, Any]"]


@cache
def _installed(group: str) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=f"calotype.{group}")}


def recipe_names() -> list[str]:
    return sorted(_installed("recipes"))


def check_named(spec: str) -> None:
    """Refuse a misspelt recipe without importing anything."""
    if spec not in _installed("recipes") and not spec.rpartition(":")[0].endswith(".py"):
        raise UsageError(
            f"There is no recipe {spec!r}. Use one of {', '.join(recipe_names())}, or path/to/file.py:Class."
        )


def find_recipe(spec: str | RecipeType) -> RecipeType:
    from calotype.engine.contract.recipe import Recipe

    found: Any = spec
    if isinstance(spec, str):
        check_named(spec)
        path, _, name = spec.rpartition(":")
        with warnings.catch_warnings():  # A recipe's libraries, such as SciPy, add filters as they are imported.
            found = getattr(_import_file(typed_path(path)), name, None) if path else _installed("recipes")[spec].load()
    if not (isinstance(found, type) and issubclass(found, Recipe)):
        raise UsageError(f"{spec} is not a subclass of calotype.Recipe. Check the class's name.")
    return found


def find_commands(spec: str | RecipeType) -> Commands:
    """The recipe's own, or else its nearest parent's. Those that are registered are found without importing torch."""
    registered = _installed("commands")
    if isinstance(spec, str) and spec in registered:
        return cast(Commands, registered[spec].load()())
    for ancestor in find_recipe(spec).__mro__:
        name = _registered_name(ancestor)
        commands_type = registered[name].load() if name in registered else vars(ancestor).get("commands_type")
        if commands_type:
            return cast(Commands, commands_type())
    return Commands()


def own_commands(spec: str | RecipeType) -> Commands:
    """`find_commands` without the parents'."""
    if not (isinstance(spec, str) and spec in _installed("commands")):
        recipe = find_recipe(spec)
        if _registered_name(recipe) not in _installed("commands") and "commands_type" not in vars(recipe):
            return Commands()
    return find_commands(spec)


def ancestor_named(recipe: RecipeType, name: str) -> RecipeType | None:
    """The class whose files bear `name`, if it is `recipe` or one of its parents."""
    from calotype.engine.contract.recipe import Recipe

    lineage = [each for each in recipe.__mro__ if issubclass(each, Recipe)]
    return next((each for each in lineage if name_of(each) == name), None)


def name_of(recipe: RecipeType) -> str:
    """The name that files store: the registered one, or else the class's in lower case."""
    return _registered_name(recipe) or recipe.__name__.lower()


def spec_of(recipe: RecipeType) -> str:
    """How another process can find `recipe`."""
    return _registered_name(recipe) or f"{source_of(recipe) or 'FILE.py'}:{recipe.__name__}"


def source_of(recipe: RecipeType) -> Path | None:
    """A class that was defined in a notebook has none."""
    file = getattr(sys.modules.get(recipe.__module__), "__file__", None)
    return Path(file) if file else None


def _registered_name(recipe: RecipeType) -> str | None:
    target = f"{recipe.__module__}:{recipe.__name__}"
    return next((name for name, entry in _installed("recipes").items() if entry.value == target), None)


def _import_file(path: Path) -> Any:
    path = path.resolve()
    if not path.is_file():
        raise UsageError(f"The recipe file {path} does not exist.")
    if str(path.parent) not in sys.path:  # So that it, and spawned loader processes, can import its neighbours.
        sys.path.append(str(path.parent))
    rival = importlib.util.find_spec(path.stem) if path.stem.isidentifier() else None
    name = path.stem if rival and rival.origin == str(path) else f"recipe_{zlib.crc32(bytes(path))}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]
