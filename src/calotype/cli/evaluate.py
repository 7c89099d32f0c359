"""calotype eval: score a model on the test split, beside baselines."""

import json
import logging
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path

from calotype.cli import options, tables
from calotype.engine.contract.registry import find_commands, find_recipe
from calotype.errors import UsageError

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser, words: Sequence[str]) -> None:
    options.add_recipe_with_its_flags(parser, words, lambda commands: commands.add_eval_arguments)
    options.add_model(parser)
    parser.add_argument("--data", type=Path, metavar="DATA", help="the data folder")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--rows", type=_table, metavar="FILE", help="write each example's scores, as .csv or .json")
    parser.add_argument("--overwrite", action="store_true", help="replace that file")
    options.add_set(parser)
    options.add_runtime(parser)


def run(arguments: Namespace) -> None:
    from calotype.engine.reporting.example_rows import write_rows
    from calotype.engine.step.evaluation import score_test_split
    from calotype.media.files.outputs import check_output

    if arguments.data is None and find_recipe(arguments.recipe).needs_data:
        raise UsageError("Name the test data with --data.")
    if arguments.rows:
        check_output(arguments.rows, inputs=options.paths_besides(arguments, "rows"), overwrite=arguments.overwrite)
    flags = find_commands(arguments.recipe).eval_overrides(arguments)
    recipe, model = options.open_for_prediction(arguments, *options.assignments(arguments), flags)
    result = score_test_split(recipe, model, arguments.data)
    if arguments.json:
        print(json.dumps(result.as_json()))
    else:
        tables.print_scores(result.as_json(), "Test scores")
    if arguments.rows:
        write_rows(arguments.rows, result.rows)
        log.info("Wrote %s", arguments.rows)


def _table(text: str) -> Path:
    if Path(text).suffix.lower() not in (".csv", ".json"):
        raise ArgumentTypeError(f"{text} should end in .csv or .json")
    return Path(text)
