"""The flags of `calotype predict` for any image model. This module imports without torch."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from calotype.engine.contract.commands import Commands, on_existing
from calotype.errors import UsageError

_SMALLEST_TILE = 8  # Each is computed with a wide margin, so smaller ones would never finish.


class ImageCommands(Commands):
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

    def predict(self, model: Any, arguments: Namespace) -> None:
        from calotype.restoration.files import restore_files
        from calotype.restoration.model import ImageModel, has_own_predict

        if isinstance(model, ImageModel) and not has_own_predict(model):
            restore_files(*self._restorer_and_plan(model, arguments), keep_location=arguments.keep_location)
            return
        given = arguments.strength, arguments.format, arguments.keep_location, arguments.tile, arguments.ensemble
        if given != (1, "png", False, None, False):
            raise UsageError(
                f"{type(model).__name__} has a `predict` of its own. "
                "Leave out --strength, --format, --keep-location, --tile and --ensemble."
            )
        super().predict(model, arguments)

    def _restorer_and_plan(self, model: Any, arguments: Namespace) -> tuple[Any, list[tuple[Path, Path]]]:
        from calotype.restoration.files import plan_files

        if arguments.tile is not None and arguments.tile < _SMALLEST_TILE:
            raise UsageError(f"--tile is at least {_SMALLEST_TILE}, not {arguments.tile}. Give a side such as 512.")
        restorer = model.make_restorer(tile=arguments.tile, ensemble=arguments.ensemble, strength=arguments.strength)
        plan = plan_files(arguments.inputs, arguments.out, image_format=arguments.format, **on_existing(arguments))
        return restorer, plan
