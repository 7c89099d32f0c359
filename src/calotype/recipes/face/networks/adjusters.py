"""An adjuster that keeps the person: it adds a change to the photo, and adds nothing if none is asked for."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.precision import at_least_fp32, full_precision
from calotype.recipes.face.networks.compact import SmoothUp
from calotype.recipes.face.settings import SHRINKAGE, NetworkSettings


class ResidualAdjuster(nn.Module):
    """A small U-Net whose output is scaled by the change asked for."""

    def __init__(self, network: NetworkSettings, size: int, attributes: int) -> None:
        super().__init__()
        widths = [network.residual_width * factor for factor in (1, 2, 4)]
        self.shape, self.slope = (2 * size // SHRINKAGE, 2 * size // SHRINKAGE, widths[-1]), network.slope
        self.encoder = nn.ModuleList(nn.Conv2d(*pair, 4, 2, 1) for pair in pairwise([3, *widths]))
        self.middle = nn.Conv2d(widths[-1], widths[-1], 3, 1, 1)
        # In aligned images, where a change belongs depends mostly on the attribute.
        self.places = nn.Linear(2 * attributes, self.shape[0] * self.shape[1] * self.shape[2], bias=False)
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
