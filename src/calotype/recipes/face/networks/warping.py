"""From values at a few points to a value for every pixel. Places run across and down, from -1 to 1."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from calotype.nn.sampling import pixel_centres

_REACHES = (0.025, 0.06, 0.15, 0.4, 1.0)
"""Each point speaks at all of these distances, and the more softly the further."""
_FADE = 0.3
"""The weight of a zero that is counted everywhere, beside 1 for a point that lies on the spot."""


def spread(values: Tensor, points: Tensor, side: int) -> Tensor:
    """N x side x side x C: a smooth map that nearly has `values`, N x P x C, at `points`, N x P x 2."""
    sums = sum((_splat(values, points, reach, side) / reach**4 for reach in _REACHES), torch.zeros(()))
    return sums[..., :-1] / sums[..., -1:]


def barnes(values: Tensor, points: Tensor, unit: Tensor, reaches: Sequence[float], side: int) -> Tensor:
    """As `spread`, but closer to `values`, and fading to 0 away from the points.

    This is Barnes's interpolation: each pass adds what the last ones missed. `reaches` are in `unit`, N x 1 x 2.
    """
    total, missed = values.new_zeros(()), values
    for reach in reaches:
        sums = _splat(missed, points, reach * unit[..., None], side)
        total = total + sums[..., :-1] / (sums[..., -1:] + _FADE)
        found = functional.grid_sample(total.permute(0, 3, 1, 2), points[:, None], align_corners=False)
        missed = values - found[:, :, 0].mT
    return total


def _splat(values: Tensor, points: Tensor, reach: Tensor | float, side: int) -> Tensor:
    """N x side x side x (C + 1): the sums of `values` under Gaussian weights, and then of the weights."""
    distances = (points[..., None] - pixel_centres(side, points)) / reach
    across, down = distances.square().clamp(max=40).div(-2).exp().unbind(2)
    counted = torch.cat([values, torch.ones_like(values[..., :1])], 2)
    return torch.unflatten(down.mT @ (across[..., None] * counted[:, :, None]).flatten(2), 2, (side, -1))
