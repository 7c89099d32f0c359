"""A recipe's own part of the command line. This module and its subclasses import without torch."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from calotype.engine.contract.named_models import Named
from calotype.errors import UsageError


class Commands:
    """Flags and actions of one recipe, found through the entry-point group `calotype.commands`.

    The defaults suit a model whose `predict` turns one image into another. The command line itself adds
    --out and --overwrite to `prepare`, `template` and `predict`, and --model, --device and --precision to `predict`.
    """

    summary = ""
    """One line about the recipe, for --help."""
    models: tuple[Named, ...] = ()
    """What goes by name. The model that bears the recipe's own name is used where --model is left out."""

    def add_predict_arguments(self, parser: ArgumentParser) -> None:
        """Add the inputs and flags of `predict` to `parser`."""
        parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="images or folders")

    def predict(self, model: Any, arguments: Namespace) -> None:
        """Run the loaded `model` as the parsed `arguments` ask, and write the results."""
        model.predict_files(arguments.inputs, arguments.out, overwrite=arguments.overwrite)

    def add_prepare_arguments(self, parser: ArgumentParser) -> None:
        """Add the sources and flags of `prepare` to `parser`."""
        parser.add_argument("sources", nargs="*", type=Path, metavar="SOURCE")

    def prepare(self, arguments: Namespace) -> None:
        """Write a data folder as the parsed `arguments` ask, usually through `preparing`."""
        raise UsageError("This recipe has nothing to prepare: give your data folder to `calotype train`.")

    def add_template_arguments(self, parser: ArgumentParser) -> None:
        """Add the flags of `template` to `parser`."""

    def template(self, arguments: Namespace) -> None:
        """Write the pages that a user fills in as the input of `predict`, as the parsed `arguments` ask."""
        raise UsageError("This recipe has no pages to fill in. Give your own files to `calotype predict`.")

    def add_eval_arguments(self, parser: ArgumentParser) -> None:
        """Add flags of `eval` to `parser`, which already has --set."""

    def eval_overrides(self, arguments: Namespace) -> dict[str, Any]:
        """Return the settings that those flags stand for in the parsed `arguments`."""
        return {}
