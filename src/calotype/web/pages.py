"""Finding a model's page, through the entry-point group `calotype.pages`.

A page is a module with a `TITLE`, the `MODEL_TYPE` that it serves, and a `build` that lays it out.
"""

from importlib.metadata import entry_points
from types import ModuleType
from typing import Any

from calotype.engine.contract.model import Model
from calotype.web import plain_page


def page_for(model: Model[Any]) -> ModuleType:
    for entry in entry_points(group="calotype.pages"):
        page: ModuleType = entry.load()
        if isinstance(model, page.MODEL_TYPE):
            return page
    return plain_page
