"""calotype serve: try a model in a local web page."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path

from calotype.cli import options
from calotype.engine.contract.registry import find_commands


def add_arguments(parser: ArgumentParser, words: Sequence[str]) -> None:
    options.add_stored_model(parser)
    parser.add_argument("--port", type=_port, default=7860, metavar="N", help="default: 7860; 0 takes any free port")
    parser.add_argument(
        "--host", default="127.0.0.1", metavar="ADDRESS", help="default: 127.0.0.1, which only this machine can reach"
    )
    options.add_runtime(parser)


def run(arguments: Namespace) -> None:
    from calotype.web.server import serve

    recipe, model = options.open_for_prediction(arguments)
    serve(model, Path(arguments.model).resolve().name, arguments.host, arguments.port, find_commands(recipe))


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"{text} should be a number from 0 to 65535")
    return int(text)
