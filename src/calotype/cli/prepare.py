"""calotype prepare: make training data from raw videos or fonts."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from calotype.cli import options
from calotype.engine.contract.registry import find_commands


def add_arguments(parser: ArgumentParser, words: Sequence[str]) -> None:
    options.add_recipe_with_its_flags(parser, words, lambda commands: commands.add_prepare_arguments)
    options.add_output(parser, "DATA", "the folder to make")


def run(arguments: Namespace) -> None:
    find_commands(arguments.recipe).prepare(arguments)
