"""Reading DeepDeblur's, NAFNet's and FFTformer's releases, and spandrel's files. Sizes follow from the tensors."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from calotype.engine.config.resolve import resolve
from calotype.engine.config.settings import Overrides
from calotype.engine.contract.recipe import Converted
from calotype.engine.storage.foreign_files import UNKNOWN_TERMS, UnknownNetwork
from calotype.errors import CalotypeError
from calotype.media.files.finding import find_files
from calotype.media.weights.torch_files import read_torch_file, unwrap_tensors
from calotype.nn.weights import check_weights, load_strictly
from calotype.recipes.deblur.prediction import DeblurModel
from calotype.recipes.deblur.settings import PRESETS, DeblurSettings
from calotype.restoration.architectures import Recognised, recognise

log = logging.getLogger(__name__)

_EPOCH_FILE = re.compile(r"model-([0-9]+)\.pt", re.IGNORECASE)
_RENAMES = {
    r"^body_models\.(\d+)\.body\.": r"scales.\1.",
    r"\.body\.0\.": ".first.",
    r"\.body\.2\.": ".second.",
}
_ENLARGER = re.compile(r"^conv_end_models\.(\d{1,3})\.uppath\.0\.")
_TERMS = "MIT (the release's code). The data that the weights learnt from has its own terms."


def read_original(source: Path, overrides: Overrides) -> Converted:
    path = _latest_epoch(source) if source.is_dir() else source
    content = read_torch_file(path)
    if isinstance(content, Mapping) and "G" in content:
        if "D" in content:
            log.info("Leaving out the discriminator of %s: only training uses it.", path)
        content = content["G"]
    weights = unwrap_tensors(content, path)
    if _is_kernel(weights.get("body_models.0.body.0.weight")):
        weights = rename_generator(weights)
        origin, layers = "DeepDeblur-PyTorch", [_multiscale_settings(weights)]
    elif _is_kernel(weights.get("intro.weight")):
        origin, layers = "NAFNet", [PRESETS["nafnet"], _nafnet_settings(weights)]
        weights = {f"net.{name}": tensor for name, tensor in weights.items()}
    elif _is_kernel(weights.get("patch_embed.proj.weight")) and "refinement.0.ffn.fft" in weights:
        origin, layers = "FFTformer", [PRESETS["nafnet"], _fftformer_settings(weights)]
        weights = {f"net.{name}": tensor for name, tensor in weights.items()}
    else:
        return _read_spandrel(path, overrides)
    try:
        resolve(DeblurSettings, *layers)
    except CalotypeError as error:
        raise CalotypeError(f"{path} is not a whole {origin} network of a size that can be built. {error}") from None
    settings = resolve(DeblurSettings, *layers, overrides)
    with torch.device("meta"):  # A few tensors could describe a network too large to allocate.
        check_weights(DeblurModel(settings, {}).generator.state_dict(), weights, path)
    model = DeblurModel(settings, {})
    load_strictly(model.generator, weights, path)
    return Converted(model, origin=f"{origin}, {path.name}", licence=_TERMS)


def deblurring_parts(found: Recognised) -> tuple[Overrides, dict[str, Tensor]]:
    """The settings and the generator's weights of a network that keeps an image's size."""
    network = {"kind": "spandrel", "architecture": found.architecture, "options": found.options}
    return {"network": network}, {f"network.net.{name}": tensor for name, tensor in found.weights.items()}


def _read_spandrel(path: Path, overrides: Overrides) -> Converted:
    try:
        found = recognise(path)
    except UnknownNetwork:
        raise CalotypeError(
            f"{path} holds neither DeepDeblur's generator nor a network that spandrel knows. Give a run folder of "
            "DeepDeblur, its models/model-N.pt, or a file such as NAFNet's."
        ) from None
    if found.scale > 1:
        raise CalotypeError(f"{path} enlarges {found.scale} times, which deblur does not. Give it as --model as it is.")
    settings, weights = deblurring_parts(found)
    model = DeblurModel(resolve(DeblurSettings, settings, overrides), {})
    load_strictly(model.generator, weights, path)
    return Converted(model, origin=f"{found.architecture}, {path.name}", licence=UNKNOWN_TERMS)


def rename_generator(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Give DeepDeblur's tensors the names that they have in `MultiScale`."""

    def rename(name: str) -> str:
        for pattern, replacement in _RENAMES.items():
            name = re.sub(pattern, replacement, name)
        return _ENLARGER.sub(lambda match: f"enlargers.{int(match[1]) - 1}.", name)

    return {rename(name): tensor for name, tensor in weights.items()}


def _latest_epoch(folder: Path) -> Path:
    matches = {path: _EPOCH_FILE.fullmatch(path.name) for path in find_files(folder, {".pt"})}
    epochs = {path: int(match[1]) for path, match in matches.items() if match}
    if not epochs:
        raise CalotypeError(f"There is no models/model-N.pt in {folder}. Give a run folder, or one weights file.")
    runs = sorted({path.parent for path in epochs})
    if len(runs) > 1:
        raise CalotypeError(f"{folder} holds several runs, such as {runs[0]} and {runs[1]}. Give one of them.")
    latest = max(epochs, key=epochs.__getitem__)
    log.info("Reading the latest epoch, %s.", latest)
    return latest


def _multiscale_settings(weights: Mapping[str, Tensor]) -> Overrides:
    features, _, kernel_size, _ = weights["scales.0.0.weight"].shape
    sizes = {"scales": _count(weights, "scales."), "blocks": _count(weights, "scales.0.") - 2}
    return {"network": {"width": features, "kernel_size": kernel_size, **sizes}}


def _nafnet_settings(weights: Mapping[str, Tensor]) -> Overrides:
    def blocks(side: str) -> list[int]:
        return [_count(weights, f"{side}.{level}.") for level in range(_count(weights, f"{side}."))]

    network = {
        "width": len(weights["intro.weight"]),
        "encoder_blocks": blocks("encoders"),
        "middle_blocks": _count(weights, "middle_blks."),
        "decoder_blocks": blocks("decoders"),
    }
    return {"network": network}


def _fftformer_settings(weights: Mapping[str, Tensor]) -> Overrides:
    network = {
        "kind": "fftformer",
        "width": len(weights["patch_embed.proj.weight"]),
        "encoder_blocks": [_count(weights, f"encoder_level{level}.") for level in (1, 2, 3)],
        "middle_blocks": _count(weights, "refinement."),
    }
    return {"network": network}


def _count(weights: Mapping[str, Tensor], prefix: str) -> int:
    return len({name.removeprefix(prefix).partition(".")[0] for name in weights if name.startswith(prefix)})


def _is_kernel(tensor: Tensor | None) -> bool:
    return tensor is not None and tensor.ndim == 4
