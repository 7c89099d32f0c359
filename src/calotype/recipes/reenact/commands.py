"""The reenact recipe's flags."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from calotype.engine.contract.commands import Commands
from calotype.errors import UsageError
from calotype.recipes.reenact.modes import MODES


def _add_detector(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--detector", type=Path, metavar="FILE.onnx", help="a YuNet face detector, in place of the built-in one"
    )


class ReenactCommands(Commands):
    summary = "give a portrait the head pose or the expression of another video"

    def add_predict_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--source", type=Path, required=True, metavar="PATH", help="the image or video to change")
        add("--driving", type=Path, required=True, metavar="PATH", help="the image or video that lends its motion")
        add("--pose", type=Path, metavar="PATH", help="take the pose from here, and only the expression from --driving")
        add("--mode", choices=MODES, default="both", help="what to transfer (default: both)")
        add(
            "--relative",
            action="store_true",
            help="add the driver's movement since its first frame to the source's own",
        )
        add("--no-crop", action="store_true", help="the inputs are face crops already")
        for name in ("source", "driving", "pose"):
            flag = "--box" if name == "source" else f"--{name}-box"
            add(flag, metavar="LEFT,TOP,SIDE", help=f"the square around the head in --{name}, in pixels")
        _add_detector(parser)

    def predict(self, model: Any, arguments: Namespace) -> None:
        from calotype.media.faces.boxes import Box
        from calotype.media.faces.detection import load_detector
        from calotype.recipes.reenact.files import transfer
        from calotype.recipes.reenact.footage import Footage

        if arguments.pose_box and not arguments.pose:
            raise UsageError("--pose-box needs --pose. Use --driving-box for the box in --driving.")
        detector = None if arguments.no_crop else load_detector(arguments.detector)

        def footage(path: Path, box: str | None) -> Footage:
            return Footage(path, detector, None if box is None else Box.parse(box))

        transfer(
            model,
            footage(arguments.source, arguments.box),
            footage(arguments.driving, arguments.driving_box),
            arguments.pose and footage(arguments.pose, arguments.pose_box),
            out=arguments.out,
            mode=arguments.mode,
            relative=arguments.relative,
            overwrite=arguments.overwrite,
        )

    def add_prepare_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("sources", nargs="+", type=Path, metavar="SOURCE", help="videos or folders of them")
        add("--size", type=int, default=256, metavar="N", help="the side of the face clips (default: 256)")
        _add_detector(parser)

    def prepare(self, arguments: Namespace) -> None:
        from calotype.media.faces.detection import load_detector
        from calotype.recipes.reenact.preparation import prepare

        detector = load_detector(arguments.detector)
        prepare(arguments.sources, arguments.out, arguments.size, detector, overwrite=arguments.overwrite)
