"""The original release's `enc2d.pth`, `enc3d.pth` and `unet3d.pth`."""

import re
from collections.abc import Callable
from pathlib import Path

from torch import Tensor

from calotype.engine.config.resolve import resolve
from calotype.engine.config.settings import Overrides
from calotype.engine.contract.recipe import Converted
from calotype.errors import CalotypeError
from calotype.media.weights.torch_files import read_tensors
from calotype.nn.weights import load_strictly
from calotype.recipes.depth.prediction import DepthModel
from calotype.recipes.depth.settings import DepthSettings

ORIGIN = "CostDCNet (Kam et al., ECCV 2022), converted from the format of github.com/kamse/CostDCNet"
LICENCE = "AGPL-3.0, as that repository; it also covers weights fine-tuned from these"

_INDOOR_MEDIAN = 2.7  # Metres: a usual frame of NYUv2, on which the released weights were trained.

# Each file's names become ours by these substitutions, in order.
_RENAMES: dict[str, list[tuple[str, str | Callable[[re.Match[str]], str]]]] = {
    "enc2d": [
        (r"^layer(\d)\.(\d)", lambda match: f"blocks.{2 * int(match[1]) - 2 + int(match[2])}"),
        (r"^conv1", "stem.convolution"),
        (r"^norm1", "stem.norm"),
        (r"^conv2", "head"),
        (r"\bconv1", "first.convolution"),
        (r"\bnorm1", "first.norm"),
        (r"\bconv2", "second.convolution"),
        (r"\bnorm2", "second.norm"),
        (r"downsample\.0", "shortcut.convolution"),
        (r"downsample\.1|norm3", "shortcut.norm"),
    ],
    "enc3d": [
        (r"^block(\d)\.0", lambda match: f"blocks.{int(match[1]) - 1}"),
        (r"^conv1", "stem"),
        (r"^bn0\.bn", "stem.norm"),
        (r"^conv2\.kernel", "head"),
        (r"(conv|norm)1", "first"),
        (r"(conv|norm)2", "second"),
        (r"downsample\.\d", "shortcut"),
        (r"\.bn\.", ".norm."),
    ],
    "unet3d": [
        (r"^inc", "down.0"),
        (r"^down(\d)\.maxpool_conv\.1", r"down.\1"),
        (r"^up(\d)\.conv", lambda match: f"up.{int(match[1]) - 2}"),
        (r"\.double_conv", ""),
        (r"conv1", "within.convolution"),
        (r"bn1", "within.norm"),
        (r"conv2", "across.convolution"),
        (r"bn2", "across.norm"),
        (r"^classif0", "head"),
    ],
}


def read_original(folder: Path, overrides: Overrides) -> Converted:
    files = {network: folder / f"{network}.pth" for network in _RENAMES}
    if missing := [path.name for path in files.values() if not path.is_file()]:
        raise CalotypeError(
            f"{folder} is not a folder with {', '.join(missing)}. "
            "Give the folder that holds enc2d.pth, enc3d.pth and unet3d.pth."
        )
    model = DepthModel(resolve(DepthSettings, overrides), {"median_depth": _INDOOR_MEDIAN})
    network = model.network
    modules = [network.get_submodule(name) for name in ("image_encoder", "point_encoder", "unet")]
    for (name, path), module in zip(files.items(), modules, strict=True):
        weights = {_rename(name, key): _as_2d(key, value) for key, value in read_tensors(path).items()}
        load_strictly(module, _without_needless_biases(weights), path)
    return Converted(model, ORIGIN, LICENCE, step=int(weights["down.0.0.within.norm.num_batches_tracked"]))


def _rename(network: str, key: str) -> str:
    for pattern, replacement in _RENAMES[network]:
        key = re.sub(pattern, replacement, key)
    return key


def _as_2d(key: str, tensor: Tensor) -> Tensor:
    """Drop the axes of length 1 from the U-Net's 1x3x3, 3x1x1 and 1x1x1 kernels."""
    if tensor.ndim != 5:
        return tensor
    if "classif" in key:
        return tensor.flatten(1)
    return tensor.squeeze(2 if "conv1" in key else 4)


def _without_needless_biases(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """A bias before batch normalisation only shifts the mean, so move it into the running mean."""
    for key in [key for key in weights if key.endswith("convolution.bias")]:
        mean = key.replace("convolution.bias", "norm.running_mean")
        if mean in weights and weights[mean].shape == weights[key].shape:
            weights[mean] = weights[mean] - weights.pop(key)
    return weights
