"""calotype convert: turn an original release's weights into a model file."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from calotype.cli import options
from calotype.engine.contract.registry import find_recipe
from calotype.errors import CalotypeError


def add_arguments(parser: ArgumentParser, words: Sequence[str]) -> None:
    options.add_recipe(parser)
    parser.add_argument("original", type=Path, metavar="ORIGINAL", help="the original's checkpoint or run folder")
    options.add_output(parser, "MODEL", "the .safetensors file to write")
    options.add_set(parser)


def run(arguments: Namespace) -> None:
    from calotype.atomic import write_bytes
    from calotype.engine.config.resolve import flatten
    from calotype.engine.storage.model_file import encode_model, header_for
    from calotype.media.files.outputs import check_output

    if not arguments.original.exists():
        raise CalotypeError(f"{arguments.original} does not exist. Give the original's checkpoint or run folder.")
    check_output(arguments.out, inputs=[arguments.original], overwrite=arguments.overwrite)
    recipe = find_recipe(arguments.recipe)
    overrides: dict[str, Any] = {}
    for assignment in options.assignments(arguments):
        overrides |= flatten(assignment)
    converted = recipe.convert(arguments.original, overrides)
    header = header_for(
        recipe, converted.model, origin=converted.origin, licence=converted.licence, step=converted.step
    )
    write_bytes(arguments.out, encode_model(header, converted.model.state_dict()))
    print(f"Wrote {arguments.out}\nOrigin: {converted.origin}\nLicence: {converted.licence}")
