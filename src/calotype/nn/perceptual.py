"""Perceptual distances: two to train on, and LPIPS to score with."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.errors import CalotypeError
from calotype.media.weights.alexnet import fetch_alexnet
from calotype.media.weights.torch_files import read_tensors
from calotype.nn.backbones import load_backbone, normalise_for
from calotype.nn.pictures import from_signed
from calotype.nn.precision import at_least_fp32, full_precision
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
        self.pretrained_cfg = whole.pretrained_cfg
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


def _load_stages(name: str) -> nn.Module:
    if Path(name).name.startswith("vgg"):
        # timm builds the classifier before it drops it, which at full width takes seconds.
        return _Vgg(load_backbone(name, features_only=True, mlp_ratio=0.001))
    return load_backbone(name, features_only=True)


class PerceptualLoss(nn.Module):
    """The mean absolute difference between two images' maps in a frozen backbone, averaged over its stages."""

    def __init__(self, backbone: str = "timm/vgg19.tv_in1k") -> None:
        """`backbone` is a convolutional timm model on the Hugging Face hub, or a weights file named after one."""
        super().__init__()
        self.backbone = _load_stages(backbone)

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        """Compare `output` with `target`, which gets no gradient. Both are N x 3 (or 1) x H x W in 0..1."""
        with torch.no_grad():
            wanted = self._maps(target)
        errors = [functional.l1_loss(ours, theirs) for ours, theirs in zip(self._maps(output), wanted, strict=True)]
        return torch.stack(errors).mean()

    def _maps(self, images: Tensor) -> list[Tensor]:
        return [at_least_fp32(each) for each in self.backbone(normalise_for(self.backbone, images))]


def _load(name: str, smallest: int) -> nn.Module:
    network = _load_stages(name)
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
            if self.backbone is None:
                maps.append(scaled)
            else:
                maps += self.backbone(normalise_for(self.backbone, from_signed(scaled)))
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
