"""`calotype prepare deblur` and `calotype predict deblur`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from calotype.engine.contract.commands import Commands
from calotype.recipes.deblur.models import MODELS


class DeblurCommands(Commands):
    summary = "remove motion blur from photos and video"
    models = MODELS

    def add_predict_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="images, videos or folders")
        parser.add_argument(
            "--tile",
            type=int,
            metavar="N",
            help="restore at most N x N pixels at once (default: as memory allows)",
        )
        parser.add_argument(
            "--ensemble",
            action="store_true",
            help="average over 8 flips and turns: a little better, 8 times slower",
        )
        parser.add_argument("--int8", action="store_true", help="x86 only: slightly less exact, and sometimes faster")

    def predict(self, model: Any, arguments: Namespace) -> None:
        from calotype.restoration.files import restore_files

        if arguments.int8:
            model.quantize()
        restorer = model.restorer(tile=arguments.tile, ensemble=arguments.ensemble)
        restore_files(restorer, arguments.inputs, arguments.out, overwrite=arguments.overwrite)

    def add_prepare_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "sources",
            nargs="+",
            type=Path,
            metavar="SOURCE",
            help="sharp, high-speed videos, or folders of them",
        )
        parser.add_argument(
            "--frames",
            type=int,
            default=7,
            metavar="N",
            help="frames averaged into one blur; odd (default: 7)",
        )

    def prepare(self, arguments: Namespace) -> None:
        from calotype.recipes.deblur.preparation import prepare_pairs

        prepare_pairs(arguments.sources, arguments.out, frames=arguments.frames, overwrite=arguments.overwrite)
