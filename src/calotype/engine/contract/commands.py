"""A recipe's own part of the command line. This module and its subclasses import without torch."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from calotype.engine.contract.named_models import Named
from calotype.errors import UsageError
from calotype.media.files.finding import IMAGE_SUFFIXES
from calotype.media.files.outputs import plan_outputs, process_each


class Page(Protocol):
    """The column of fields on a recipe's page, as `Commands.build_page` is given it."""

    model: Any
    """The model that is served."""

    def upload(self, label: str, *, several: bool = False) -> Any:
        """Add and return a field called `label`, for a file or for `several`. They reach `predict` byte for byte."""

    def button(self, label: str, /, *inputs: Any, out_suffix: str | None = None, **flags: Any) -> None:
        """Add a button that runs `predict`. The pictures and video that it writes are shown, and all files offered.

        Args:
            label: The button's text.
            inputs: The fields that give the positional arguments.
            out_suffix: That of --out, or "" for a folder. By default ".mp4" for a video, and otherwise ".png".
            flags: The field that gives each flag, as in `line_width=slider` for --line-width. An empty one gives none.
        """


def on_existing(arguments: Namespace) -> dict[str, bool]:
    """What to do with results that exist. Only what was asked is passed on, since older models know no skipping."""
    skipping = {"skip_existing": True} if getattr(arguments, "skip_existing", False) else {}
    return {"overwrite": arguments.overwrite} | skipping


class Commands:
    """The flags, named models and page of one recipe: its `commands_type`, or its entry in `calotype.commands`.

    The defaults suit a model whose `predict` turns one image into another. The command line itself adds
    --out and --overwrite to `prepare`, `template` and `predict`, and --model, --skip-existing, --device and --precision
    to `predict`.
    """

    summary = ""
    """One line about the recipe, for --help and as its page's title."""
    models: tuple[Named, ...] = ()
    """What goes by name. The model that bears the recipe's own name is used where --model is left out."""

    def add_predict_arguments(self, parser: ArgumentParser) -> None:
        """Add the inputs and flags of `predict` to `parser`."""
        parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="images or folders")

    def predict(self, model: Any, arguments: Namespace) -> None:
        """Run the loaded `model` as the parsed `arguments` ask, and write the results."""
        model.predict_files(arguments.inputs, arguments.out, **on_existing(arguments))

    def for_each_image(self, arguments: Namespace, work: Callable[[Path, Path], None], *, suffix: str = ".png") -> None:
        """For your own `predict`: call `work(source, target)` for each image among the `inputs` of `arguments`.

        A folder is mirrored in --out, as files with this `suffix`. Nothing is replaced unasked, and the files for which
        `work` raises `CalotypeError` are listed at the end.
        """
        plan = plan_outputs(
            arguments.inputs,
            arguments.out,
            suffixes=IMAGE_SUFFIXES,
            suffix_for=lambda _: suffix,
            **on_existing(arguments),
        )
        process_each(plan, work)

    def build_page(self, page: Page) -> None:
        """Add Gradio's fields and at least one button to `page`. Import Gradio here, since only `serve` needs it.

        Without this method, each file, number, choice and switch among the arguments of `predict` gets a field.
        """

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
