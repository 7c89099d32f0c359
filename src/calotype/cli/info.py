"""calotype info: show a model's recipe, settings, scores and layers."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from calotype.cli import options, tables

if TYPE_CHECKING:
    from calotype.engine.reporting.model_summary import LayerSummary


def add_arguments(parser: ArgumentParser, words: Sequence[str]) -> None:
    options.add_stored_model(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: Namespace) -> None:
    from textwrap import indent, shorten

    from calotype.engine.config.resolve import without_unused
    from calotype.engine.reporting.model_summary import count_parameters, layer_table, summarise_layers
    from calotype.engine.storage.load_model import open_model
    from calotype.media.text.yaml_json import dump_yaml

    stored = open_model(arguments.model, arguments.recipe)
    model, header = stored.build(), stored.header
    validation, layers = header.validation or {}, layer_table(model)
    summary = header.model_dump(include={"recipe", "step", "origin", "licence"}) | {
        "parameters": count_parameters(model)
    }
    if arguments.json:
        results = {"scores": validation.get("scores", {}), "baselines": validation.get("baselines", {})}
        results["validated_at_step"] = validation.get("step")
        rows = [dict(zip(("name", "type", "shape", "parameters"), row, strict=True)) for row in layers]
        versions = header.model_dump(include={"format_version", "recipe_version"})
        print(
            json.dumps(
                header.shown_facts | summary | versions | results | {"settings": header.settings, "layers": rows}
            )
        )
        return
    for name, value in (summary | header.shown_facts).items():
        print(f"{name}: {f'{value:,}' if type(value) is int else shorten(str(value), 300)}")
    if validation.get("scores"):
        print()
        tables.print_scores(validation, f"Validation scores at step {validation['step']:,}")
    print(f"\nSettings:\n{indent(dump_yaml(without_unused(model.settings)), '  ')}\nNetworks:")
    _print_tree(summarise_layers(model, depth=3), "")
    print()
    rows_of_text = ([name, kind, shape, f"{count:,}"] for name, kind, shape, count in layers)
    tables.print_table(["Layer", "Type", "Weight", "Parameters"], rows_of_text, text_columns=3)


def _print_tree(blocks: Sequence[LayerSummary], margin: str) -> None:
    for block in blocks:
        branch, below = ("└─ ", "   ") if block is blocks[-1] else ("├─ ", "│  ")
        print(f"{margin}{branch}{block.name}: {block.kind} ({block.parameters:,})")
        _print_tree(block.parts, margin + below)
