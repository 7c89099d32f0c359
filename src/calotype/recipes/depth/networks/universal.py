"""A network for any sensor: it weighs readings and never sees metres, so scale, density and pattern do not matter.

It works on `level`, the logarithm of depth less the frame's mean, in cells of 4 x 4 pixels. One U-Net surveys the
frame and judges each reading. Each cell then weighs its candidates and fits a plane to them. A second U-Net refines
that, and lets each pixel choose among the cells around it. The constants only bring each clue to a size near 1.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.engine.contract.recipe import Mean
from calotype.nn.elementwise import log1p
from calotype.nn.precision import at_least_fp32
from calotype.recipes.depth.networks.base import DepthNetwork, Estimate, Run, TrainedOn
from calotype.recipes.depth.networks.candidates import CELL, Candidates
from calotype.recipes.depth.networks.settings import NetworkSettings
from calotype.recipes.depth.networks.unet import UNet
from calotype.recipes.depth.networks.universal_stages import (
    PixelChoice,
    PlaneFit,
    Refinement,
    Shades,
    channels_last,
    reading_trust,
    relief,
    squash,
)
from calotype.recipes.depth.readings import places_in, rescale, resize, usual_gap

_WRONG = 0.15  # A reading whose level is off by more is an outlier.
_USUAL_GAP, _SHORTEST_SIDE = 8, 128  # Pixels. Sparser frames are shrunk, though not below the size of training crops.
_MIRRORED_FROM = 1.75  # A frame that is shrunk by more has time for a second opinion, from its mirror image.
_MOST_PIXELS, _LONGEST_SIDE = 2**20, 2048


class UniversalNet(DepthNetwork):
    reads = ("unet_widths", "blend_width")
    outputs = Estimate._fields
    min_confidence = 0.5

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        width = settings.unet_widths[0]
        self.look = nn.Sequential(
            nn.Conv2d(4, 16, 4, 2, 1), nn.ReLU(inplace=True), nn.Conv2d(16, 32, 4, 2, 1), nn.ReLU()
        )
        self.survey = UNet(32 + 16, settings.unet_widths)
        self.judge = nn.Conv2d(width, 1, 1)
        self.fit = PlaneFit(width, settings.blend_width)
        self.refine = Refinement(width + settings.blend_width, settings.unet_widths)
        self.choose = PixelChoice(width)

    def forward(self, pixels: Tensor, depth: Tensor) -> Estimate:
        height, width = depth.shape[1:]
        margins = (0, (width + CELL - 1) // CELL * CELL - width, 0, (height + CELL - 1) // CELL * CELL - height)
        colour = pixels.movedim(3, 1).contiguous().to(depth.dtype) / 255
        colour = (functional.pad(colour, margins, "replicate") + 0.02).sqrt()  # Edges in shadow count too.
        depth = functional.pad(depth[:, None], margins)
        near = Candidates.find(depth)
        occupied = (near.own_depth > 0).to(depth)
        own = near.own_depth.clamp(min=1e-6).log()
        mean = _mean_where(own, occupied)
        own = (own - mean) * occupied

        seen = self.look(channels_last(2 * colour - 1.3, _edges(colour)))
        features = self.survey(channels_last(seen, _survey_clues(near, own, occupied).to(seen)))
        verdict = 3 + 3 * at_least_fp32(self.judge(features))
        shades = _shades(colour, near)
        fitted = self.fit(near, own, verdict, shades, features)
        level, features = self.refine(fitted, near.from_nearest(own), features)
        readings = depth.clamp(min=1e-6).log() - mean
        trust = reading_trust(readings, level, verdict, near) * (depth > 0)
        level, error = self.choose(level, features, colour, shades, readings, trust.detach())
        maps = (level + mean).exp(), error, trust
        unpadded = [part[:, 0].narrow(1, 0, height).narrow(2, 0, width) for part in maps]
        return Estimate(*unpadded)

    def estimate(self, pixels: Tensor, depth: Tensor) -> Estimate:
        estimate: Estimate = self(pixels, depth)
        return estimate

    def losses(self, pixels: Tensor, depth: Tensor, truth: Tensor) -> dict[str, Mean]:
        """`l1` and `mse` are logarithms of each frame's error, so a tenth gained counts the same for every sensor."""
        dense, error, trust = self.estimate(pixels, depth)
        known = ((truth > 0) & (depth > 0).flatten(1).any(1)[:, None, None]).to(dense)
        frames = known.flatten(1).amax(1)
        truth = truth.clamp(min=1e-6)
        miss = (dense / truth).log().abs()
        squared = ((dense - truth) / _mean_where(truth, known).clamp(min=1e-6)).square()
        judged = known * (depth > 0)
        right = ((depth.clamp(min=1e-6) / truth).log().abs() < _WRONG).to(dense)
        surprise = -(1 - right + (2 * right - 1) * trust + 1e-6).log()
        return {
            "l1": Mean(((_mean_where(miss, known).flatten() + 0.004).log() * frames).sum(), frames.sum()),
            "mse": Mean(((_mean_where(squared, known).flatten() + 0.0004).log() * frames).sum(), frames.sum()),
            "error": Mean(0.05 * (((miss.detach() + 0.002) / error + error.log()) * known).sum(), known.sum()),
            "trust": Mean(0.5 * _mean_where(surprise, judged).sum(), frames.sum()),
        }

    def complete(self, colour: np.ndarray, metres: np.ndarray, run: Run, trained_on: TrainedOn) -> Estimate:
        sparseness = min(usual_gap(metres) / _USUAL_GAP, min(metres.shape) / _SHORTEST_SIDE)
        factor = max(1, sparseness, math.sqrt(metres.size / _MOST_PIXELS), max(metres.shape) / _LONGEST_SIDE)
        shape = tuple(math.ceil(side / factor) for side in metres.shape)
        small = rescale(metres, shape)
        colour = resize(colour, shape)
        estimate = run(colour, small)
        if sparseness > _MIRRORED_FROM:
            mirrored = run(np.fliplr(colour), np.fliplr(small))
            mean = (np.stack(estimate) + np.stack(mirrored)[..., ::-1]) / 2
            estimate = Estimate(*mean)
        # Readings that fell into one pixel share its trust, if they agree with the one that the network saw.
        places, trust = places_in(metres, shape), np.zeros_like(metres)
        trust[metres > 0] = estimate.trust[places] * (np.abs(np.log(small[places] / metres[metres > 0])) < _WRONG)
        return Estimate(resize(estimate.dense, metres.shape), resize(estimate.error, metres.shape), trust)


def _survey_clues(near: Candidates, own: Tensor, occupied: Tensor) -> Tensor:
    """Return 16 maps: where the nearest reading lies, how its level varies, and whether other readings bear it out."""
    levels = near.read(own)[0]
    others = (near.source != near.source[..., :1]).to(own)
    gaps = (levels - levels[..., :1]) * others
    closest = (gaps.abs() + 1 - others).amin(-1)
    loneliness = log1p(closest * 20)[:, None]
    stray = functional.relu(closest - 0.1).clamp(max=0.2)[:, None] * 5
    offset = near.offset[..., 0].movedim(0, 1)
    distance = offset.square().sum(1, keepdim=True).sqrt()
    level = levels[:, None, :, :, 0]
    of_reading = torch.cat([loneliness, squash(gaps.amax(-1))[:, None], squash(gaps.amin(-1))[:, None]], 1)
    clues = [
        occupied,
        offset / (distance + 0.5),
        log1p(distance),
        near.reach.log(),
        level.clamp(-2, 2),
        relief(level),
        near.from_nearest(of_reading),
        squash(gaps.mean(-1))[:, None],
        (50 * _mean_where(stray, occupied)).log1p().expand_as(own),
        log1p(20 * functional.avg_pool2d(stray * occupied, 5, 1, 2)),
    ]
    return torch.cat(clues, 1)


def _shades(colour: Tensor, near: Candidates) -> Shades:
    mean = functional.avg_pool2d(colour, CELL)
    blocks = functional.pixel_unshuffle(colour, CELL).unflatten(1, (3, -1))
    at_reading = blocks.gather(2, near.own_pixel[:, None].expand(-1, 3, -1, -1, -1))[:, :, 0]
    return Shades(mean, torch.where(near.own_depth > 0, at_reading, mean))


def _edges(colour: Tensor) -> Tensor:
    padded = functional.pad(colour, (1, 1, 1, 1), "replicate")
    down, across = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1], padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    return log1p(10 * (down.abs() + across.abs()).sum(1, keepdim=True)) - 0.7


def _mean_where(values: Tensor, mask: Tensor) -> Tensor:
    """Return each sample's mean over its last two axes, which are kept."""
    return (values * mask).sum((-2, -1), keepdim=True) / mask.sum((-2, -1), keepdim=True).clamp(min=1)
