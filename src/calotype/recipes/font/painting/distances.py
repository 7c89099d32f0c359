"""Glyphs as signed distances to their edges, in pixels and negative in the ink. All is N x C x S x S.

Such a field can be moved, added to and averaged, and the glyph that it stands for still has sharp edges.
"""

import torch
from torch import Tensor
from torch.nn import functional

from calotype.nn.sampling import pixel_grid
from calotype.recipes.font.filters import slopes

REACH = 6
"""Distances are cut off here."""
_TRACE = 0.02  # Less ink or paper than this in a pixel is none.


def signed_distances(ink: Tensor) -> Tensor:
    sides = torch.stack([ink, 1 - ink])
    distances = torch.where(sides > _TRACE, 0.5 - sides, REACH)
    for _ in range(REACH):
        padded = functional.pad(distances, (1, 1, 1, 1), value=REACH)
        beside = padded[..., :-2].minimum(padded[..., 2:])
        straight = padded[..., :-2, 1:-1].minimum(padded[..., 2:, 1:-1]).minimum(beside[..., 1:-1, :])
        diagonal = beside[..., :-2, :].minimum(beside[..., 2:, :])
        distances = distances.minimum(straight.add_(1)).minimum(diagonal.add_(2**0.5))
    to_ink, to_paper = distances
    return torch.where(ink <= _TRACE, to_ink, torch.where(ink >= 1 - _TRACE, -to_paper, 0.5 - ink))


def inked(distances: Tensor) -> Tensor:
    return (0.5 - distances).clamp(0, 1)


def stroke_width(ink: Tensor) -> Tensor:
    """Twice the area over the perimeter, as N x C x 1 x 1."""
    perimeter = torch.hypot(*slopes(ink)).sum((2, 3), keepdim=True)
    return 2 * ink.sum((2, 3), keepdim=True) / (perimeter + 1)


def moved(distances: Tensor, grid: Tensor) -> Tensor:
    """`grid` is N x 2 x G x G: for each place, the x and y in -1..1 that it takes its distance from."""
    size = distances.shape[-1]
    shifts = functional.interpolate(grid - identity(grid), (size, size), mode="bilinear")
    sources = (shifts + identity(shifts)).permute(0, 2, 3, 1)
    return functional.grid_sample(distances - REACH, sources, align_corners=False) + REACH


def identity(like: Tensor) -> Tensor:
    """The 2 x S x S grid that moves nothing."""
    return pixel_grid(like.shape[-1], like.shape[-1], like)
