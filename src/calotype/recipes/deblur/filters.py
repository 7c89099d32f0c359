"""Gaussian smoothing, and the image pyramid built on it."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from calotype.nn.precision import full_precision


def pyramid(images: Tensor, levels: int) -> list[Tensor]:
    """Return `images` and their halvings, finest first. Every side that is halved must be even."""
    bell = _bell(2 / 3, radius=3)
    # Smoothing and then the mean of each 2 x 2 block, as one strided filter.
    taps = [(left + right) / 2 for left, right in zip([*bell, 0], [0, *bell], strict=True)]
    result = [images]
    for _ in range(levels - 1):
        result.append(_filter(result[-1], taps, stride=2))
    return result


def unsharp_mask(images: Tensor, sigma: float, amount: float) -> Tensor:
    smooth = _filter(images, _bell(sigma, radius=math.ceil(4 * sigma)), stride=1)
    return images + amount * (images - smooth)


def _bell(sigma: float, radius: int) -> list[float]:
    heights = [math.exp(-((offset / sigma) ** 2) / 2) for offset in range(-radius, radius + 1)]
    return [height / sum(heights) for height in heights]


def _filter(images: Tensor, taps: list[float], stride: int) -> Tensor:
    """Filter both axes of N x 3 x H x W. The border is `c b a | a b c`, which torch's padding lacks."""
    radius = (len(taps) - 1) // 2
    kernel = torch.tensor(taps, dtype=images.dtype).to(images.device, non_blocking=True).repeat(3, 1)
    with full_precision(images):
        images = images[:, :, _mirrored(images, 2, radius)]
        images = functional.conv2d(images, kernel[:, None, :, None], stride=(stride, 1), groups=3)
        images = images[:, :, :, _mirrored(images, 3, radius)]
        return functional.conv2d(images, kernel[:, None, None, :], stride=(1, stride), groups=3)


def _mirrored(images: Tensor, axis: int, radius: int) -> Tensor:
    length = images.shape[axis]
    places = torch.arange(-radius, length + radius, device=images.device)
    period = torch.full_like(places, 2 * length)
    places = places % period
    return torch.minimum(places, period - 1 - places)
