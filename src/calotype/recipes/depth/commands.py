"""`calotype predict depth`, and the flags of `calotype eval depth`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from math import inf
from pathlib import Path
from typing import Any

from calotype.engine.contract.commands import Commands
from calotype.recipes.depth.models import MODELS

_UNITS = "steps per metre in the depth files: 1000 for millimetres, 5000 for TUM, 256 for KITTI"
_RAW = "run the bare network: do not thin the input, fit its range or keep the measured pixels"


class DepthCommands(Commands):
    summary = "complete sparse or holed depth, guided by a colour image"
    models = MODELS

    def add_predict_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--color", type=Path, required=True, metavar="PATH", help="a colour image, or a folder of them")
        add("--depth", type=Path, required=True, metavar="PATH", help="its depth map, or a folder of them")
        add("--units", type=_units, default=1000.0, metavar="N", help=f"{_UNITS} (default: 1000)")
        add("--intrinsics", type=Path, metavar="FILE", help="the camera matrix, for --out FILE.ply")
        add("--raw", action="store_true", help=_RAW)
        add("--preview", type=Path, metavar="PATH", help="also write the result in colour: a file or a folder")

    def predict(self, model: Any, arguments: Namespace) -> None:
        from calotype.recipes.depth.files import complete_files

        options = {name: getattr(arguments, name) for name in ("units", "intrinsics", "raw", "preview")}
        complete_files(model, arguments.color, arguments.depth, arguments.out, overwrite=arguments.overwrite, **options)

    def add_eval_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--raw", action="store_true", default=None, help=_RAW)
        add("--units", type=_units, metavar="N", help=f"{_UNITS} (default: as in training)")
        add("--points", type=int, metavar="N", help="draw N input points (default: the sparse maps, else 500)")
        add("--holes", type=int, metavar="N", help="cut N squares from the dense map, and score their filling")

    def eval_overrides(self, arguments: Namespace) -> dict[str, Any]:
        flags = {f"evaluation.{name}": getattr(arguments, name) for name in ("raw", "points", "holes")}
        flags["data.units"] = arguments.units
        return {key: value for key, value in flags.items() if value is not None}


def _units(text: str) -> float:
    try:
        if 0 < (units := float(text)) < inf:
            return units
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a number above 0. Millimetres are 1000.")
