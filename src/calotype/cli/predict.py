"""calotype predict: run a model on your own files."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from calotype.cli import options
from calotype.engine.contract.registry import find_commands


def add_arguments(parser: ArgumentParser, words: Sequence[str]) -> None:
    options.add_recipe_with_its_flags(parser, words, lambda commands: commands.add_predict_arguments)
    options.add_model(parser)
    options.add_output(parser, "PATH", "a file or a folder")
    options.add_runtime(parser)


def run(arguments: Namespace) -> None:
    _, model = options.open_for_prediction(arguments)
    find_commands(arguments.recipe).predict(model, arguments)
