"""A glyph as points along the middle of its strokes, and such points as a glyph again."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from calotype.recipes.font.filters import GRID, blur, centres, places, slopes

_MOST_POINTS = 448
_THINNING_PASSES = 12
_INK = 0.35
_ALONG, _ACROSS = 3.0, 0.8  # How far smoothing reaches, in cells.
_EDGE = 1.8  # The width of an edge's grey ramp, in pixels: that of a font drawn large and scaled down.
_AROUND = [[128.0, 1.0, 2.0], [64.0, 0.0, 4.0], [32.0, 16.0, 8.0]]


class Skeleton(NamedTuple):
    points: Tensor
    """N x P x 2: x and y."""
    is_real: Tensor
    """N x P: 0 for padding."""
    traits: Tensor
    """N x P x 2: how thick and how upright the stroke is there."""
    smoother: Tensor
    """N x P x P: replaces a value at each point by a straight line fitted along its stroke."""


def _survives(neighbours: int, turn: int) -> float:
    """Guo and Hall's thinning rule, for the eight neighbours clockwise from north."""
    n, ne, e, se, s, sw, w, nw = (bool(neighbours >> bit & 1) for bit in range(8))
    pieces = sum(not a and (b or c) for a, b, c in ((n, ne, e), (e, se, s), (s, sw, w), (w, nw, n)))
    count = min(sum((nw or n, ne or e, se or s, sw or w)), sum((n or ne, e or se, s or sw, w or nw)))
    waits = ((n or ne or not se) and e) if turn else ((s or sw or not nw) and w)
    return float(pieces != 1 or not 2 <= count <= 3 or waits)


_SURVIVES = [[_survives(neighbours, turn) for neighbours in range(256)] for turn in (0, 1)]


def find_skeleton(ink: Tensor) -> Skeleton:
    """`ink` is N x 1 x 64 x 64, with 0 for paper."""
    middle, around, survives = (ink > _INK).to(ink), ink.new_tensor([[_AROUND]]), ink.new_tensor(_SURVIVES)
    for turn in range(_THINNING_PASSES):
        middle = middle * survives[turn % 2][functional.conv2d(middle, around, padding=1).round().long()]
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
    cosine, sine = (upright / clarity)[..., None], (slanting / clarity)[..., None]

    def along_stroke(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return (1 - cosine) / 2 * x - sine / 2 * y, (1 + cosine) / 2 * y - sine / 2 * x

    dx, dy = (axis[:, None] - axis[..., None] for axis in points.unbind(2))
    along_x, along_y = along_stroke(dx, dy)
    along = along_x * dx + along_y * dy
    distance = along * (_ALONG**-2 - _ACROSS**-2) + (dx * dx + dy * dy) * _ACROSS**-2
    weights = (distance / -2).clamp(min=-20).exp() * (is_real[:, None] + 1e-9)
    weights = weights / weights.sum(2, keepdim=True)
    mean_x, mean_y, mean_along = ((weights * each).sum(2, keepdim=True) for each in (dx, dy, along))
    # A plain mean would shorten every stroke. This tilts the weights as a fitted line does.
    lean_x, lean_y = along_stroke(mean_x, mean_y)
    return (
        weights
        * (mean_along + 0.1 - lean_x * dx - lean_y * dy)
        / (mean_along + 0.1 - lean_x * mean_x - lean_y * mean_y)
    )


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
