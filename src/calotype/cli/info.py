"""calotype info: show a model's recipe, settings, scores and layers."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from textwrap import indent, shorten
from typing import TYPE_CHECKING, Any

from calotype.cli import options, tables
from calotype.engine.runtime.console import printable

if TYPE_CHECKING:
    from calotype.engine.contract.model import Model
    from calotype.engine.reporting.model_summary import LayerSummary
    from calotype.engine.storage.model_file import Header


def add_arguments(parser: ArgumentParser, words: Sequence[str]) -> None:
    options.add_stored_model(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: Namespace) -> None:
    from calotype.engine.reporting.model_summary import count_parameters
    from calotype.engine.storage.load_model import open_model

    stored = open_model(arguments.model, arguments.recipe)
    model = stored.build()
    summary = stored.header.model_dump(include={"recipe", "step", "origin", "licence"})
    summary["parameters"] = count_parameters(model)
    if arguments.json:
        _print_json(model, stored.header, summary)
    else:
        _print_text(model, stored.header, summary)


def _print_json(model: Model[Any], header: Header, summary: dict[str, Any]) -> None:
    from calotype.engine.reporting.model_summary import layer_table

    validation = header.validation or {}
    columns = ("name", "type", "shape", "parameters")
    details = {
        "format_version": header.format_version,
        "recipe_version": header.recipe_version,
        "scores": validation.get("scores", {}),
        "baselines": validation.get("baselines", {}),
        "validated_at_step": validation.get("step"),
        "settings": header.settings,
        "layers": [dict(zip(columns, row, strict=True)) for row in layer_table(model)],
    }
    print(json.dumps(header.shown_facts | summary | details))


def _print_text(model: Model[Any], header: Header, summary: dict[str, Any]) -> None:
    from calotype.engine.config.resolve import without_unused
    from calotype.engine.reporting.model_summary import layer_table, summarise_layers
    from calotype.media.text.yaml_json import dump_yaml

    for name, value in (summary | header.shown_facts).items():
        text = f"{value:,}" if type(value) is int else shorten(str(value), 300)
        print(printable(f"{name}: {text}"))
    if header.validation and header.validation.get("scores"):
        print()
        tables.print_scores(header.validation, f"Validation scores at step {header.validation['step']:,}")
    settings = dump_yaml(without_unused(model.settings))
    print(f"\nSettings:\n{indent(settings, '  ')}\nNetworks:")
    _print_tree(summarise_layers(model, depth=3), "")
    print()
    rows = ([name, kind, shape, f"{count:,}"] for name, kind, shape, count in layer_table(model))
    tables.print_table(["Layer", "Type", "Weight", "Parameters"], rows, text_columns=3)


def _print_tree(layers: Sequence[LayerSummary], margin: str) -> None:
    for layer in layers:
        branch, below = ("└─ ", "   ") if layer is layers[-1] else ("├─ ", "│  ")
        print(f"{margin}{branch}{layer.name}: {layer.kind} ({layer.parameters:,})")
        _print_tree(layer.parts, margin + below)
