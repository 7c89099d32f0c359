"""The stages of the universal network that follow its survey: from readings to cells, and from cells to pixels."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.precision import at_least_fp32
from calotype.recipes.depth.networks.candidates import CELL, Candidates
from calotype.recipes.depth.networks.unet import UNet

_STOPS = (0.35, 0.7)
_DILATIONS = (3, 1)
_AROUND = list(product((-1, 0, 1), repeat=2))


class Shades(NamedTuple):
    """Each cell's colour, as N x 3 x h x w."""

    mean: Tensor
    own: Tensor
    """At its reading, if it has one."""


class Fitted(NamedTuple):
    """Maps of cells."""

    level: Tensor
    tilt: Tensor
    """What the plane's slope added to the candidates' mean."""
    spread: Tensor
    """How much the candidates disagree."""
    features: Tensor


class PlaneFit(nn.Module):
    """Weighs each cell's candidates, and fits a plane to them. Untrained, it goes by distance and colour."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.describe = nn.Linear(16, width)
        self.of_cell = nn.Linear(features, 2 * width)
        self.of_reading = nn.Linear(features, width)
        self.own = nn.Linear(width, width)
        self.everyone = nn.Linear(width, width, bias=False)
        self.score = _zeroed(nn.Linear(width, 1))
        self.stiffness = _zeroed(nn.Linear(width, 1))

    def forward(self, near: Candidates, own: Tensor, verdict: Tensor, shades: Shades, features: Tensor) -> Fitted:
        levels = near.read(own)[0]
        log_prior, clues = _pair_clues(near, levels, shades)
        features = features.movedim(1, 3)
        shift, gain = self.of_cell(features)[..., None, :].chunk(2, -1)
        state = self.describe(clues.to(shift).flatten(1).T).unflatten(0, levels.shape)
        state = state.add_(shift).addcmul_(1 + gain, near.read_features(self.of_reading(features))).relu_()
        context = log_prior.exp().to(state)[..., None, :] @ state
        state = self.own(state).add_(self.everyone(context)).relu_()
        score = 3 * at_least_fp32(self.score(state))[..., 0]
        weights = (log_prior + score + near.read(functional.logsigmoid(verdict))[0]).softmax(-1)
        pooled = (weights.to(state)[..., None, :] @ state)[..., 0, :]

        mean = (weights * levels).sum(-1, keepdim=True)
        ridge = 0.002 + (3 * at_least_fp32(self.stiffness(pooled))[..., 0] - 2).clamp(max=8).exp()
        tilt = _tilt(weights, near.offset / near.reach[:, 0, :, :, None], levels - mean, ridge)
        spread = (weights * (levels - mean).abs()).sum(-1)
        return Fitted((mean[..., 0] + tilt)[:, None], tilt[:, None], spread[:, None], pooled.movedim(3, 1))


class Refinement(nn.Module):
    """Corrects the cells' levels, and spreads them along surfaces."""

    def __init__(self, features: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.unet = UNet(features + 8, widths)
        self.head = _zeroed(nn.Conv2d(widths[0], 2 + len(_DILATIONS) * len(_AROUND), 1))

    def forward(self, fitted: Fitted, nearest: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        level = fitted.level
        differences = torch.cat([fitted.tilt, fitted.spread, level - nearest], 1)
        clues = torch.cat([level.clamp(-2, 2), relief(level), squash(differences)], 1).detach()
        features = self.unet(channels_last(features, fitted.features, clues.to(features)))
        head = at_least_fp32(self.head(features)).contiguous()
        level = level + head[:, :1] * (fitted.spread.detach() + 0.01) + 0.03 * head[:, 1:2]
        stay = level.new_tensor([4.0 * (step == (0, 0)) for step in _AROUND])[:, None, None]
        for dilation, affinities in zip(_DILATIONS, head[:, 2:].split(len(_AROUND), 1), strict=True):
            level = ((2 * affinities + stay).softmax(1) * _around(level, dilation)[:, 0]).sum(1, keepdim=True)
        return level, features


class PixelChoice(nn.Module):
    """Each pixel blends the nine cells around it, and the readings next to it. Pixels are N x 16 x h x w here."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.logits = _zeroed(nn.Conv2d(features, (len(_AROUND) + 1) * CELL**2, 1))
        self.head = _zeroed(nn.Conv2d(features, 1 + CELL**2, 1))

    def forward(
        self, level: Tensor, features: Tensor, colour: Tensor, shades: Shades, readings: Tensor, trust: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return each pixel's level and its expected error, as N x 1 x H x W."""
        head = at_least_fp32(self.head(features)).contiguous()
        weight = _blurred(trust)
        beside = functional.pixel_unshuffle(_blurred(trust * readings) / (weight + 1e-6), CELL)[:, None]
        support = functional.pixel_unshuffle(2 * (weight + 1e-6).log() + 1, CELL)[:, None]

        pixels = functional.pixel_unshuffle(colour, CELL).unflatten(1, (3, 1, -1))
        contrast = (pixels - _around(shades.own)[:, :, :, None]).abs_().sum(1).mul_(10).add_(1).log_()
        prior = torch.addcmul(_closeness(level), -1 - 2 * head[:, :1, None], contrast)
        learnt = self.logits(features).to(level.dtype, memory_format=torch.contiguous_format)
        weights = torch.cat([prior, support], 1).add_(learnt.unflatten(1, (-1, CELL**2)), alpha=2).softmax(1)
        levels = torch.cat([_around(level)[:, 0, :, None].expand_as(prior), beside], 1)
        level = (weights * levels).sum(1)
        spread = (levels.detach() - level.detach()[:, None]).abs_().mul_(weights.detach()).sum(1)
        error = 0.002 + 0.5 * spread + (3 * head[:, 1:] - 3.5).clamp(max=2).exp()
        return functional.pixel_shuffle(level, CELL), functional.pixel_shuffle(error, CELL)


def reading_trust(readings: Tensor, level: Tensor, verdict: Tensor, near: Candidates) -> Tensor:
    """Return N x 1 x H x W: the verdict on each cell's own reading, and for others whether a cell nearby agrees."""
    blocks = functional.pixel_unshuffle(readings, CELL)
    gap = (blocks[:, None] - _around(level.detach())[:, 0, :, None]).abs_().amin(1)
    is_own = torch.arange(CELL**2, device=level.device)[:, None, None] == near.own_pixel
    return functional.pixel_shuffle(torch.where(is_own, verdict, (8 - 70 * gap).clamp(min=-8)).sigmoid(), CELL)


def relief(level: Tensor) -> Tensor:
    """Return the steps to the four neighbouring cells."""
    return squash(_around(level)[:, 0, 1::2] - level)


def squash(difference: Tensor) -> Tensor:
    """Keep small differences of level apart in half precision, and large ones within bounds."""
    return 0.7 * difference.sign() * (1 + 25 * difference.abs()).log()


def channels_last(*maps: Tensor) -> Tensor:
    return torch.cat([part.movedim(1, 3) for part in maps], 3).movedim(3, 1)


def _pair_clues(near: Candidates, levels: Tensor, shades: Shades) -> tuple[Tensor, Tensor]:
    """Return each candidate's log weight before learning, and 16 clues to whether it lies on the cell's surface."""

    def gap(difference: Tensor) -> Tensor:
        return difference.abs().sum(0, keepdim=True).mul_(7).add_(1).log_()

    squared = near.offset.square().sum(0, keepdim=True) + 0.1
    here, there = shades.mean.movedim(1, 0)[..., None], near.read(shades.own)
    change, log_squared = there - here, squared.log()
    log_prior = (-1.5 * log_squared[0] - gap(change)[0] - near.repeats().to(levels).log()).log_softmax(-1)
    prior = log_prior.exp()
    step = squash(levels - (prior * levels).sum(-1, keepdim=True))[None]
    stops = [near.read_on_the_way(shades.mean, share) for share in _STOPS]
    clues = [
        near.offset * squared.rsqrt(),
        log_squared / 2 - 1,
        log_squared / 2 - near.reach[:, 0, :, :, None].log(),
        0.4 * log_prior[None] + 1.5,
        step,
        step.abs(),
        squash(levels - levels[..., :1]).abs()[None],
        (1 + 20 * change.abs()).log(),
        gap(3 * (change - change.mean(0))),
    ]
    clues += [gap(stop - end) for stop, end in product(stops, (here, there))]
    return log_prior, torch.cat(clues)


def _tilt(weights: Tensor, offsets: Tensor, levels: Tensor, ridge: Tensor) -> Tensor:
    """Return the value at offset 0 of the plane through centred `levels`, by weighted ridge regression."""
    centre = (weights * offsets).sum(-1)
    y, x = offsets - centre[..., None]
    weighted_y, weighted_x = weights * y, weights * x
    yy, xx, xy = (weighted_y * y).sum(-1) + ridge, (weighted_x * x).sum(-1) + ridge, (weighted_y * x).sum(-1)
    along_y, along_x = (weighted_y * levels).sum(-1), (weighted_x * levels).sum(-1)
    rise = centre[0] * (xx * along_y - xy * along_x) + centre[1] * (yy * along_x - xy * along_y)
    return -0.5 * torch.tanh(2 * rise / (yy * xx - xy * xy))


def _around(maps: Tensor, dilation: int = 1) -> Tensor:
    """Turn N x C x h x w into N x C x 9 x h x w: each cell's 3 x 3 neighbourhood."""
    height, width = maps.shape[2:]
    padded = functional.pad(maps, [dilation] * 4, "replicate")
    starts = [((y + 1) * dilation, (x + 1) * dilation) for y, x in _AROUND]
    return torch.stack([padded.narrow(2, top, height).narrow(3, left, width) for top, left in starts], 2)


def _blurred(maps: Tensor) -> Tensor:
    """Weigh each pixel by 1, those beside it by a third, and those across its corners by a ninth."""
    padded = functional.pad(maps, (1, 1, 1, 1))
    rows = padded[..., 1:-1, :] + (padded[..., 2:, :] + padded[..., :-2, :]) / 3
    return rows[..., 1:-1] + (rows[..., 2:] + rows[..., :-2]) / 3


def _closeness(like: Tensor) -> Tensor:
    """Return 9 x 16 x 1 x 1 logits that interpolate between the cells' centres."""
    within = [(pixel + 0.5) / CELL - 0.5 for pixel in range(CELL)]
    logits = []
    for cell in _AROUND:
        logits.append([-2 * math.dist(cell, pixel) ** 2 for pixel in product(within, within)])
    return like.new_tensor(logits)[..., None, None]


def _zeroed(layer: nn.Linear | nn.Conv2d) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
