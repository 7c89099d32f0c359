"""Finding a model's page: the one that its `Commands` lay out, one of the group `calotype.pages`, or a plain one.

A page of that entry-point group is a module with a `TITLE`, the `MODEL_TYPE` that it serves, and a `build`.
"""

from collections.abc import Callable
from functools import partial
from importlib.metadata import entry_points
from typing import Any

from calotype.engine.contract.commands import Commands
from calotype.engine.contract.model import Model
from calotype.web import plain_page
from calotype.web.flag_fields import lay_out_flags
from calotype.web.jobs import JobRunner


def page_for(model: Model[Any], commands: Commands) -> tuple[str, Callable[[JobRunner], None]]:
    """Return its title, and what builds it."""
    title = commands.summary[:1].upper() + commands.summary[1:] or "Try the model"
    if type(commands).build_page is not Commands.build_page:
        return title, partial(plain_page.build, commands, commands.build_page)
    for entry in entry_points(group="calotype.pages"):
        page = entry.load()
        if isinstance(model, page.MODEL_TYPE):
            return page.TITLE, page.build
    return title, partial(plain_page.build, commands, partial(lay_out_flags, commands))
