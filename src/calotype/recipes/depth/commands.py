"""`calotype predict depth` and `prepare depth`, and the flags of `calotype eval depth`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import fields
from math import inf
from pathlib import Path
from typing import Any

from calotype.engine.contract.commands import Commands
from calotype.recipes.depth.models import MODELS

_UNITS = "steps per metre in the depth files: 1000 for millimetres, 5000 for TUM, 256 for KITTI"
_RAW = "run the bare network: do not fit the frame to the model, or keep the measured pixels"
_REJECT = "set aside readings that look wrong, and fill their pixels too"
_MIN_CONFIDENCE = "leave pixels under this, from 0 to 1, out of --out FILE.ply (default: 0.5 with the default model)"
_SENSOR = "simulate the input from the true depth: points, outliers, zones, quarter, lidar, line, fewer-lines or any"


class DepthCommands(Commands):
    summary = "complete sparse or holed depth, guided by a colour image"
    models = MODELS

    def add_predict_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--color", type=Path, required=True, metavar="PATH", help="a colour image, or a folder of them")
        add("--depth", type=Path, required=True, metavar="PATH", help="its depth map or point cloud, or a folder")
        add("--units", type=_units, default=1000.0, metavar="N", help=f"{_UNITS} (default: 1000)")
        add("--intrinsics", type=Path, metavar="FILE", help="the camera matrix, for a point cloud in or out")
        add(
            "--calibration",
            type=Path,
            metavar="PATH",
            help="a matrix from the cloud's axes to the camera's, or KITTI's",
        )
        add("--reject-outliers", action="store_true", help=_REJECT)
        add("--raw", action="store_true", help=_RAW)
        add("--preview", type=Path, metavar="PATH", help="also write the result in colour: a file or a folder")
        add(
            "--confidence", type=Path, metavar="PATH", help="also write each pixel's confidence: .png, .npy or a folder"
        )
        add("--min-confidence", type=_share, metavar="P", help=_MIN_CONFIDENCE)

    def predict(self, model: Any, arguments: Namespace) -> None:
        from calotype.recipes.depth.files import Request, complete_files

        flags = {flag.name: vars(arguments)[flag.name] for flag in fields(Request) if flag.name in arguments}
        complete_files(model, Request(**flags))

    def add_prepare_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("sources", nargs="*", type=Path, metavar="PHOTOS", help="any photos, to texture generated scenes with")
        add("--scenes", type=int, default=3000, metavar="N", help="how many to make for training (default: 3000)")
        add("--seed", type=int, default=0, metavar="N", help="another seed gives other scenes (default: 0)")

    def prepare(self, arguments: Namespace) -> None:
        from calotype.recipes.depth.preparation import prepare_scenes

        options = {name: getattr(arguments, name) for name in ("scenes", "seed", "overwrite")}
        prepare_scenes(arguments.sources, arguments.out, **options)

    def add_eval_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--raw", action="store_true", default=None, help=_RAW)
        add("--units", type=_units, metavar="N", help=f"{_UNITS} (default: as in training)")
        add("--sensor", metavar="NAME", help=_SENSOR)
        add("--reject-outliers", action="store_true", default=None, help=_REJECT)
        add("--points", type=int, metavar="N", help="draw N input points (default: the sparse maps, else 500)")
        add("--holes", type=int, metavar="N", help="cut N squares from the dense map, and score their filling")

    def eval_overrides(self, arguments: Namespace) -> dict[str, Any]:
        names = ("raw", "sensor", "reject_outliers", "points", "holes")
        flags = {f"evaluation.{name}": getattr(arguments, name) for name in names}
        flags["data.units"] = arguments.units
        return {key: value for key, value in flags.items() if value is not None}


def _units(text: str) -> float:
    try:
        if 0 < (units := float(text)) < inf:
            return units
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a number above 0. Millimetres are 1000.")


def _share(text: str) -> float:
    try:
        if 0 <= (share := float(text)) <= 1:
            return share
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a number from 0 to 1.")
