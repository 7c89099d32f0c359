"""Arguments that several commands share."""

import logging
import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from calotype.engine.contract.commands import Commands
from calotype.engine.contract.registry import RecipeType, check_named, find_commands, recipe_names
from calotype.errors import UsageError
from calotype.media.files.typed_paths import matching_paths, typed_path

log = logging.getLogger(__name__)

MODEL_HELP = "a name from `calotype models`, hf:OWNER/REPO[/FILE], a model file, a checkpoint or a run folder"


def add_recipe(parser: ArgumentParser, **options: Any) -> None:
    names = f"{', '.join(recipe_names())}, or path/to/file.py:Class"
    parser.add_argument("recipe", type=_recipe, metavar="RECIPE", help=names, **options)


def add_recipe_with_its_flags(
    parser: ArgumentParser, words: Sequence[str], add: Callable[[Commands], Callable[[ArgumentParser], None]]
) -> None:
    """Add RECIPE and, if it is the next word, the arguments that it brings."""
    add_recipe(parser)
    if words and not words[0].startswith("-"):
        commands = find_commands(words[0])
        parser.epilog = commands.summary and f"The {words[0]} recipe: {commands.summary}."
        add(commands)(parser)
        return
    parser.epilog = f"RECIPE comes first, and brings flags of its own: see `{parser.prog} RECIPE --help`."
    if not {"-h", "--help"} & set(words):
        parser.error(parser.epilog)


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("--model", metavar="MODEL", help=f"{MODEL_HELP} (default: the recipe's own)")


def add_stored_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    add_recipe_flag(parser, "a recipe that is not installed")


def add_recipe_flag(parser: ArgumentParser, meaning: str) -> None:
    parser.add_argument("--recipe", type=_recipe, metavar="FILE.py:CLASS", help=meaning)


def add_runtime(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--device", type=str.lower, default="auto", metavar="auto|cpu|cuda[:N]|mps", help="default: the fastest here"
    )
    parser.add_argument(
        "--precision",
        type=str.lower,
        default="auto",
        choices=["auto", "fp32", "bf16", "fp16"],
        help="default: the fastest that the device runs natively",
    )


def add_set(parser: ArgumentParser) -> None:
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting")


def add_output(parser: ArgumentParser, metavar: str, what: str) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar=metavar, help=what)
    parser.add_argument("--overwrite", action="store_true", help="replace existing results")


def expand_paths(arguments: Namespace) -> None:
    """Do what a shell leaves undone after `--flag=` and in quotes, and Windows' always: `~`, and wildcards in lists."""
    for name, given in vars(arguments).items():
        if isinstance(given, Path):
            setattr(arguments, name, typed_path(given))
        elif isinstance(given, list) and all(isinstance(each, Path) for each in given):
            setattr(arguments, name, list(chain.from_iterable(map(matching_paths, given))))


def assignments(arguments: Namespace) -> list[dict[str, Any]]:
    from calotype.engine.config.resolve import parse_assignment

    return [parse_assignment(text) for text in arguments.set]


def open_for_prediction(arguments: Namespace, *overrides: dict[str, Any]) -> tuple[RecipeType, Any]:
    """Return the model, after the recipe that holds it."""
    from calotype.engine.runtime.device import Runtime
    from calotype.engine.storage.load_model import open_model, open_named

    runtime = Runtime.choose(arguments.device, arguments.precision)
    if arguments.model is None:  # By name alone, so that a folder called `depth` does not stand in for it.
        stored = open_named(arguments.recipe, arguments.recipe)
    else:
        stored = open_model(arguments.model, arguments.recipe)
    model = stored.build(*overrides)
    model.for_prediction(runtime)
    log.info("Running %s (step %d) on %s.", stored.name or stored.path, stored.header.step, runtime)
    return stored.recipe, model


def paths_besides(arguments: Namespace, output: str) -> list[Path]:
    """Every path among the arguments but `output`: these are inputs, which no result may replace."""
    paths = []
    for name, given in vars(arguments).items():
        values = given if isinstance(given, list) else [given]
        paths += [value for value in values if isinstance(value, Path) and name != output]
    return paths


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        value = kind(text)
        if not 0 < value < math.inf:
            raise ArgumentTypeError(f"{text} should be above 0")
        return value

    return number


def _recipe(spec: str) -> str:
    try:
        check_named(spec)
    except UsageError as error:
        raise ArgumentTypeError(str(error)) from None
    return spec
