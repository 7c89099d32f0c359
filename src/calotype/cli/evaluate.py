"""calotype eval: score a model on the test split, beside baselines."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from calotype.cli import options, tables
from calotype.engine.contract.registry import find_commands, find_recipe


def add_arguments(parser: ArgumentParser, words: Sequence[str]) -> None:
    options.add_recipe_with_its_flags(parser, words, lambda commands: commands.add_eval_arguments)
    options.add_model(parser)
    parser.add_argument("--data", type=Path, required=True, metavar="DATA", help="the data folder")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options.add_set(parser)
    options.add_runtime(parser)


def run(arguments: Namespace) -> None:
    from calotype.engine.step.evaluation import score_test_split

    flags = find_commands(arguments.recipe).eval_overrides(arguments)
    model = options.open_for_prediction(arguments, *options.assignments(arguments), flags)
    result = score_test_split(find_recipe(arguments.recipe), model, arguments.data).as_json()
    if arguments.json:
        print(json.dumps(result))
    else:
        tables.print_scores(result, "Test scores")
