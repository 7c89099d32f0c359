"""New fonts and new characters, made from a batch of glyphs in 0..1."""

import torch
from torch import Tensor
from torch.nn import functional

from calotype.engine.contract.context import Context
from calotype.recipes.font.filters import blur

_RESTYLED_SHARE = 0.8


def restyle(glyphs: Tensor, strength: float, context: Context) -> Tensor:
    """Scale, slant and weight all the glyphs of each sample (N x K x S x S) alike."""
    draws = context.rand(7)
    is_restyled = draws[:, :1] < _RESTYLED_SHARE
    both, wide, tall, slant, tilt, weight = ((2 * draws[:, 1:] - 1) * is_restyled).unbind(1)
    zero = torch.zeros_like(both)
    change = [0.08 * both + 0.06 * wide, 0.15 * slant**3, zero, 0.06 * tilt**3, 0.08 * both + 0.06 * tall, zero]
    ink = _warped(1 - glyphs, _grid(glyphs, strength * torch.stack(change, 1).view(-1, 2, 3)))
    weight = (strength * weight).clamp(-1, 1)[:, None, None, None]
    other = torch.where(weight > 0, (3 * blur(ink, 0.7) - 0.4).clamp(0, 1).maximum(ink), ink.square())
    return 1 - ink.lerp(other, weight.abs())


def distort(glyphs: Tensor, strength: float, context: Context) -> Tensor:
    """Shift the inner columns and rows of all the glyphs of each sample alike. Straight strokes stay straight."""
    knots = functional.pad(0.04 * strength * context.randn(2, 3), (2, 2))
    x, y = functional.interpolate(knots, glyphs.shape[-1], mode="linear", align_corners=True).unbind(1)
    shifts = torch.stack(torch.broadcast_tensors(x[:, None], y[..., None]), 3)
    return 1 - _warped(1 - glyphs, _grid(glyphs, glyphs.new_zeros(len(glyphs), 2, 3)) + shifts)


def _grid(glyphs: Tensor, change: Tensor) -> Tensor:
    identity = torch.eye(2, 3, dtype=glyphs.dtype, device=glyphs.device)
    return functional.affine_grid(identity + change, list(glyphs.shape), align_corners=False)


def _warped(ink: Tensor, grid: Tensor) -> Tensor:
    return functional.grid_sample(ink, grid, align_corners=False)
