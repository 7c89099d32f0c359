"""`calotype prepare deblur` and `calotype predict deblur`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from calotype.engine.contract.commands import Commands
from calotype.errors import UsageError
from calotype.recipes.deblur.models import MODELS


class DeblurCommands(Commands):
    summary = "remove motion blur from photos and video"
    models = MODELS

    def add_predict_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="images, videos or folders")
        parser.add_argument(
            "--strength",
            type=float,
            default=1.0,
            metavar="S",
            help="how much of the change to apply, from 0 to 2 (default: 1)",
        )
        parser.add_argument(
            "--format",
            type=lambda text: text.lower().lstrip("."),
            choices=["png", "jpg", "jpeg", "tif", "tiff", "webp", "avif", "same"],
            default="png",
            help="of the images in an --out folder; same keeps each one's own (default: png)",
        )
        parser.add_argument("--keep-location", action="store_true", help="copy a photo's GPS tags to its result")
        parser.add_argument(
            "--save-kernel",
            action="store_true",
            help="also draw each photo's estimated shake, as NAME.kernel.png beside its result",
        )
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
        from calotype.restoration.files import plan_files, restore_files

        if arguments.int8:
            model.quantize()
        restorer = model.restorer(tile=arguments.tile, ensemble=arguments.ensemble, strength=arguments.strength)
        plan = plan_files(arguments.inputs, arguments.out, overwrite=arguments.overwrite, image_format=arguments.format)
        if arguments.save_kernel:
            if not model.generator.needs_kernel:
                raise UsageError("This model estimates no kernel. Leave out --save-kernel, or use the default model.")
            restorer.save_kernels(plan, overwrite=arguments.overwrite)
        restore_files(restorer, plan, keep_location=arguments.keep_location)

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
