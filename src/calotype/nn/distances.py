"""Distances between two sets of feature vectors, each N x D with N of at least 2."""

import torch
from torch import Tensor

_KERNEL_BLOCK = 2048


def frechet_distance(first: Tensor, second: Tensor) -> float:
    """FID's formula. It takes no matrix root, so it stays exact with fewer images than features."""
    first, second = first.double(), second.double()
    # Each root R has the set's covariance as its R'R.
    left, right = (
        torch.linalg.qr(each - each.mean(0), mode="r").R / (len(each) - 1) ** 0.5 for each in (first, second)
    )
    spread = left.square().sum() + right.square().sum() - 2 * torch.linalg.svdvals(left @ right.T).sum()
    return float((first.mean(0) - second.mean(0)).square().sum() + spread)


def kernel_distance(first: Tensor, second: Tensor) -> float:
    """KID: the unbiased squared discrepancy under a cubic kernel, over all pairs."""
    first, second = first.double(), second.double()
    across = _kernel_sum(first, second) / (len(first) * len(second))
    return float(_mean_within(first) + _mean_within(second) - 2 * across)


def _mean_within(features: Tensor) -> Tensor:
    diagonal = (features.square().mean(1) + 1).pow(3).sum()
    return (_kernel_sum(features, features) - diagonal) / (len(features) * (len(features) - 1))


def _kernel_sum(first: Tensor, second: Tensor) -> Tensor:
    blocks = [
        (rows @ columns.T / first.shape[1] + 1).pow(3).sum()
        for rows in first.split(_KERNEL_BLOCK)
        for columns in second.split(_KERNEL_BLOCK)
    ]
    return torch.stack(blocks).sum()
