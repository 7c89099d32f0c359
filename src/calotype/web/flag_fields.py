"""The fields of a recipe that lays out no page itself: one for each argument of its `predict`."""

from argparse import SUPPRESS, Action, ArgumentParser
from pathlib import Path
from typing import Any

import gradio as gr

from calotype.engine.contract.commands import Commands, Page
from calotype.engine.contract.model import Model
from calotype.errors import CalotypeError
from calotype.restoration.model import ImageModel


def lay_out_flags(commands: Commands, page: Page) -> None:
    model_type = type(page.model)
    if type(commands).predict is Commands.predict and model_type.predict is Model.predict:
        raise CalotypeError(
            f"{model_type.__name__} cannot be served. Give it a `predict` that takes and returns an image."
        )
    parser = ArgumentParser(add_help=False)
    commands.add_predict_arguments(parser)
    inputs, flags = [], {}
    for action in parser._actions:
        field = _field(action, page)
        if field is None and action.required:
            raise CalotypeError(f"The page has no field for {action.dest}. Give the recipe's Commands a `build_page`.")
        if field is not None and action.option_strings:
            flags[action.option_strings[-1]] = field
        elif field is not None:
            inputs.append(field)
    page.button("Run", *inputs, **flags)


def _field(action: Action, page: Page) -> Any:
    """Free text gets none: it might name any file on the server."""
    name = action.option_strings[-1].lstrip("-") if action.option_strings else action.dest
    label = name.replace("_", " ").replace("-", " ").capitalize()
    if action.help == SUPPRESS or (action.option_strings and action.nargs not in (None, 0, "?")):
        return None
    if action.type is Path and name == "inputs":
        return page.upload("Image or video" if isinstance(page.model, ImageModel) else "Image")
    if action.type is Path:
        return page.upload(label)
    default = None if action.default is None else str(action.default)
    info = action.help and action.help % vars(action)
    if action.nargs == 0:
        return gr.Checkbox(label=label, info=info)
    if action.choices:
        return gr.Dropdown([str(choice) for choice in action.choices], value=default, label=label, info=info)
    if action.type in (int, float):
        return gr.Textbox(label=label, info=info, placeholder=default, max_lines=1)
    return None
