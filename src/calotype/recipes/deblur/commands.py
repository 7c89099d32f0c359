"""`calotype prepare deblur` and `calotype predict deblur`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from calotype.engine.contract.commands import on_existing
from calotype.errors import UsageError
from calotype.recipes.deblur.models import MODELS
from calotype.restoration.commands import ImageCommands


class DeblurCommands(ImageCommands):
    summary = "remove motion blur from photos and video"
    models = MODELS

    def add_predict_arguments(self, parser: ArgumentParser) -> None:
        super().add_predict_arguments(parser)
        parser.add_argument(
            "--save-kernel",
            action="store_true",
            help="also draw each photo's estimated shake, as NAME.kernel.png beside its result",
        )
        parser.add_argument("--int8", action="store_true", help="x86 only: slightly less exact, and sometimes faster")
        parser.add_argument(
            "--no-local-pooling",
            action="store_true",
            help="NAFNet only: pool over the whole image, which cures its rare coloured mosaics",
        )

    def predict(self, model: Any, arguments: Namespace) -> None:
        from calotype.recipes.deblur.prediction import DeblurModel
        from calotype.restoration.files import restore_files

        is_ours = isinstance(model, DeblurModel)  # Or else it is a file of spandrel's that enlarges.
        if not is_ours and (arguments.int8 or arguments.no_local_pooling):
            raise UsageError("This model enlarges. Leave out --int8 and --no-local-pooling.")
        if arguments.save_kernel and not (is_ours and model.generator.needs_kernel):
            raise UsageError("This model estimates no kernel. Leave out --save-kernel, or use the default model.")
        if arguments.int8:
            model.quantize()
        if arguments.no_local_pooling:
            model.pool_globally()
        restorer, plan = self._restorer_and_plan(model, arguments)
        if arguments.save_kernel:
            restorer.save_kernels(plan, overwrite=any(on_existing(arguments).values()))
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
