"""A model that has a page, and is perhaps not loaded yet."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from typing import Any, Self

from calotype.engine.config.resolve import resolve
from calotype.engine.contract.catalogue import find_named
from calotype.engine.contract.commands import Commands
from calotype.engine.contract.model import Facts, Model
from calotype.engine.contract.registry import find_commands
from calotype.engine.runtime.device import Runtime
from calotype.engine.storage.load_model import open_named

PAGES = "calotype.pages"
"""The entry-point group of modules with a `TITLE`, a short `TAB`, the `MODEL_TYPE` that they serve, and a `build`."""


@dataclass(frozen=True)
class Served:
    name: str
    commands: Commands
    model_type: type[Model[Any]]
    settings: Any
    facts: Facts
    runtime: Runtime
    load: Callable[[], Model[Any]]
    """Gives the same model each time."""
    to_fetch: tuple[str, ...] = ()
    """The names of the published files that its first use will download."""

    @classmethod
    def loaded(cls, model: Model[Any], name: str, commands: Commands) -> Self:
        return cls(name, commands, type(model), model.settings, model.facts, model.runtime, lambda: model)

    @classmethod
    def default_of(cls, recipe: str, runtime: Runtime) -> Self:
        stored = open_named(recipe, recipe)

        @cache
        def load() -> Model[Any]:
            model = stored.build()
            model.for_prediction(runtime)
            return model

        settings, facts = resolve(stored.recipe.settings_type, stored.header.settings), stored.header.facts
        missing = [files.name for files in getattr(find_named(recipe).model, "needs", ()) if not files.is_here()]
        commands = find_commands(stored.recipe)
        return cls(recipe, commands, stored.recipe.model_type, settings, facts, runtime, load, tuple(missing))


def default_models(runtime: Runtime) -> list[Served]:
    return [Served.default_of(name, runtime) for name in sorted(entry_points(group=PAGES).names)]
