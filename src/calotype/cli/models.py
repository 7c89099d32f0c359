"""calotype models: list the models that go by name, or fetch some ahead."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any

from calotype.cli import options, tables
from calotype.engine.contract.catalogue import Entry, catalogue, find_named


def add_arguments(parser: ArgumentParser, words: Sequence[str]) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="fetch these, and all that they need")
    options.add_recipe_flag(parser, "only this recipe's, which may lie in a file")
    parser.add_argument("--json", action="store_true", help="print a JSON list")


def run(arguments: Namespace) -> None:
    chosen = [find_named(name, arguments.recipe) for name in arguments.names]
    for entry in chosen:
        entry.model.fetch()
    records = [_record(entry) for entry in chosen or catalogue(arguments.recipe)]
    if arguments.json:
        print(json.dumps(records))
    else:
        heading = ["Name", "Recipe", "Size", "Here", "Licence", "Good for"]
        tables.print_table(heading, map(_row, records), text_columns=len(heading))


def _record(entry: Entry) -> dict[str, Any]:
    model = entry.model
    return {
        "name": model.name,
        "recipe": entry.recipe,
        "size": model.size,
        "here": model.is_here(),
        "licence": model.licence,
        "about": model.about,
    }


def _row(record: dict[str, Any]) -> list[str]:
    size = f"{record['size'] / 1e6:4.1f} MB"
    here = "yes" if record["here"] else "no"
    return [record["name"], record["recipe"], size, here, record["licence"], record["about"]]
