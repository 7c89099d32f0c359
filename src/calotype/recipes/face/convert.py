"""The original LittleGAN's checkpoints, exports and run folders."""

import logging
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from calotype.engine.config.resolve import resolve
from calotype.engine.config.settings import Overrides
from calotype.engine.contract.recipe import Converted
from calotype.errors import CalotypeError, UsageError
from calotype.media.text.reading import read_text
from calotype.media.text.yaml_json import read_json
from calotype.media.weights.tensorflow import read_bundle
from calotype.nn.weights import check_weights
from calotype.recipes.face.framing import CELEBA_FRAMING
from calotype.recipes.face.networks import ADJUSTERS
from calotype.recipes.face.networks.settings import SHRINKAGE
from calotype.recipes.face.prediction import FaceModel
from calotype.recipes.face.settings import CELEBA_ATTRIBUTES, PAPER_ATTRIBUTES, FaceSettings

log = logging.getLogger(__name__)

_VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"
_LEAVES = {"kernel": "weight", "gamma": "weight", "beta": "bias", "bias": "bias"}
_AXES = {2: (1, 0), 4: (3, 2, 0, 1)}


def _layer_names() -> dict[str, str]:
    """Our name for each of the original's layers. It stores those that the adjuster borrows under the adjuster."""
    names = {
        "generator/dense": "generator.seed.dense",
        "generator/norm": "generator.seed.norm",
        "discriminator/dense_pr": "discriminator.real",
        "discriminator/dense_cond": "discriminator.attributes",
        "adjuster/dense": "adjuster.dense",
        "adjuster/norm": "adjuster.norm",
        "adjuster/conv": "generator.output",
    }
    for stage in range(4):
        for part in ("conv", "norm"):
            names[f"adjuster/encoder/{part}{stage + 1}"] = f"discriminator.encoder.{stage}.{part}"
            names[f"adjuster/decoder/{part}{stage + 1}"] = f"generator.decoder.{stage}.{part}"
    return names


_LAYERS = _layer_names()


def read_original(original: Path, overrides: Overrides) -> Converted:
    index = _find_index(original)
    stored = read_bundle(index, _is_weight)
    weights = rename({key.removesuffix(_VALUE): array for key, array in stored.items()})
    config_path, config = _read_config(index)
    try:
        shapes, count = _measure(weights)
    except LookupError as error:
        raise CalotypeError(f"{index} is not a LittleGAN checkpoint: it lacks {error}. Check the path.") from None
    found = shapes | {"network.adjuster": "published" if config.get("train_adj", True) else "none"}
    if "leaky_alpha" in config:
        found["network.slope"] = config["leaky_alpha"]
    try:
        resolve(FaceSettings, found)
    except UsageError as error:
        raise CalotypeError(f"{index} and {config_path} describe no network that can be built. {error}") from None
    settings = resolve(FaceSettings, found, overrides)
    names = list(settings.data.attributes) or _name_attributes(config, config_path, count)
    if len(set(names)) != count or len(names) != count:
        raise CalotypeError(
            f"{index} has {count} attributes, but they are named {', '.join(names)}. "
            "Name each once, in order, with --set data.attributes=[Name,...]."
        )
    if settings.network.signed_labels:
        log.info("Assuming labels of -1 and 1. If they were 0 and 1, add --set network.signed_labels=false.")
    if ADJUSTERS[settings.network.adjuster] is None:
        weights = {name: tensor for name, tensor in weights.items() if not name.startswith("adjuster.")}

    facts = {"attributes": names, "attribute_shares": [0.5] * count, "framing": list(CELEBA_FRAMING)}
    with torch.device("meta"):  # The sizes are checked before any memory is set aside for them.
        check_weights(FaceModel(settings, facts).state_dict(), weights, index)
    model = FaceModel(settings, facts)
    model.load_state_dict(weights)
    licence = "Those of the data that it was trained on (CelebA: non-commercial research only)"
    return Converted(model, f"LittleGAN checkpoint {index.stem}", licence)


def rename(arrays: dict[str, np.ndarray]) -> dict[str, Tensor]:
    """TensorFlow's tensors under our names and in PyTorch's layout. An unknown name is kept."""
    weights = {}
    for name, array in arrays.items():
        layer, _, leaf = name.rpartition("/")
        ours = f"{_LAYERS[layer]}.{_LEAVES[leaf]}" if layer in _LAYERS and leaf in _LEAVES else name
        weights[ours] = torch.from_numpy(array.transpose(_AXES.get(array.ndim)).copy())
    return weights


def _is_weight(key: str) -> bool:
    networks = ("generator/", "discriminator/", "adjuster/")
    return key.startswith(networks) and key.endswith(_VALUE) and "/.OPTIMIZER_SLOT/" not in key


def _find_index(original: Path) -> Path:
    if not original.is_dir():
        if original.name == "checkpoint":
            return _latest(original)
        index = original.with_name(re.sub(r"\.(index|data-\d+-of-\d+)$", "", original.name) + ".index")
        if index.is_file():
            return index
    else:
        for folder in (original, original / "checkpoint", original / "model"):
            if (folder / "checkpoint").is_file():
                return _latest(folder / "checkpoint")
            if indices := sorted(folder.glob("[!.]*.index")):
                if len(indices) > 1:
                    raise CalotypeError(f"{folder} holds several checkpoints. Name one, such as {indices[-1]}.")
                return indices[0]
    raise CalotypeError(
        f"There is no TensorFlow checkpoint at {original}. Give LittleGAN's run folder, or a file NAME.index."
    )


def _latest(pointer: Path) -> Path:
    named = re.search(r'^model_checkpoint_path: *"([^"\0]{1,4096})"', read_text(pointer), re.MULTILINE)
    # Only the last part counts: the rest is a folder on the machine that trained it.
    name = re.split(r"[/\\]", named[1])[-1] + ".index" if named else None
    if name not in {path.name for path in pointer.parent.iterdir()}:
        raise CalotypeError(f"{pointer} names no checkpoint that lies beside it. Give a file NAME.index instead.")
    return pointer.parent / str(name)


def _read_config(index: Path) -> tuple[Path, dict[str, Any]]:
    folder = index.absolute().parent
    path = folder / "config.json" if (folder / "config.json").is_file() else folder.parent / "config.json"
    if not path.is_file():
        log.warning("There is no config.json near %s, so the original's defaults are assumed.", index)
        return path, {}
    config = read_json(path)
    if not isinstance(config, dict):
        raise CalotypeError(f"{path} is not LittleGAN's config.json: it holds no JSON object. Copy it again.")
    return path, config


def _measure(weights: dict[str, Tensor]) -> tuple[Overrides, int]:
    """The settings that the tensors' shapes imply, and the number of attributes."""
    kernels = [weights[f"generator.decoder.{stage}.conv.weight"].shape for stage in range(4)]
    seed = weights["generator.seed.dense.weight"].shape
    count = weights["discriminator.attributes.bias"].shape[0]
    widths = [kernel[0] for kernel in kernels]
    shapes = {
        "size": SHRINKAGE * round((seed[0] / max(widths[0], 1)) ** 0.5),
        "network.filters": [*widths, kernels[-1][1]],
        "network.kernel_size": kernels[0][2],
        "network.noise": seed[1] - count,
    }
    return shapes, count


def _name_attributes(config: dict[str, Any], path: Path, count: int) -> list[str]:
    """The original knows attributes only as column numbers."""
    columns = config.get("attr")
    if "attr" not in config:
        names = list(PAPER_ATTRIBUTES) if count == len(PAPER_ATTRIBUTES) else [str(n) for n in range(count)]
    elif isinstance(columns, list) and all(type(n) is int and n >= 0 for n in columns):
        celeba = all(column < len(CELEBA_ATTRIBUTES) for column in columns)
        names = [CELEBA_ATTRIBUTES[column] if celeba else str(column) for column in columns]
    else:
        raise CalotypeError(f"In {path}, `attr` should be a list of column numbers. Mend it or copy it again.")
    log.info("Taking the attributes to be %s. To rename them, add --set data.attributes=[Name,...].", ", ".join(names))
    return names
