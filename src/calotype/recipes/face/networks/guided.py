"""A generator that paints every face in one mean shape, and then warps it to a shape of its own.

Shapes come from the face mesh alone, so no discriminator can push them into one that no face has.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.engine.contract.model import Facts
from calotype.nn.elementwise import tanh
from calotype.nn.precision import at_least_fp32, full_precision
from calotype.nn.sampling import bilinear, pixel_centres, pixel_grid
from calotype.nn.thin import thin_conv2d
from calotype.recipes.face.networks import shapes
from calotype.recipes.face.networks.base import Gan, Generator
from calotype.recipes.face.networks.compact import CONDITION_GAIN, CompactDiscriminator
from calotype.recipes.face.networks.labels import unsoften
from calotype.recipes.face.networks.layers import SmoothUp
from calotype.recipes.face.networks.settings import SHRINKAGE, NetworkSettings
from calotype.recipes.face.networks.warping import spread

_MARK_RADIUS = 1.75
"""In cells of the feature map."""


class GuidedGenerator(Generator):
    loudness: Tensor

    def __init__(self, network: NetworkSettings, size: int, attributes: int) -> None:
        super().__init__()
        widths, style = network.filters, network.filters[0]
        self.slope, self.signed_labels = network.slope, network.signed_labels
        inputs = network.noise + attributes
        # The first modes of the shape and of the look say the most.
        ranks = [*range(shapes.SHAPE_MODES), *range(shapes.LOOK_MODES)]
        ranks += [shapes.LOOK_MODES] * (network.noise - len(ranks))
        self.register_buffer("loudness", 3 / (1 + torch.tensor(ranks)).sqrt(), persistent=False)
        self.style = nn.Sequential(nn.Linear(inputs, style), nn.SiLU(), nn.Linear(style, style), nn.SiLU())
        self.seed_shape = (size // SHRINKAGE, size // SHRINKAGE, widths[0])
        self.seed = nn.Linear(style, math.prod(self.seed_shape))
        self.stages = nn.ModuleList(_Stage(*pair, style, network.slope) for pair in pairwise(widths[:-1]))
        self.marks = nn.Parameter(torch.randn(len(shapes.GUIDES), widths[-2]) / 4)
        self.last = SmoothUp(widths[-2], widths[-1])
        self.output = nn.Conv2d(widths[-1], 3, 3, 1, 1)

    def take(self, facts: Facts) -> None:
        self.shapes = shapes.Shapes(facts[shapes.FACT])

    def forward(self, noise: Tensor, conditions: Tensor) -> Tensor:
        points = self.shapes(noise, unsoften((conditions + 1) / 2 if self.signed_labels else conditions))
        moves = self.shapes.mean - points
        style = self.style(torch.cat([noise * self.loudness, CONDITION_GAIN * conditions], 1))
        features = self.seed(style).unflatten(1, self.seed_shape).permute(0, 3, 1, 2)
        *early, late = self.stages
        for stage in early:
            features = stage(features, style)
        features = late(features, style, partial(self._shaped, points=points, moves=moves))
        features = functional.leaky_relu_(self.last(features), self.slope)
        assert self.output.bias is not None
        with full_precision(features):
            return tanh(thin_conv2d(at_least_fp32(features), self.output.weight, self.output.bias))

    def _shaped(self, features: Tensor, points: Tensor, moves: Tensor) -> Tensor:
        """Warp from the mean shape to `points`, and leave each point's own learnt mark at its place."""
        side = features.shape[2]
        with full_precision(features):
            sources = pixel_grid(side, side, points).movedim(0, 2) + spread(moves, points, side)
            warped = bilinear(features, sources, "border")
            distances = (points[..., None] - pixel_centres(side, points)) * side / 2 / _MARK_RADIUS
            across, down = (1 - distances.square()).relu().square().unbind(2)
        marked = down.mT @ (across[..., None] * self.marks[:, None]).flatten(2)
        return (torch.unflatten(marked, 2, (side, -1)) + warped.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class GuidedDiscriminator(CompactDiscriminator):
    """Narrower than the compact one beside as wide a generator."""

    def __init__(self, network: NetworkSettings, size: int, attributes: int) -> None:
        super().__init__(network.model_copy(update={"filters": (*network.filters[1:], 0)}), size, attributes)


class GuidedGan(Gan):
    generator_type = GuidedGenerator
    discriminator_type = GuidedDiscriminator
    needs_meshes = True


class _Stage(nn.Module):
    def __init__(self, inputs: int, outputs: int, style: int, slope: float) -> None:
        super().__init__()
        self.slope = slope
        self.up, self.convolution = SmoothUp(inputs, outputs), nn.Conv2d(outputs, outputs, 3, 1, 1)
        self.modulations = nn.ModuleList(nn.Linear(style, 2 * outputs) for _ in range(2))

    def forward(self, features: Tensor, style: Tensor, between: Callable[[Tensor], Tensor] = lambda x: x) -> Tensor:
        features = between(self._modulated(self.up(features), self.modulations[0](style)))
        return self._modulated(self.convolution(features), self.modulations[1](style))

    def _modulated(self, features: Tensor, modulation: Tensor) -> Tensor:
        gain, bias = modulation[:, :, None, None].chunk(2, 1)
        return functional.leaky_relu_(torch.addcmul(bias, functional.group_norm(features, 1), 1 + gain), self.slope)
