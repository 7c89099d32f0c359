"""A read-out that needs little data: each pixel blends its nearest measurements instead of the planes.

Untrained, it interpolates by distance and likeness of colour. Training teaches it which measurements lie on
the pixel's own surface. The constants only bring each clue to a size near 1.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.elementwise import log1p
from calotype.nn.precision import at_least_fp32, full_precision
from calotype.recipes.depth.networks.costdcnet import CostDCNet
from calotype.recipes.depth.networks.dense import STRIDE
from calotype.recipes.depth.networks.neighbours import Neighbours, offsets_within_cell, pick, rows
from calotype.recipes.depth.networks.settings import NetworkSettings

_FALLOFF = 1.5  # Weights start as the squared distance to the minus this.
_NEVER = 1e3
_STOPS = (0.25, 0.5, 0.75)


class BlendNet(CostDCNet):
    reads = (*CostDCNet.reads, "neighbours", "blend_width")

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        self.blend = NeighbourBlend(settings.neighbours, settings.features, settings.blend_width, self.spacing)

    def read_out(self, colour: Tensor, depth: Tensor, image: Tensor, cost: Tensor) -> Tensor:
        dense: Tensor = self.blend(colour, depth, at_least_fp32(image), cost)
        return dense


class NeighbourBlend(nn.Module):
    def __init__(self, neighbours: int, features: int, width: int, spacing: float) -> None:
        super().__init__()
        self.neighbours, self.spacing = neighbours, spacing
        self.describe = nn.Linear(STRIDE**2 + features + 10 + 2 * len(_STOPS), width)
        self.rounds = nn.ModuleList(_Comparison(width) for _ in range(2))
        self.head = nn.Linear(width, 5)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, colour: Tensor, depth: Tensor, features: Tensor, cost: Tensor) -> Tensor:
        """Turn colour in 0..1, sparse depth, and the outputs of the image encoder and the U-Net into depth."""
        height, width = cost.shape[3:]
        margins = (0, STRIDE * width - depth.shape[2], 0, STRIDE * height - depth.shape[1])
        colour = (functional.pad(colour, margins, "replicate") + 0.02).sqrt()  # Edges in shadow count too.
        depth = functional.pad(depth, margins)
        near = Neighbours.find(depth, self.neighbours)
        depths = near.at_points(depth[:, None])
        shades = near.at_points(functional.avg_pool2d(colour, 3, 1, 1, count_include_pad=False))

        reach = near.offset.square().sum(-1, keepdim=True) + 4
        log_prior = (-_FALLOFF * reach.log() - _NEVER * near.absent[..., None]).log_softmax(2)
        prior, levels = log_prior.exp(), depths.clamp(min=1e-6).log()
        step = levels - (prior * levels).sum(2, keepdim=True)
        clues = [
            0.3 * self._cost_at(cost, depths),
            0.3 * (near.on_the_way(features, 1) - rows(features)[:, :, None]).abs(),
            near.offset * reach.rsqrt(),
            reach.log() / 2 - 2.5,
            4 * prior,
            (4 * step).asinh(),
            log1p((8 * step).abs()),
            *_colour_clues(near, shades, functional.avg_pool2d(colour, STRIDE)),
        ]
        state = self.describe(torch.cat(clues, -1)).relu_()
        same_surface = _softmax(log_prior.mT / 2 - 10 * (levels - levels.mT).abs())
        for compare in self.rounds:
            state = compare(state, prior.to(state), same_surface.to(state))

        with full_precision(state):
            blended = (_pixel_weights(near, self.head(at_least_fp32(state)), shades, colour) * depths).sum(2)
        return functional.pixel_shuffle(blended.unflatten(1, (height, width)).movedim(3, 1), STRIDE)[:, 0]

    def _cost_at(self, cost: Tensor, depths: Tensor) -> Tensor:
        """Return each cell's costs on the plane of each of its measurements."""
        plane = (depths[..., 0] / self.spacing).round().clamp(0, cost.shape[2] - 1).long()
        cells = torch.arange(depths.shape[1], device=cost.device)[:, None]
        return pick(rows(cost), plane * depths.shape[1] + cells)


class _Comparison(nn.Module):
    """Shows each measurement the mean of all the cell's measurements, and of those at its own depth."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.own = nn.Linear(width, width)
        self.everyone = nn.Linear(width, width, bias=False)
        self.alike = nn.Linear(width, width, bias=False)

    def forward(self, state: Tensor, prior: Tensor, same_surface: Tensor) -> Tensor:
        change: Tensor = self.own(state) + self.alike(same_surface @ state)
        change = change.add_(self.everyone((prior * state).sum(2, keepdim=True)))
        return state + change.relu_()


def _softmax(logits: Tensor) -> Tensor:
    """Along the last axis, padded to whole vectors: a CPU takes ten times as long over a shorter one."""
    count = logits.shape[-1]
    return functional.pad(logits, (0, -count % 16), value=-torch.inf).softmax(-1)[..., :count]


def _colour_clues(near: Neighbours, shades: Tensor, coarse: Tensor) -> list[Tensor]:
    """How each measurement's colour differs from the cell's, and both from what lies between them."""

    def gap(difference: Tensor) -> Tensor:
        return log1p(20 * difference.abs().mean(-1, keepdim=True))

    own = rows(coarse)[:, :, None]
    change, stops = shades - own, [near.on_the_way(coarse, share) for share in _STOPS]
    clues = [log1p((20 * change).abs()), gap(change - change.mean(-1, keepdim=True))]
    for end in (shades, own):
        clues += [gap(stop - end) for stop in stops]
    return clues


def _pixel_weights(near: Neighbours, verdict: Tensor, shades: Tensor, colour: Tensor) -> Tensor:
    """Spread the five numbers of each measurement's `verdict` over its cell, as N x cells x K x 16 weights."""
    bias, falloff, tint, tilt = verdict.split([1, 1, 1, 2], -1)
    within = offsets_within_cell(verdict).T
    distance = (near.offset[..., :1] - within[0]).square() + (near.offset[..., 1:] - within[1]).square()
    pixels = rows(functional.pixel_unshuffle(colour, STRIDE)).unflatten(-1, (3, -1))
    contrast = (pixels[:, :, None] - shades[..., None]).abs_().sum(-2)
    logits: Tensor = 2 * bias - _NEVER * near.absent[..., None] + tilt @ (0.3 * within)
    logits = logits - (_FALLOFF + falloff) * log1p(distance) - (1 + 3 * tint) * log1p(5 * contrast)
    return logits.softmax(2)
