"""calotype template: write pages to print and fill in, such as sheets for handwriting."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from calotype.cli import options
from calotype.engine.contract.registry import find_commands


def add_arguments(parser: ArgumentParser, words: Sequence[str]) -> None:
    options.add_recipe_with_its_flags(parser, words, lambda commands: commands.add_template_arguments)
    options.add_output(parser, "FILE", "the PDF to write")


def run(arguments: Namespace) -> None:
    find_commands(arguments.recipe).template(arguments)
