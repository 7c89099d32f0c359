"""The model file: one safetensors file whose metadata says what it is."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from torch import Tensor

from calotype.engine.contract.model import Facts, Model
from calotype.engine.contract.registry import RecipeType, name_of
from calotype.errors import CalotypeError
from calotype.media.files.finding import utf8_path
from calotype.nn.weights import with_plain_names

FORMAT_VERSION = 1
MODEL_FILE = "model.safetensors"
METADATA_KEY = "calotype"


class Origin(BaseModel):
    """Where weights come from, and on what terms. `--init` passes both on."""

    origin: str = "trained from scratch"
    licence: str = "not restricted by calotype; the training data's terms may apply"


class Header(Origin):
    format_version: int = FORMAT_VERSION
    recipe: str
    recipe_version: int
    settings: dict[str, Any]
    facts: Facts
    step: int = 0
    validation: dict[str, Any] | None = None
    """The latest validation up to `step`: its own step, scores, baselines and count."""
    checksum: int = 0

    @property
    def shown_facts(self) -> Facts:
        return {name: value for name, value in self.facts.items() if not name.startswith("_")}


def header_for(recipe: RecipeType, model: Model[Any], **more: Any) -> Header:
    settings = model.settings.model_dump(mode="json")
    return Header(recipe=name_of(recipe), recipe_version=recipe.version, settings=settings, facts=model.facts, **more)


def plain_tensors(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Copies that safetensors accepts: on the CPU, contiguous, and sharing no memory."""
    return {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }


def encode_model(header: Header, weights: Mapping[str, Tensor]) -> bytes:
    tensors = plain_tensors(with_plain_names(weights))
    content = header.model_dump(mode="json", exclude={"checksum"})
    content["checksum"] = _checksum(content, tensors)
    return safetensors.torch.save(tensors, {METADATA_KEY: json.dumps(content)})


def locate_model(path: Path) -> Path:
    """Return the model file that an existing file, a checkpoint or a run folder stands for."""
    if path.is_dir() and not (path / MODEL_FILE).is_file():
        raise CalotypeError(
            f"The folder {path} has no {MODEL_FILE}: it is not a run folder, or its run has saved nothing yet. "
            "Weights of an original release need `calotype convert` first. If you meant a model of that name, "
            "work in another folder or, for a recipe's default, leave out --model."
        )
    return path / MODEL_FILE if path.is_dir() else path


def read_model(path: Path) -> tuple[Header, dict[str, Tensor]]:
    """Return a model file's content, checked against its checksum."""
    try:
        with utf8_path(path) as address, safe_open(address, "pt") as file:
            content = _header_content(path, (file.metadata() or {}).get(METADATA_KEY))
            # Copies, since a file that stays mapped cannot be replaced on Windows.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 - not a dictionary
        header = Header.model_validate(content)
    except (SafetensorError, ValidationError, ValueError, RecursionError) as error:
        raise CalotypeError(
            f"{path} is damaged, or is not a calotype model ({str(error).splitlines()[0]}). "
            "Copy it again or, if it holds an original release's weights, use `calotype convert`."
        ) from None
    if content.pop("checksum", None) != _checksum(content, tensors):
        raise CalotypeError(f"{path} is damaged: it does not match its checksum. Copy it again.")
    return header, with_plain_names(tensors)


def refuse_newer(path: Path, kind: str, found: object, known: int) -> None:
    if isinstance(found, int) and found > known:
        raise NewerFormat(
            f"{path} was written by a newer calotype ({kind} version {found}; this one reads up to {known}). "
            "Upgrade calotype."
        )


class NewerFormat(CalotypeError):
    """Not damage: such a file is never set aside or passed over."""


def _header_content(path: Path, text: str | None) -> dict[str, Any]:
    content = json.loads(text) if text else None
    if not isinstance(content, dict):
        raise ValueError("it has no calotype metadata")
    refuse_newer(path, "format", content.get("format_version"), FORMAT_VERSION)
    return content


def _checksum(content: dict[str, Any], tensors: dict[str, Tensor]) -> int:
    value = zlib.crc32(json.dumps(content, sort_keys=True).encode())
    for name in sorted(tensors):
        value = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, value)
    return value
