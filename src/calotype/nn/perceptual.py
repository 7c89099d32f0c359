"""Perceptual distances: a multi-scale one to train on, and LPIPS to score with."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.errors import CalotypeError
from calotype.media.weights.alexnet import fetch_alexnet
from calotype.media.weights.torch_files import read_tensors
from calotype.nn.backbones import imagenet_normalise, load_backbone
from calotype.nn.pictures import from_signed
from calotype.nn.precision import full_precision
from calotype.nn.weights import load_strictly


def shrink(images: Tensor, factor: int) -> Tensor:
    """Blur square images with a Gaussian, with zeros outside, and keep every `factor`-th pixel."""
    if factor == 1:
        return images
    sigma, radius = (factor - 1) / 2, 2 * (factor - 1)
    pixels = torch.arange(images.shape[2], dtype=images.dtype, device=images.device)
    offsets = pixels - pixels[::factor, None]
    taps = torch.arange(-radius, radius + 1, dtype=images.dtype, device=images.device)
    rows = torch.exp(-((offsets / sigma) ** 2) / 2) * (offsets.abs() <= radius)
    rows = rows / torch.exp(-((taps / sigma) ** 2) / 2).sum()
    with full_precision(images):
        return rows @ images @ rows.T


class _Vgg(nn.Module):
    """Gives the first activation of each of a VGG's stages, where timm would give the last."""

    def __init__(self, whole: nn.Module) -> None:
        super().__init__()
        self.parts = nn.ModuleList()
        layers, wanted = [], True
        for layer in whole.children():
            layers.append(layer)
            wanted = wanted or isinstance(layer, nn.MaxPool2d)
            if wanted and isinstance(layer, nn.ReLU):
                self.parts.append(nn.Sequential(*layers))
                layers, wanted = [], False

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = []
        for part in self.parts:
            x = part(x)
            maps.append(x)
        return maps


def _load(name: str, smallest: int) -> nn.Module:
    if Path(name).name.startswith("vgg"):
        # timm builds the classifier before it drops it, which at full width takes seconds.
        network: nn.Module = _Vgg(load_backbone(name, features_only=True, mlp_ratio=0.001))
    else:
        network = load_backbone(name, features_only=True)
    try:
        network(torch.zeros(1, 3, smallest, smallest))
    except (AssertionError, RuntimeError) as error:
        raise CalotypeError(
            f"The backbone {name} cannot take the smallest scale, of {smallest} pixels ({error}). "
            "Lower loss.scales, raise size, or choose a convolutional loss.backbone."
        ) from None
    return network


class Perceptual(nn.Module):
    """Compares images in -1..1 by a frozen backbone's maps or, without one, by their pixels."""

    def __init__(self, backbone: str | None, size: int, scales: int) -> None:
        super().__init__()
        self.factors = [2**scale for scale in range(scales)]
        self.backbone = None if backbone is None else _load(backbone, size // self.factors[-1])

    def forward(self, pairs: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
        """Return mean absolute errors as pairs x scales x maps. Each (output, target) pair's target is fixed.

        A target that stands in several pairs goes through the backbone once.
        """
        targets = {id(target): target for _, target in pairs}
        with torch.no_grad():
            wanted = dict(zip(targets, self._maps(list(targets.values())), strict=True))
        found = self._maps([output for output, _ in pairs])
        errors = []
        for maps, (_, target) in zip(found, pairs, strict=True):
            for ours, theirs in zip(maps, wanted[id(target)], strict=True):
                errors.append(functional.l1_loss(ours, theirs))
        return torch.stack(errors).view(len(pairs), len(self.factors), -1)

    def _maps(self, batches: list[Tensor]) -> list[tuple[Tensor, ...]]:
        """Return each batch's maps at every scale."""
        images, maps = torch.cat(batches), list[Tensor]()
        for factor in self.factors:
            scaled = shrink(images, factor)
            maps += [scaled] if self.backbone is None else self.backbone(imagenet_normalise(from_signed(scaled)))
        by_batch = [whole.chunk(len(batches)) for whole in maps]
        return list(zip(*by_batch, strict=True))


def load_lpips(name: str) -> nn.Module:
    """LPIPS on AlexNet. `name` is "alexnet" to download that network, or else torchvision's file of it."""
    from torchmetrics.functional.image.lpips import _LPIPS

    weights = read_tensors(fetch_alexnet() if name == "alexnet" else Path(name).expanduser())
    with torch.random.fork_rng(devices=[]):
        lpips = _LPIPS(net="alex", pnet_rand=True)
    # Its backbone's names are torchvision's, with another first word.
    theirs = {key: f"features.{key.partition('.')[2]}" for key in lpips.net.state_dict()}
    load_strictly(lpips.net, {key: weights[old] for key, old in theirs.items() if old in weights}, name)
    return lpips.eval()
