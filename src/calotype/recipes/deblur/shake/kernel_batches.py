"""Measuring and moving batches of kernels, N x 1 x K x K with K odd."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from calotype.recipes.deblur.shake import fourier

_FAINT = 0.01


def spread(kernels: Tensor) -> Tensor:
    """N x 1: half the log of the number of pixels that each kernel covers, near 0 for a usual shake."""
    return -torch.log(25 * kernels.square().sum((2, 3))) / 2


def tidied(kernels: Tensor) -> Tensor:
    """Drop the faintest parts, and bring each centre of mass within half a pixel of the middle."""
    kernels = kernels * (kernels > _FAINT * kernels.amax((2, 3), keepdim=True))
    kernels = kernels / kernels.sum((2, 3), keepdim=True)
    return resampled(kernels, kernels.shape[-1], 1, centres_of_mass(kernels).round())


def centred(kernels: Tensor) -> Tensor:
    """Bring each centre of mass exactly to the middle, without the softening of `resampled`."""
    side = kernels.shape[-1]
    shape = side + 4, side + 4
    across, down = centres_of_mass(kernels)[:, :, None, None, None].unbind(1)
    cycles = down * torch.fft.fftfreq(shape[0]).to(down)[:, None] + across * torch.fft.rfftfreq(shape[1]).to(down)
    moved = torch.fft.irfft2(fourier.transfer_function(kernels, shape) * torch.exp(2j * math.pi * cycles), shape)
    moved = fourier.middle(moved, side)
    return moved / moved.sum((2, 3), keepdim=True)


def thinned(kernels: Tensor, amount: float) -> Tensor:
    """Sharpen kernels by an unsharp mask about a pixel wide."""
    taps = kernels.new_tensor([0.25, 0.5, 0.25])
    thin = kernels + amount * (kernels - functional.conv2d(kernels, torch.outer(taps, taps)[None, None], padding=1))
    return thin / thin.sum((2, 3), keepdim=True)


def radius(kernels: Tensor, share: float) -> int:
    """How far from the middle, along either axis, one must go to take in `share` of the kernels' weight."""
    offsets = (torch.arange(kernels.shape[-1], device=kernels.device) - kernels.shape[-1] // 2).abs()
    rings = torch.maximum(offsets, offsets[:, None]).flatten()
    weights = rings.cpu().bincount(kernels.mean((0, 1)).flatten().cpu())
    return int((weights.cumsum(0) < share * weights.sum()).sum())


def centres_of_mass(kernels: Tensor) -> Tensor:
    """N x 2: columns and rows from the middle."""
    offsets = torch.arange(kernels.shape[-1]).to(kernels) - kernels.shape[-1] // 2
    return torch.stack([(kernels * offsets).sum((1, 2, 3)), (kernels * offsets[:, None]).sum((1, 2, 3))], 1)


def resampled(kernels: Tensor, side: int, zoom: float, centres: Tensor | None = None) -> Tensor:
    """Enlarge or shrink kernels about `centres`, or their middles, onto a grid of `side` pixels."""
    old, new = (torch.arange(length).to(kernels) - length // 2 for length in (kernels.shape[-1], side))
    places = new / zoom + (kernels.new_zeros(1, 2) if centres is None else centres)[:, :, None]
    shares = (1 - (places[..., None] - old).abs() * min(zoom, 1)).clamp(min=0)
    result = shares[:, 1:] @ kernels @ shares[:, :1].mT + 1e-12
    return result / result.sum((2, 3), keepdim=True)
