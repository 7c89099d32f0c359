"""Reads the checkpoints of the original release, which is written in Paddle."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from calotype.engine.config.resolve import resolve
from calotype.engine.config.settings import Overrides
from calotype.engine.contract.recipe import Converted
from calotype.errors import CalotypeError
from calotype.media.files.finding import find_files
from calotype.media.weights.paddle import read_pdparams
from calotype.nn.weights import load_strictly
from calotype.recipes.font.prediction import FontModel
from calotype.recipes.font.settings import FontSettings

log = logging.getLogger(__name__)

_UNUSED = re.compile(r"(component_encoder\.body|content_encoder\.net)\.0\.norm\..*|.*\.weight_v")
_RENAMES = {
    r"^component_encoder\.body": "reference_encoder",
    r"^content_encoder\.net": "content_encoder",
    r"^decoder\.layers\.7": "last",
    r"^decoder\.layers": "decoder",
    r"\.integrate_layer": "",
    r"^linears_": "attention.",
    r"^fc": "attention.join",
    r"^layer_norm": "attention.norm",
    r"^feats": "features",
    r"^projD\.font_emb": "fonts",
    r"^projD\.char_emb": "characters",
    r"\.(scale|weight_orig)$": ".weight",
    r"\.weight_u$": ".spectral.u",
    r"\._mean$": ".running_mean",
    r"\._variance$": ".running_var",
}


def our_name(name: str) -> str:
    for pattern, replacement in _RENAMES.items():
        name = re.sub(pattern, replacement, name)
    return name


def our_weights(original: Mapping[str, np.ndarray]) -> dict[str, Tensor]:
    """The tensors of a generator or a discriminator, under our names and in PyTorch's layout."""
    weights = {}
    for name, array in original.items():
        if not _UNUSED.fullmatch(name):
            is_linear = name.startswith(("linears_", "fc."))
            weights[our_name(name)] = torch.from_numpy(np.array(array.T if is_linear else array, np.float32))
        if name.endswith("._mean"):
            weights[our_name(name).replace("running_mean", "num_batches_tracked")] = torch.tensor(0)
    return weights


def convert(original: Path, overrides: Overrides) -> Converted:
    path = _latest(original) if original.is_dir() else original
    sections, step = read_pdparams(path)
    section = next((name for name in ("generator_ema", "generator", "") if name in sections), None)
    weights = {} if section is None else our_weights(sections[section])
    first = weights.get("reference_encoder.0.conv.weight")
    if first is None or first.ndim != 4:
        raise CalotypeError(f"{path} holds no FsFont generator. Give a checkpoint that its training wrote.")
    if section == "generator_ema":
        log.info("Using the averaged (EMA) weights of %s.", path)
    found: dict[str, Any] = {"network.width": len(first), "network.clip_input": True}
    for network, block in {"reference_encoder": "1", "content_encoder": "1", "decoder": "4"}.items():
        norm = "instance" if f"{network}.{block}.norm.weight" in weights else "none"
        found[f"network.{network}.norm"] = "batch" if f"{network}.{block}.norm.running_var" in weights else norm
    model = FontModel(resolve(FontSettings, found, overrides), {})
    load_strictly(model.generator, weights, path)
    log.info(
        "The file does not record its size, heads or activations. If they were not the shipped example's, "
        "give them with --set, as in --set size=64."
    )
    licence = "that of whoever trained them, and of the fonts they were trained on (FsFont's code is MIT)"
    return Converted(model, f"FsFont checkpoint {path.name}", licence, step)


def _latest(folder: Path) -> Path:
    found = find_files(folder, {".pdparams"})
    if len({path.parent for path in found}) != 1:
        raise CalotypeError(f"{folder} should hold the .pdparams files of one run. Name the file instead.")
    return next((path for path in found if path.stem == "last"), found[-1])
