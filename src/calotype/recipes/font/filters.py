"""Filters on square N x C x S x S pictures. Lengths are in cells of a 64 x 64 grid, whatever S is."""

import torch
from torch import Tensor
from torch.nn import functional

GRID = 64


def centres(like: Tensor, size: int = GRID) -> Tensor:
    """Where the middles of a row of `size` pixels lie, from the middle of the grid."""
    return (torch.arange(size, dtype=like.dtype, device=like.device) + 0.5) * (GRID / size) - GRID / 2


def places(like: Tensor) -> Tensor:
    """Each cell's x and y, as 2 x 64 x 64."""
    return torch.stack(torch.meshgrid(centres(like), centres(like), indexing="xy"))


def blur(pictures: Tensor, sigma: float) -> Tensor:
    axis = centres(pictures, pictures.shape[-1])
    exponents = ((axis[:, None] - axis) / sigma).square() / -2
    weights = exponents.clamp(min=-13).exp() * (exponents > -13)  # Denormal numbers are slow.
    weights = weights / weights[len(axis) // 2].sum()
    return weights @ pictures @ weights


def shrunk(pictures: Tensor, side: int) -> Tensor:
    """Means over squares, where the sides allow it."""
    if pictures.shape[-1] == side:
        return pictures
    if pictures.shape[-1] % side:
        return functional.interpolate(pictures, (side, side), mode="bilinear")
    return functional.avg_pool2d(pictures, pictures.shape[-1] // side)


def slopes(pictures: Tensor) -> tuple[Tensor, Tensor]:
    """The change along x and along y."""
    padded = functional.pad(pictures, (0, 1, 0, 1))
    falling, rising = padded[..., 1:, 1:] - padded[..., :-1, :-1], padded[..., :-1, 1:] - padded[..., 1:, :-1]
    return (falling + rising) / 2, (falling - rising) / 2
