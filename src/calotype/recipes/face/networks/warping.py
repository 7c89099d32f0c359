"""From the moves of a few points to a move for every pixel. Places run across and down, from -1 to 1."""

import torch
from torch import Tensor

_REACHES = (0.025, 0.06, 0.15, 0.4, 1.0)
"""Each point speaks at all of these distances, and the more softly the further."""


def pixel_centres(side: int, like: Tensor) -> Tensor:
    return (2 * torch.arange(side, dtype=like.dtype, device=like.device) + 1) / side - 1


def spread(values: Tensor, points: Tensor, side: int) -> Tensor:
    """N x side x side x C: a smooth map that nearly has `values`, N x P x C, at `points`, N x P x 2."""
    distances = points[..., None] - pixel_centres(side, points)
    counted = torch.cat([values, torch.ones_like(values[..., :1])], 2)
    sums = torch.zeros(())
    for reach in _REACHES:
        across, down = (distances / reach).square().clamp(max=40).div(-2).exp().unbind(2)
        sums = sums + down.mT @ (across[..., None] * counted[:, :, None]).flatten(2) / reach**4
    sums = sums.unflatten(2, (side, -1))
    return sums[..., :-1] / sums[..., -1:]
