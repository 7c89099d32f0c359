"""Finding a model's page: the one that its `Commands` lay out, a built-in recipe's, or a plain one."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import entry_points
from typing import NamedTuple

from calotype.engine.contract.commands import Commands
from calotype.web import plain_page
from calotype.web.flag_fields import lay_out_flags
from calotype.web.panel import Panel
from calotype.web.served import PAGES, Served


class Layout(NamedTuple):
    title: str
    tab: str
    build: Callable[[Panel], None]


def page_for(served: Served) -> Layout:
    commands = served.commands
    title = commands.summary[:1].upper() + commands.summary[1:] or "Try the model"
    if type(commands).build_page is not Commands.build_page:
        return Layout(title, served.name, partial(plain_page.build, commands.build_page))
    for entry in entry_points(group=PAGES):
        page = entry.load()
        if issubclass(served.model_type, page.MODEL_TYPE):
            return Layout(page.TITLE, page.TAB, page.build)
    return Layout(title, served.name, partial(plain_page.build, partial(lay_out_flags, commands)))
