"""An adjuster that keeps the person: it adds a change to the photo, and adds nothing if none is asked for."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.engine.contract.context import Context
from calotype.nn.metrics import mse
from calotype.nn.precision import at_least_fp32, full_precision
from calotype.recipes.face.networks.base import Adjuster, DiscriminatorOutput, Networks, StepImages, Terms
from calotype.recipes.face.networks.layers import SmoothUp
from calotype.recipes.face.networks.settings import SHRINKAGE, LossSettings, NetworkSettings


class ResidualAdjuster(Adjuster[DiscriminatorOutput]):
    """A small U-Net whose output is scaled by the change asked for."""

    adds_change = True

    def __init__(self, network: NetworkSettings, size: int, attributes: int) -> None:
        super().__init__()
        widths = [network.residual_width * factor for factor in (1, 2, 4)]
        side = 2 * size // SHRINKAGE
        self.shape, self.slope = (side, side, widths[-1]), network.slope
        self.encoder = nn.ModuleList(nn.Conv2d(*pair, 4, 2, 1) for pair in pairwise([3, *widths]))
        self.middle = nn.Conv2d(widths[-1], widths[-1], 3, 1, 1)
        # In aligned images, where a change belongs depends mostly on the attribute.
        self.places = nn.Linear(2 * attributes, math.prod(self.shape), bias=False)
        self.decoder = nn.ModuleList(SmoothUp(*pair) for pair in pairwise(widths[::-1]))
        self.gates = nn.Linear(2 * attributes, widths[0], bias=False)
        self.output = nn.ConvTranspose2d(widths[0], 3, 4, 2, 1, bias=False)
        nn.init.normal_(self.places.weight, std=0.1)
        nn.init.normal_(self.output.weight, std=0.01)

    def forward(self, images: Tensor, change: Tensor) -> Tensor:
        """`change` is N x attributes: 1 turns a no into a yes, and -1 a yes into a no. The result is not clamped."""
        amounts = torch.cat([change, -change], 1).relu()
        features, skips = images, []
        for stage in self.encoder:
            features = functional.leaky_relu(functional.group_norm(stage(features), 1), self.slope)
            skips.append(features)
        places = self.places(amounts / amounts.sum(1, keepdim=True).clamp(min=1e-3))
        features = self.middle(features) + places.unflatten(1, self.shape).permute(0, 3, 1, 2)
        for stage, skip in zip(self.decoder, skips[-2::-1], strict=True):
            features = stage(functional.leaky_relu(features, self.slope)) + skip
        with full_precision(images):
            gated = functional.leaky_relu(at_least_fp32(features), self.slope) * self.gates(amounts)[:, :, None, None]
            # Two box blurs of the kernel leave it no way to draw a chequerboard.
            kernel = functional.avg_pool2d(functional.avg_pool2d(self.output.weight, 2, 1, 1), 2, 1, 1)
            return images + functional.conv_transpose2d(gated, kernel, stride=2, padding=2)

    def edit(
        self, networks: Networks, images: Tensor, seen: DiscriminatorOutput, targets: Tensor, strength: float
    ) -> Tensor:
        change = strength * (seen.filling(targets) - seen.reading())
        return torch.clamp(self(images, change), -1, 1)

    def loss_terms(self, networks: Networks, images: StepImages, weights: LossSettings, context: Context) -> Terms:
        """The generator shows the same person with one attribute turned, which no real pair of photos does.

        The two are compared on the discriminator's features: on pixels, an adjuster learns little but lighting.
        """
        drawn, labels = images.drawn.detach(), images.other_labels
        chances = context.rand(labels.shape[1])
        chosen = chances == chances.amax(1, keepdim=True)
        change = chosen * (1 - 2 * labels)
        with torch.no_grad():
            on_turned = networks.discriminator(networks.generate(images.noise, labels + change))
        edited = self(drawn, change)
        on_edited = networks.discriminator(edited)
        pairs = zip(on_edited.features[1:], on_turned.features[1:], strict=True)
        errors = [_relative_error(ours, wanted) for ours, wanted in pairs]
        return {
            "imitation": weights.imitation * torch.stack(errors).sum(0).mean(),
            "keep": weights.keep * functional.mse_loss(edited, drawn),
        }


def _relative_error(ours: Tensor, wanted: Tensor) -> Tensor:
    """Each sample's mean squared error, over the variance of what is wanted."""
    variance = at_least_fp32(wanted).flatten(1).var(1)
    return mse(ours, wanted) / (variance + 1e-8)
