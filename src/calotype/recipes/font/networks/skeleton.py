"""A glyph as points along the middle of its strokes, and such points as a glyph again."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.recipes.font.filters import GRID, blur, centres, places, slopes

_MOST_POINTS = 448
_THINNING_PASSES = 12
_INK = 0.35
_ALONG, _ACROSS = 3.0, 0.8  # How far smoothing reaches, in cells.
_EDGE = 1.8  # The width of an edge's grey ramp, in pixels: that of a font drawn large and scaled down.


class Skeleton(NamedTuple):
    points: Tensor
    """N x P x 2: x and y."""
    is_real: Tensor
    """N x P: 0 for padding."""
    traits: Tensor
    """N x P x 2: how thick and how upright the stroke is there."""
    smoother: Tensor
    """N x P x P: replaces a value at each point by a straight line fitted along its stroke."""


def _survives(window: int, turn: int) -> bool:
    """Guo and Hall's thinning rule, for a 3 x 3 window whose pixels are the bits of a number, row by row."""
    nw, n, ne, w, own, e, sw, s, se = (bool(window >> bit & 1) for bit in range(9))
    pieces = sum(not a and (b or c) for a, b, c in ((n, ne, e), (e, se, s), (s, sw, w), (w, nw, n)))
    count = min(sum((nw or n, ne or e, se or s, sw or w)), sum((n or ne, e or se, s or sw, w or nw)))
    waits = ((n or ne or not se) and e) if turn else ((s or sw or not nw) and w)
    return own and (pieces != 1 or not 2 <= count <= 3 or waits)


class Thinning(nn.Module):
    """Wears N x 1 x 64 x 64 ink down to lines of ones, a pixel wide."""

    survives: Tensor

    def __init__(self) -> None:
        super().__init__()
        rules = [[_survives(window, turn) for window in range(512)] for turn in (0, 1)]
        self.register_buffer("survives", torch.tensor(rules, dtype=torch.int32), persistent=False)

    def forward(self, ink: Tensor) -> Tensor:
        middle, rules = (ink > _INK).int(), self.survives.unbind()
        for turn in range(_THINNING_PASSES):
            padded = functional.pad(middle, (1, 1, 1, 1))
            rows = padded[..., :-2] + 2 * padded[..., 1:-1] + 4 * padded[..., 2:]
            windows = rows[:, :, :-2] + 8 * rows[:, :, 1:-1] + 64 * rows[:, :, 2:]
            middle = rules[turn % 2].index_select(0, windows.flatten()).view(-1, 1, GRID, GRID)
        return middle


def find_skeleton(ink: Tensor, middle: Tensor) -> Skeleton:
    """`ink` is N x 1 x 64 x 64, with 0 for paper, and `middle` is what `Thinning` leaves of it."""
    # A glyph with too many points loses them evenly, not a stroke at a time.
    rank = torch.arange(GRID**2, device=ink.device) * 1567 % GRID**2 + 1
    count = _MOST_POINTS
    if ink.is_cpu and not torch.compiler.is_exporting():  # On a GPU, looking would cost more than it saves.
        count = min(int(middle.sum((1, 2, 3)).max()) + 1, count)
    priority, cells = (middle.flatten(1) * rank).topk(count, sorted=False)

    dx, dy = slopes(ink)
    planes = blur(torch.cat([ink, ink * places(ink), dx * dx, dy * dy, dx * dy], 1), 1.0)
    mass, x, y, xx, yy, xy = planes.flatten(2).gather(2, cells[:, None].expand(-1, 6, -1)).unbind(1)
    mass, is_real = mass.clamp(min=0.02), (priority > 0).to(ink)
    points = torch.stack([x / mass, y / mass], 2)
    upright, slanting = (xx - yy) / (xx + yy + 1e-4), 2 * xy / (xx + yy + 1e-4)
    traits = torch.stack([mass.log() + 0.3, upright], 2)
    return Skeleton(points, is_real, traits, _smoother(points, is_real, upright, slanting))


def _smoother(points: Tensor, is_real: Tensor, upright: Tensor, slanting: Tensor) -> Tensor:
    clarity = (upright.square() + slanting.square() + 0.003).sqrt()
    cosine, sine = upright / clarity, slanting / clarity
    # Each point's 2 x 2 matrix that keeps the part of an offset along its stroke, and that of its Gaussian.
    along = torch.stack([1 - cosine, -sine, -sine, 1 + cosine], 2).unflatten(2, (2, 2)) / 2
    identity = torch.eye(2, dtype=points.dtype, device=points.device)
    form = (along / _ALONG**2 + (identity - along) / _ACROSS**2) / -2
    # A quadratic in the offsets between all pairs is one matrix product, in these powers of the points.
    squares = (points[..., None] * points[:, :, None]).flatten(2)
    powers = torch.cat([squares, points, torch.ones_like(points[..., :1])], 2)
    pulled = (form * points[:, :, None]).sum(3)
    factors = torch.cat([form.flatten(2), -2 * pulled, (pulled * points).sum(2, keepdim=True)], 2)
    weights = (factors @ powers.mT).clamp_(min=-20).exp_().mul_(is_real[:, None] + 1e-9)
    moments = weights @ powers
    second, mean, _ = (moments / moments[..., 6:]).split([4, 2, 1], 2)
    covariance = second - (mean[..., None] * mean[:, :, None]).flatten(2)
    spread = (along.flatten(2) * covariance).sum(2, keepdim=True)
    # A plain mean would shorten every stroke. This tilts the weights as a fitted line does.
    lean = (along * (points - mean)[:, :, None]).sum(3) / (spread + 0.1)
    tilt = torch.cat([lean, 1 - (lean * mean).sum(2, keepdim=True)], 2)
    weights = weights.mul_(tilt @ powers[..., 4:].mT)
    return weights.div_(weights.sum(2, keepdim=True))


def render(points: Tensor, radii: Tensor, is_real: Tensor, size: int) -> Tensor:
    """Ink every pixel that lies within a stroke's radius of it. The result is N x 1 x size x size, 1 for ink.

    Under Gaussian weights of unit width, the mean squared distance from a pixel to the points of a line is its
    squared distance to the line plus 1, however the points are spaced. The weights part into x and y, so all
    sums over points are matrix products.
    """
    x_squared, y_squared = ((centres(points, size) - axis[..., None]).square() for axis in points.unbind(2))
    across, down = ((squared / -2).clamp(min=-25).exp() for squared in (x_squared, y_squared))
    down, radius = down * is_real[..., None], radii[..., None]
    scaled = down / radius
    total = (scaled * (y_squared - (radius.square() + 1.15))).mT @ across + scaled.mT @ (across * x_squared)
    excess = total / (down.mT @ across + 1e-30)  # (distance^2 - radius^2) / radius
    count = is_real.sum(1)[:, None, None]
    usual = ((radii * is_real).sum(1)[:, None, None] / count.clamp(min=1)).detach()
    outside = ((usual * (usual + excess)).clamp(min=0) + 0.1).sqrt() - usual
    ramp = (0.5 - outside * (size / GRID / _EDGE)).clamp(0, 1) * (count > 0)
    return (ramp.square() * (3 - 2 * ramp))[:, None]
