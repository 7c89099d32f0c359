"""calotype serve: try the default models, or any other, in a local web page."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path

from calotype.cli import options
from calotype.engine.contract.registry import find_commands


def add_arguments(parser: ArgumentParser, words: Sequence[str]) -> None:
    parser.add_argument(
        "model", nargs="?", metavar="MODEL", help=f"{options.MODEL_HELP}; default: all five recipes' own"
    )
    options.add_recipe_flag(parser, "a recipe that is not installed")
    parser.add_argument("--port", type=_port, default=7860, metavar="N", help="default: 7860; 0 takes any free port")
    parser.add_argument(
        "--host", default="127.0.0.1", metavar="ADDRESS", help="default: 127.0.0.1, which only this machine can reach"
    )
    options.add_runtime(parser)


def run(arguments: Namespace) -> None:
    from calotype.engine.runtime.device import Runtime
    from calotype.web.served import Served, default_models
    from calotype.web.server import serve

    if arguments.model is None and arguments.recipe is None:
        models = default_models(Runtime.choose(arguments.device, arguments.precision))
    else:
        recipe, model = options.open_for_prediction(arguments)
        name = Path(arguments.model or arguments.recipe).resolve().name
        models = [Served.loaded(model, name, find_commands(recipe))]
    serve(models, arguments.host, arguments.port)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"{text} should be a number from 0 to 65535")
    return int(text)
