"""The `calotype` command. Each subcommand's module parses, calls and prints, and imports torch only to run."""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib.metadata import version

from calotype.cli import (
    convert,
    demo,
    doctor,
    evaluate,
    export,
    info,
    models,
    options,
    predict,
    prepare,
    serve,
    template,
    train,
)
from calotype.engine.runtime.console import exit_code_of
from calotype.engine.runtime.signals import unwinding_on_signals

COMMANDS = {
    "demo": demo,
    "models": models,
    "prepare": prepare,
    "train": train,
    "eval": evaluate,
    "template": template,
    "predict": predict,
    "serve": serve,
    "convert": convert,
    "export": export,
    "info": info,
    "doctor": doctor,
}


def build_parser(words: Sequence[str]) -> ArgumentParser:
    """Return the parser of the command that `words` begin with, or else the one that lists the commands."""
    parser = ArgumentParser(
        "calotype",
        description="Train, score and run image models made of several networks.",
        epilog="Start with `calotype demo`. Each command has its own --help.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"calotype {version('calotype')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        summary = (module.__doc__ or "").partition(": ")[2]
        command = commands.add_parser(
            name, help=summary.rstrip("."), description=summary[:1].upper() + summary[1:], allow_abbrev=False
        )
        if name in words[:1]:
            module.add_arguments(command, words[1:])
            return command
    return parser


def main(words: Sequence[str] | None = None) -> int:
    given = sys.argv[1:] if words is None else words

    def run() -> None:
        parser = build_parser(given)
        if not given or given[0] not in COMMANDS:
            parser.parse_args(given[:1])  # Prints help, the version or an error, and exits.
        # Intermixed, so that input files may follow flags.
        arguments = parser.parse_intermixed_args(given[1:])
        options.expand_paths(arguments)
        with unwinding_on_signals():
            COMMANDS[given[0]].run(arguments)

    return exit_code_of(run)
