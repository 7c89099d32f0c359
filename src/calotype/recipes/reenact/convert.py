"""The checkpoints of DPE's release, and of LIA, from which it starts."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from calotype.engine.config.resolve import resolve
from calotype.engine.config.settings import Overrides
from calotype.engine.contract.recipe import Converted
from calotype.errors import CalotypeError, UsageError
from calotype.media.weights.torch_files import read_torch_file, unwrap_tensors
from calotype.nn.weights import load_strictly
from calotype.recipes.reenact.networks import KINDS
from calotype.recipes.reenact.prediction import ReenactModel
from calotype.recipes.reenact.settings import ReenactSettings

log = logging.getLogger(__name__)

_UNUSED = re.compile(r"\.kernel$|\.noise\.weight$|\.to_rgb1\.")
_LIA_PARTS = {"enc.net_app.": "enc.net_app.", "enc.fc.": "mlp.", "dec.direction.": "dir."}
_RENAMES = [
    # The released demos take expression from the tensors named "pose", and pose from those named "exp".
    (r"^dec_pose\.", "expression."),
    (r"^dec_exp\.", "pose."),
    (r"^mlp_pose\.", "expression.offset."),
    (r"^mlp_exp\.", "pose.offset."),
    (r"^mlp\.", "motion.magnitudes."),
    (r"^dir\.weight", "motion.directions"),
    (r"^enc\.net_app\.convs\.(\d+)\.weight", "encoder.to_code.weight"),
    (r"^enc\.net_app\.convs\.", "encoder.trunk."),
    (r"^convs\.", "trunk."),
    (r"(trunk\.0|skip)\.\d\.", r"\1."),
    (r"\.conv1\.\d\.", ".first."),
    (r"\.conv2\.\d\.", ".second."),
    (r"^final_conv\.\d", "conv"),
    (r"^final_linear\.0", "hidden"),
    (r"^final_linear\.1", "to_logit"),
    (r"\.input\.input", ".constant"),
    (r"\.conv\.modulation\.", ".style."),
    (r"\.(conv|conv\.0|activate)\.(weight|bias)", r".\2"),
    (r"\.conv\.1\.bias", ".inner_bias"),
    (r"\.conv1\.", ".start."),
    (r"\.to_(flow|rgb)s\.(\d+)\.", r".levels.\2.to_\1."),
]


def our_name(name: str) -> str:
    """Translate the name of a tensor of the original's generator or discriminator."""
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)
    return re.sub(r"\.convs\.(\d{1,2})\.", _level_name, name)


def _level_name(match: re.Match[str]) -> str:
    """The original numbers a decoder's convolutions in one list, two to a level."""
    level, is_second = divmod(int(match[1]), 2)
    return f".levels.{level}.{'conv' if is_second else 'up'}."


def translate(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the original's generator or discriminator in our names and shapes."""
    weights = {}
    for theirs, tensor in tensors.items():
        if _UNUSED.search(theirs):
            continue
        name = our_name(theirs)
        tensor = tensor.squeeze(0) if tensor.ndim == 5 else tensor
        if name.endswith("bias"):
            tensor = tensor.flatten()
        elif tensor.ndim == 4 and name.endswith(".up.weight"):
            tensor = tensor.transpose(0, 1)
        elif tensor.ndim == 4 and name.endswith(("to_flow.weight", "to_rgb.weight")):
            tensor = tensor.flatten(1)
        weights[name] = tensor
    return weights


def read_original(path: Path, overrides: Overrides) -> Converted:
    content = read_torch_file(path)
    tensors = unwrap_tensors(content.get("gen", content) if isinstance(content, Mapping) else content, path)
    is_lia = "dec.direction.weight" in tensors
    if is_lia:
        tensors = {
            ours + name.removeprefix(theirs): tensor
            for name, tensor in tensors.items()
            for theirs, ours in _LIA_PARTS.items()
            if name.startswith(theirs)
        }
    weights = translate(tensors)
    settings = resolve(ReenactSettings, _shape(weights, path), overrides)
    if not KINDS[settings.network.kind].takes_original_weights:
        raise UsageError(f"{path} holds DPE's networks, which are not {settings.network.kind}. Leave out network.kind.")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        model = ReenactModel(settings, {"untrained_decoders": True} if is_lia else {})
    if is_lia:
        log.warning("%s is LIA's model, which has neither of DPE's decoders. Train it with --init.", path)
        fresh = model.generator.state_dict().items()
        weights |= {name: tensor for name, tensor in fresh if name.startswith(("expression.", "pose."))}
    load_strictly(model.generator, weights, path)
    step = int(path.stem) if re.fullmatch(r"[0-9]{1,9}", path.stem) and not is_lia else 0
    if is_lia:
        return Converted(model, f"{path.name}, of LIA (Wang et al., 2022)", "LIA's own terms", step)
    licence = "MIT by DPE's licence file, but non-commercial use only by its README"
    return Converted(model, f"{path.name}, of DPE (Pang et al., 2023)", licence, step)


def _shape(weights: Mapping[str, Tensor], path: Path) -> Overrides:
    directions = weights.get("motion.directions")
    halvings = sum(name.startswith("encoder.") and name.endswith(".skip.weight") for name in weights)
    if directions is None or directions.ndim != 2 or not 2 <= halvings <= 8:
        raise CalotypeError(f"{path} holds neither DPE's generator nor LIA's. Give a file such as dpe.pt or vox.pt.")
    return {"size": 4 << halvings, "network.width": len(directions), "network.motion": directions.shape[1]}
