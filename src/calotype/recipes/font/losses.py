"""How far a drawing is from its target."""

import torch
from torch import Tensor

from calotype.nn.metrics import ssim
from calotype.nn.precision import full_precision
from calotype.recipes.font.filters import blur, slopes
from calotype.recipes.font.networks.base import Drawing
from calotype.recipes.font.settings import FontSettings


def likeness_terms(drawing: Drawing, target: Tensor, settings: FontSettings) -> dict[str, Tensor]:
    weights = settings.loss
    glyphs, field = drawing.glyphs, drawing.field
    error = glyphs - target
    span = 2 if settings.network.signed else 1
    terms = {"l1": weights.l1 * span * error.abs().mean()}
    with full_precision(error):
        if weights.blurred:
            terms["blurred"] = weights.blurred * (blur(error, 1).square() + 2 * blur(error, 2).square()).mean()
        if weights.edges:
            terms["edges"] = weights.edges * blur(_edges(glyphs) - _edges(target), 2).abs().mean()
        if weights.ink:
            terms["ink"] = weights.ink * error.mean((1, 2, 3)).abs().mean()
        if weights.ssim:
            terms["ssim"] = weights.ssim * (1 - ssim(glyphs, target, uniform=True).mean())
        if weights.bending and field is not None:
            terms["bending"] = weights.bending * (field.diff(2, 2).square().mean() + field.diff(2, 3).square().mean())
    return terms


def _edges(glyphs: Tensor) -> Tensor:
    """Upright, level and slanting edges. A wobbling stroke has more of the last than a straight one."""
    dx, dy = (slope.abs() for slope in slopes(1 - glyphs))
    slanting = dx.minimum(dy)
    return torch.cat([dx - slanting, dy - slanting, 2 * slanting], 1)
