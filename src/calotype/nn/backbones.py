"""Pretrained networks for perceptual losses and scores."""

import re
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from calotype.errors import CalotypeError
from calotype.media.weights import hub
from calotype.media.weights.torch_files import read_tensors
from calotype.nn.weights import load_strictly

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")
_REMEDY = (
    "Name a timm model on the Hugging Face hub, such as timm/resnet18.a1_in1k, or a weights file whose name "
    "starts with its architecture, such as resnet18.safetensors."
)


def load_backbone(name: str, **timm_options: Any) -> nn.Module:
    """Return a frozen timm model in evaluation mode, with every weight taken from the hub or a local file.

    It takes images from `normalise_for`. `timm_options` go to `timm.create_model`: `features_only=True`, for example.
    """
    import timm

    path = Path(name).expanduser()
    local = path.suffix.lower() in _SUFFIXES or not _HUB_NAME.fullmatch(name)
    if local and not path.is_file():
        raise CalotypeError(f"There is no backbone file {name}. {_REMEDY}")
    architecture, tag, *_ = [*re.split(r"[.-]", path.name), ""]
    if not timm.is_model(architecture):
        raise CalotypeError(f"The backbone {name} does not start with one of timm's architectures. {_REMEDY}")
    weights = read_tensors(path if local else _download(name))
    # The tag picks the config, and with it the normalisation. Without one, timm takes the architecture's default.
    tagged = f"{architecture}.{tag}"
    known = tagged if tagged in timm.models.get_arch_pretrained_cfgs(architecture) else architecture
    if architecture.startswith("vit_"):
        timm_options = {"dynamic_img_size": True} | timm_options
    with torch.random.fork_rng(devices=[]):
        network: nn.Module = timm.create_model(known, **timm_options)
    # Feature extractors turn some dots of a name into underscores, drop the layers that they do not use, and
    # keep a transformer under "model".
    found = {f"{above}{key}".replace(".", "_"): tensor for key, tensor in weights.items() for above in ("model.", "")}
    chosen = {
        key: found.get(key.replace(".", "_"), tensor)
        for key, tensor in network.state_dict().items()
        if key.replace(".", "_") in found or key.endswith("num_batches_tracked")
    }
    load_strictly(network, chosen, name)
    return network.eval().requires_grad_(False)


def normalise_for(backbone: Any, images: Tensor) -> Tensor:
    """Bring N x 3 (or 1) x H x W images in 0..1 to the scale that `backbone` was trained on."""
    config = backbone.pretrained_cfg
    channels = zip(images.expand(-1, 3, -1, -1).unbind(1), config["mean"], config["std"], strict=True)
    planes = [(plane - mean) / spread for plane, mean, spread in channels]
    return torch.stack(planes, -1).permute(0, 3, 1, 2)


def imagenet_normalise(images: Tensor) -> Tensor:
    """Bring N x 3 x H x W images in 0..1 to the scale that ImageNet networks were trained on."""
    red, green, blue = images.unbind(1)
    planes = [(red - 0.485) / 0.229, (green - 0.456) / 0.224, (blue - 0.406) / 0.225]
    return torch.stack(planes, -1).permute(0, 3, 1, 2)


def _download(name: str) -> Path:
    try:
        return hub.download(name, "model.safetensors")
    except CalotypeError as error:
        raise CalotypeError(f"The backbone {error} {_REMEDY}") from error
