"""The face recipe's part of the command line."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from calotype.engine.contract.commands import Commands, on_existing
from calotype.errors import UsageError
from calotype.recipes.face.models import MODELS


class FaceCommands(Commands):
    summary = "draw faces by attribute, and edit the attributes of a photo (LittleGAN)"
    models = MODELS

    def add_predict_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add(
            "photos",
            nargs="*",
            type=Path,
            metavar="PHOTO",
            help="images or folders to edit; without any, faces are drawn",
        )
        add("--attribute", action="append", default=[], metavar="NAME=0..1", help="how much of an attribute to ask for")
        add("--seed", type=int, metavar="N", help="the seed of the drawn faces (default: a new one)")
        add("--count", type=int, metavar="N", help="how many faces to draw (default: 1)")
        add("--labels", type=Path, metavar="TABLE", help="draw faces under the rows of this attribute table")
        add("--sweep", metavar="NAME", help="make each result a strip in which this attribute goes from 0 to 1")
        add("--strength", type=float, metavar="X", help="scale the edit (default: the model's edit_strength)")
        add("--scores", action="store_true", help="write the discriminator's scores of each photo as JSON")
        add("--no-crop", action="store_true", help="the face is in the photo's central square")
        add("--face", type=_face, metavar="N|all", help="which face, from 1 on the left (default: the largest)")
        add(
            "--box",
            metavar="LEFT,TOP,SIDE",
            help="the square around the head, in pixels; if negative, as --box=-9,0,99",
        )

    def predict(self, model: Any, arguments: Namespace) -> None:
        from calotype.media.faces.boxes import Box
        from calotype.recipes.face import files

        attributes = parse_attributes(arguments.attribute)
        model.target_attributes(attributes)  # A wrong name or value is refused before any file is opened.
        out, existing, sweep = arguments.out, on_existing(arguments), arguments.sweep
        if not arguments.photos:
            _refuse(arguments, ("scores", "no_crop", "face", "box", "strength"), "needs a PHOTO")
            seed, count, table = arguments.seed, arguments.count, arguments.labels
            files.draw(model, attributes, out, seed=seed, count=count, table=table, sweep=sweep, **existing)
            return
        _refuse(arguments, ("seed", "count", "labels"), "is for drawing faces, and does not go with a PHOTO")
        box = None if arguments.box is None else Box.parse(arguments.box)
        where = {"crop": not arguments.no_crop, "face": arguments.face, "box": box}
        if arguments.face == "all":
            _refuse(arguments, ("scores", "sweep"), "takes one face, and does not go with --face all")
        if arguments.scores:
            _refuse(arguments, ("attribute", "sweep", "strength"), "does not go with --scores, which edits nothing")
            files.score(model, arguments.photos, out, where=where, **existing)
        else:
            if arguments.strength is not None:
                model.set_strength(arguments.strength)
            files.edit(model, arguments.photos, attributes, out, sweep=sweep, where=where, **existing)

    def add_prepare_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("sources", nargs="+", type=Path, metavar="SOURCE", help="photos or folders of them")
        add("--size", type=int, default=128, metavar="N", help="the side of the crops (default: 128)")
        add(
            "--attribute",
            action="append",
            default=[],
            metavar="NAME",
            help="add Smiling or Mouth_Open, model-labelled from the face mesh (default: both, unless labels are kept)",
        )
        add("--keep-labels", action="store_true", help="take over the source's attribute table, or its class folders")

    def prepare(self, arguments: Namespace) -> None:
        from calotype.recipes.face.preparation import prepare

        switches = {"keep_labels": arguments.keep_labels, "overwrite": arguments.overwrite}
        prepare(arguments.sources, arguments.out, arguments.size, arguments.attribute, **switches)


def _face(text: str) -> int | str:
    try:
        return "all" if text.strip().casefold() == "all" else int(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} should be a whole number, or all") from None


def parse_attributes(texts: list[str]) -> dict[str, float]:
    attributes: dict[str, float] = {}
    for text in texts:
        name, _, value = text.rpartition("=")
        try:
            amount = float(value)
        except ValueError:
            name = ""
        if not name.strip():
            raise UsageError(f"--attribute {text!r} should be NAME=0..1, as in --attribute Smiling=1.")
        if name in attributes:
            raise UsageError(f"--attribute {name} is given twice. Give it once.")
        attributes[name] = amount
    return attributes


def _refuse(arguments: Namespace, flags: tuple[str, ...], reason: str) -> None:
    for flag in flags:
        value = getattr(arguments, flag)
        if value is not None and value is not False and value != []:
            raise UsageError(f"--{flag.replace('_', '-')} {reason}.")
