"""calotype export: write a model for ONNX Runtime, for spandrel, or as a repository of the Hugging Face hub."""

from __future__ import annotations

import json
import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from calotype.cli import options, tables
from calotype.errors import CalotypeError, UsageError

if TYPE_CHECKING:
    from calotype.engine.storage.load_model import StoredModel

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser, words: Sequence[str]) -> None:
    options.add_stored_model(parser)
    options.add_output(
        parser,
        "PATH",
        "FILE.onnx; FILE.safetensors or FILE.pth for spandrel, chaiNNer and ComfyUI; "
        "or a folder for the hub, with a model card",
    )


def run(arguments: Namespace) -> None:
    writers = {".onnx": _write_onnx, ".safetensors": _write_bare, ".pth": _write_bare, "": _write_repository}
    suffix = "" if arguments.out.is_dir() else arguments.out.suffix.lower()
    if suffix not in writers:
        raise UsageError(
            f"--out {arguments.out} should end in .onnx, .safetensors or .pth, or be a folder. "
            "If a folder's name has a dot, make it first."
        )

    from calotype.engine.storage.load_model import open_model

    writers[suffix](open_model(arguments.model, arguments.recipe), arguments.out, arguments.overwrite)


def _write_onnx(stored: StoredModel, out: Path, overwrite: bool) -> None:
    from calotype.engine.runtime.device import Runtime
    from calotype.engine.storage.onnx_export import export_onnx
    from calotype.media.files.outputs import check_outputs

    model = stored.build()
    model.for_prediction(Runtime())
    further = {out.with_stem(f"{out.stem}-{name}"): graph for name, graph in model.further_graphs().items()}
    check_outputs([out, *further], [stored.path], overwrite)
    for path, graph in ({out: model.graph()} | further).items():
        session, error = export_onnx(graph, path, _metadata(stored))
        print(f"Wrote {path}. In ONNX Runtime it is within {error:.2g} of PyTorch.")
        rows = [_row("input", value) for value in session.get_inputs()]
        rows += [_row("output", value) for value in session.get_outputs()]
        tables.print_table(["", "name", "type", "shape"], rows, text_columns=4)


def _write_bare(stored: StoredModel, out: Path, overwrite: bool) -> None:
    from calotype.atomic import write_bytes
    from calotype.media.files.outputs import check_output
    from calotype.restoration.spandrel_export import bare_network

    check_output(out, inputs=[stored.path], overwrite=overwrite)
    bare = bare_network(stored.build())
    write_bytes(out, bare.encoded(out.suffix, _metadata(stored)))
    print(f"Wrote {out}. spandrel opens it as {bare.architecture}, and is within {bare.error:.2g} of calotype.")
    for difference in bare.differences:
        print(difference)


def _write_repository(stored: StoredModel, out: Path, overwrite: bool) -> None:
    from calotype.atomic import write_bytes
    from calotype.cli.model_card import SPANDREL_FILE, model_card
    from calotype.engine.storage.model_file import MODEL_FILE, encode_model
    from calotype.media.files.outputs import check_outputs
    from calotype.restoration.recipe import Spandrel
    from calotype.restoration.spandrel_export import bare_network

    if (out / "checkpoints").is_dir():
        raise CalotypeError(f"{out} is a run folder, whose model would be replaced. Choose another --out.")
    if stored.recipe is Spandrel:
        raise CalotypeError(f"{stored.path} belongs to no recipe. Upload it as it is: hf:OWNER/REPO/FILE opens it.")
    check_outputs([out / name for name in (MODEL_FILE, SPANDREL_FILE, "README.md")], [stored.path], overwrite)
    model = stored.build()
    try:
        bare = bare_network(model)
    except CalotypeError as error:
        bare = None
        log.info("%s is left out. %s", SPANDREL_FILE, error)
    files = {
        MODEL_FILE: encode_model(stored.header, stored.weights),
        "README.md": model_card(out.resolve().name, stored.header, model, bare).encode(),
    }
    if bare:
        files[SPANDREL_FILE] = bare.encoded(".safetensors", _metadata(stored))
    else:
        (out / SPANDREL_FILE).unlink(missing_ok=True)  # An earlier model's.
    for name, content in files.items():
        write_bytes(out / name, content)
    print(f"Wrote {', '.join(files)} in {out}.")
    print(f"Add the training data, the limits and a `license:` to README.md. Then: hf upload OWNER/REPO {out}")


def _metadata(stored: StoredModel) -> dict[str, str]:
    header = stored.header
    return {
        "recipe": header.recipe,
        "origin": header.origin,
        "licence": header.licence,
        "facts": json.dumps(header.shown_facts),
    }


def _row(role: str, value: Any) -> list[str]:
    element_type = value.type.removeprefix("tensor(").rstrip(")")
    shape = " x ".join(str(side or "any") for side in value.shape)
    return [role, value.name, element_type, shape]
