"""The reenact recipe's flags."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from calotype.engine.contract.commands import Commands
from calotype.errors import UsageError
from calotype.recipes.reenact.models import MODELS
from calotype.recipes.reenact.modes import MODES, choose_manner


def _add_detector(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--detector", type=Path, metavar="FILE.onnx", help="another YuNet face detector, in place of `yunet`"
    )


def _check_faces(arguments: Namespace) -> None:
    for kind, given in (("box", arguments.pose_box), ("face", arguments.pose_face)):
        if given is not None and not arguments.pose:
            raise UsageError(f"--pose-{kind} needs --pose. Use --driving-{kind} for the {kind} in --driving.")
    numbers = arguments.face, arguments.driving_face, arguments.pose_face
    if arguments.no_crop and any(number is not None for number in numbers):
        raise UsageError("A face crop has one face, so there is none to choose. Leave out --no-crop.")


class ReenactCommands(Commands):
    summary = "give a portrait the head pose or the expression of another video"
    models = MODELS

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
        for part in ("expression", "pose"):
            add(
                f"--{part}-strength",
                type=float,
                default=1.0,
                metavar="0..2",
                help=f"how far the {part} follows (default: 1)",
            )
        add("--no-crop", action="store_true", help="the inputs are face crops already")
        for name, prefix in (("source", "--"), ("driving", "--driving-"), ("pose", "--pose-")):
            either = parser.add_mutually_exclusive_group().add_argument
            either(f"{prefix}face", type=int, metavar="N", help=f"which face of --{name}, from 1 on the left")
            either(f"{prefix}box", metavar="LEFT,TOP,SIDE", help=f"the square around the head in --{name}, in pixels")
        _add_detector(parser)

    def predict(self, model: Any, arguments: Namespace) -> None:
        from calotype.media.faces.boxes import Box
        from calotype.media.faces.detection import load_detector
        from calotype.media.files.finding import IMAGE_SUFFIXES
        from calotype.recipes.reenact.files import transfer
        from calotype.recipes.reenact.footage import Footage

        _check_faces(arguments)
        manner = choose_manner(
            arguments.mode,
            separate_pose=arguments.pose is not None,
            relative=arguments.relative,
            expression_strength=arguments.expression_strength,
            pose_strength=arguments.pose_strength,
        )
        detector = None if arguments.no_crop else load_detector(arguments.detector)
        play_gif = arguments.out.suffix.lower() not in IMAGE_SUFFIXES

        def footage(path: Path, box: str | None, face: int | None, box_flag: str) -> Footage:
            square = None if box is None else Box.parse(box)
            return Footage(path, detector, square, face, play_gif=play_gif, box_flag=box_flag)

        transfer(
            model.animator(manner),
            footage(arguments.source, arguments.box, arguments.face, "--box"),
            footage(arguments.driving, arguments.driving_box, arguments.driving_face, "--driving-box"),
            arguments.pose and footage(arguments.pose, arguments.pose_box, arguments.pose_face, "--pose-box"),
            out=arguments.out,
            overwrite=arguments.overwrite,
        )

    def add_eval_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--portraits", metavar="FOLDER", help="photos for the clips to drive (default: the other people's clips)"
        )

    def eval_overrides(self, arguments: Namespace) -> dict[str, Any]:
        return {} if arguments.portraits is None else {"evaluation.portraits": arguments.portraits}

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
