"""calotype predict: run a model on your own files."""

from argparse import ArgumentError, ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import suppress

from calotype.cli import options
from calotype.engine.contract.registry import find_commands


def add_arguments(parser: ArgumentParser, words: Sequence[str]) -> None:
    options.add_recipe_with_its_flags(parser, words, lambda commands: commands.add_predict_arguments)
    options.add_model(parser)
    options.add_output(parser, "PATH", "a file or a folder")
    with suppress(ArgumentError):  # An older plug-in may have such a flag of its own.
        parser.add_argument("--skip-existing", action="store_true", help="go on with a folder: keep existing results")
    options.add_runtime(parser)


def run(arguments: Namespace) -> None:
    _, model = options.open_for_prediction(arguments)
    find_commands(arguments.recipe).predict(model, arguments)
