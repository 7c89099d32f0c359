"""New fonts and new characters, made from a batch of glyphs in 0..1."""

import torch
from torch import Tensor
from torch.nn import functional

from calotype.engine.contract.context import Context
from calotype.nn.augmentation import where_samples
from calotype.nn.sampling import pixel_centres
from calotype.recipes.font.filters import blur

_RESTYLED_SHARE = 0.8


def restyle(glyphs: Tensor, strength: float, context: Context) -> Tensor:
    """Scale, slant and weight all the glyphs of each sample (N x K x S x S) alike."""
    draws = context.rand(7)
    is_restyled = draws[:, :1] < _RESTYLED_SHARE
    both, wide, tall, slant, tilt, weight = ((2 * draws[:, 1:] - 1) * is_restyled).unbind(1)
    change = [0.08 * both + 0.06 * wide, 0.15 * slant**3, 0.06 * tilt**3, 0.08 * both + 0.06 * tall]
    xx, xy, yx, yy = strength * torch.stack(change)[..., None, None]
    x = pixel_centres(glyphs.shape[-1], glyphs)
    y = x[:, None]
    ink = _warped(1 - glyphs, (1 + xx) * x + xy * y, yx * x + (1 + yy) * y)
    weight = (strength * weight).clamp(-1, 1)[:, None, None, None]
    other = where_samples(weight > 0, (3 * blur(ink, 0.7) - 0.4).clamp(0, 1).maximum(ink), ink.square())
    return 1 - ink.lerp(other, weight.abs())


def distort(glyphs: Tensor, strength: float, context: Context) -> Tensor:
    """Shift the inner columns and rows of all the glyphs of each sample alike. Straight strokes stay straight."""
    knots = functional.pad(0.04 * strength * context.randn(2, 3), (2, 2))
    shifts = functional.interpolate(knots, glyphs.shape[-1], mode="linear", align_corners=True)
    x, y = (pixel_centres(glyphs.shape[-1], glyphs) + shifts).unbind(1)
    return 1 - _warped(1 - glyphs, *torch.broadcast_tensors(x[:, None], y[..., None]))


def _warped(ink: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return functional.grid_sample(ink, torch.stack([x, y], 1).movedim(1, 3), align_corners=False)
