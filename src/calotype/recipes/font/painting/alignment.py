"""Laying a content glyph over the same character in another font, stroke on stroke."""

import torch
from torch import Tensor
from torch.nn import functional

from calotype.recipes.font.filters import GRID, blur, shrunk, slopes
from calotype.recipes.font.painting.distances import identity, inked, moved, stroke_width

# From coarse to fine: the side of the pictures, their blur, the window that moves as one, and the rounds.
_LEVELS = ((16, 3.0, 12.0, 4), (32, 2.0, 7.0, 4), (32, 1.2, 5.0, 5), (64, 0.6, 4.0, 3))
_CLOSER_LEVELS = ((32, 1.2, 4.0, 3), (64, 0.6, 2.5, 4))
_DAMPING = 0.15
_ASTRAY = 2.5  # Ink that is so many pixels from the other glyph's has no partner there.


def align(content: Tensor, target: Tensor, *, closely: bool = False) -> Tensor:
    """The grid that moves `content` onto `target`, which are signed distances, by Lucas and Kanade's method.

    Aligning `closely` also swells strokes and rounds corners, which hides them from the painter. So it is for
    content that has been painted already.
    """
    ours, theirs = (_features(inked(each)) for each in equally_heavy(content, target))
    grid = _matching_spread(ours, theirs)
    for side, softness, window, rounds in _LEVELS[:-1] + _CLOSER_LEVELS if closely else _LEVELS:
        source, goal = (blur(shrunk(each, side), softness) for each in (ours, theirs))
        grid = resampled(grid, side)
        for _ in range(rounds):
            warped = functional.grid_sample(source, grid.permute(0, 2, 3, 1), align_corners=False)
            grid = _relaxed(grid - _step(warped, goal, window), window / 3)
    return grid


def equally_heavy(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """The lighter glyph is thickened, since thinning the other could erase its hairlines."""
    gap = (stroke_width(inked(second)) - stroke_width(inked(first))) / 2
    return first - gap.clamp(0, 4), second + gap.clamp(-4, 0)


def strays(content: Tensor, target: Tensor) -> Tensor:
    """1 where one of two aligned glyphs has ink that the other lacks altogether."""
    first, second = equally_heavy(content, target)
    return ((first.minimum(second) < 0) & (first.maximum(second) > _ASTRAY)).to(content)


def aligned(content: Tensor, target: Tensor) -> Tensor:
    return moved(content, align(content, target))


def directions(ink: Tensor) -> Tensor:
    """How much upright, level, rising and falling edge each pixel has, whatever the weight of its stroke."""
    dx, dy = slopes(ink)
    doubled = torch.cat([dx * dx - dy * dy, 2 * dx * dy], 1) / (dx * dx + dy * dy + 1e-4).sqrt()
    return torch.cat([doubled, -doubled], 1).relu()


def resampled(grid: Tensor, side: int) -> Tensor:
    shifts = functional.interpolate(grid - identity(grid), (side, side), mode="bilinear")
    return shifts + identity(shifts)


def _features(ink: Tensor) -> Tensor:
    ink = shrunk(ink, GRID)
    return torch.cat([directions(ink), 0.7 * ink], 1)


def _matching_spread(ours: Tensor, theirs: Tensor) -> Tensor:
    places = identity(ours)

    def centre_and_spread(features: Tensor) -> tuple[Tensor, Tensor]:
        mass = features[:, -1:] + 1e-6
        mass = mass / mass.sum((2, 3), keepdim=True)
        centre = (mass * places).sum((2, 3), keepdim=True)
        return centre, ((mass * (places - centre).square()).sum((2, 3), keepdim=True) + 0.01).sqrt()

    (our_centre, our_spread), (their_centre, their_spread) = centre_and_spread(ours), centre_and_spread(theirs)
    return our_centre + (places - their_centre) * our_spread / their_spread


def _step(warped: Tensor, goal: Tensor, window: float) -> Tensor:
    """For each window, the shift that best explains the difference of two pictures."""
    dy, dx = torch.gradient((warped + goal) / 2, spacing=2 / goal.shape[-1], dim=(2, 3))
    error = warped - goal
    products = [(a * b).sum(1) for a, b in ((dx, dx), (dy, dy), (dx, dy), (dx, error), (dy, error))]
    xx, yy, xy, x_error, y_error = blur(torch.stack(products, 1), window).unbind(1)
    damping = _DAMPING * (xx + yy).mean((1, 2), keepdim=True) + 1e-6
    xx, yy = xx + damping, yy + damping
    shifts = torch.stack([yy * x_error - xy * y_error, xx * y_error - xy * x_error], 1)
    return shifts / (xx * yy - xy * xy)[:, None]


def _relaxed(grid: Tensor, sigma: float) -> Tensor:
    """Blur the shifts, without letting them fade toward the border."""
    places = identity(grid)
    return places + blur(grid - places, sigma) / blur(torch.ones_like(places), sigma)
