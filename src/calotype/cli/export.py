"""calotype export: write a model as an ONNX file, checked in ONNX Runtime."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any

from calotype.cli import options, tables
from calotype.errors import UsageError


def add_arguments(parser: ArgumentParser, words: Sequence[str]) -> None:
    options.add_stored_model(parser)
    options.add_output(parser, "FILE.onnx", "the file to write")


def run(arguments: Namespace) -> None:
    if arguments.out.suffix.lower() != ".onnx":
        raise UsageError(f"--out {arguments.out} should end in .onnx.")

    from calotype.engine.runtime.device import Runtime
    from calotype.engine.storage.load_model import open_model
    from calotype.engine.storage.onnx_export import export_onnx
    from calotype.media.files.outputs import check_output

    stored = open_model(arguments.model, arguments.recipe)
    check_output(arguments.out, inputs=[stored.path], overwrite=arguments.overwrite)
    model, header = stored.build(), stored.header
    model.for_prediction(Runtime())
    metadata = {
        "recipe": header.recipe,
        "origin": header.origin,
        "licence": header.licence,
        "facts": json.dumps(header.shown_facts),
    }
    session, error = export_onnx(model, arguments.out, metadata)
    print(f"Wrote {arguments.out}. In ONNX Runtime it is within {error:.2g} of PyTorch.")
    rows = [_row("input", value) for value in session.get_inputs()]
    rows += [_row("output", value) for value in session.get_outputs()]
    tables.print_table(["", "name", "type", "shape"], rows, text_columns=4)


def _row(role: str, value: Any) -> list[str]:
    element_type = value.type.removeprefix("tensor(").rstrip(")")
    shape = " x ".join(str(side or "any") for side in value.shape)
    return [role, value.name, element_type, shape]
