"""A second discriminator, on the features of a frozen network, after Sauer et al., "Projected GANs", 2021."""

from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.adversarial import hinge_loss
from calotype.nn.backbones import load_backbone, normalise_for
from calotype.nn.pictures import from_signed
from calotype.nn.precision import at_least_fp32, full_precision

_STAGES = (1, 2, 3, 4)
_WIDTH = 64
_GRID = 4


class Verdict(NamedTuple):
    discriminator: Tensor
    generator: Tensor
    distances: Tensor
    """Between each real image's features and those of the drawn one in its row."""


class FeatureCritic(nn.Module):
    """Only training uses it."""

    def __init__(self, backbone: str, size: int, attributes: int) -> None:
        super().__init__()
        self.size = size
        self.backbone: Any = load_backbone(backbone, features_only=True, out_indices=_STAGES)
        # On a CPU, depthwise layers pass gradients back far more slowly in bfloat16.
        self._is_depthwise = any(isinstance(each, nn.Conv2d) and each.groups > 1 for each in self.backbone.modules())
        maps = self._features(torch.zeros(1, 3, size, size))
        self.heads = nn.ModuleList(_Head(features.shape[1], features.shape[2], attributes) for features in maps)

    def forward(self, real: Tensor, drawn: Tensor, labels: Tensor) -> Verdict:
        with torch.no_grad():
            real_maps = self._features(real)
        verdicts = []
        for head, of_real, of_drawn in zip(self.heads, real_maps, self._features(drawn), strict=True):
            gaps = (of_drawn - of_real).abs().mean((1, 2, 3)) / (of_real.std((1, 2, 3)) + 1e-6)
            for on_real, on_drawn in zip(head(of_real, labels), head(of_drawn, labels), strict=True):
                verdicts.append((hinge_loss(on_real, on_drawn).mean(), -on_drawn.mean(), gaps))
        return Verdict(*(torch.stack(each).mean(0) for each in zip(*verdicts, strict=True)))

    def _features(self, images: Tensor) -> list[Tensor]:
        images = functional.interpolate(from_signed(images), self.size, mode="bilinear")
        with full_precision(images) if self._is_depthwise else nullcontext():
            return [at_least_fp32(maps) for maps in self.backbone(normalise_for(self.backbone, images))]


class _Head(nn.Module):
    """Judges one stage's map patch by patch, and as a whole together with the labels."""

    def __init__(self, channels: int, side: int, attributes: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList()
        while side > _GRID or not self.stages:
            shrinks = side > _GRID
            convolution = nn.Conv2d(channels, _WIDTH, 4, 2, 1) if shrinks else nn.Conv2d(channels, _WIDTH, 1)
            self.stages.append(nn.Sequential(convolution, nn.GroupNorm(4, _WIDTH), nn.LeakyReLU(0.2, inplace=True)))
            channels, side = _WIDTH, side // 2 if shrinks else side
        self.patches = nn.Conv2d(_WIDTH, 1, 1)
        self.whole = nn.Linear(_WIDTH * side**2, 1 + attributes)

    def forward(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        features = self.stages[0](features)
        patches = self.patches(features)
        for stage in self.stages[1:]:
            features = stage(features)
        logits = at_least_fp32(self.whole(features.permute(0, 2, 3, 1).flatten(1)))
        return at_least_fp32(patches), logits[:, 0] + (logits[:, 1:] * (labels - 0.5)).sum(1)
