"""Made-up head and mouth movements, for augmentation, the separation term and the leak scores.

Positions run from -1 to 1 across a picture. Every amount is in -1..1, one row per image.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from calotype.nn.augmentation import where_samples
from calotype.nn.sampling import pixel_grid

_SHIFT, _TURN, _ZOOM = 0.15, math.radians(12), 0.1
_MOUTH_HEIGHT, _MOUTH_REACH, _MOUTH_TRAVEL = 0.45, 0.17, 0.07
_SLIDE, _BEND, _KNOTS = (0.25, 0.1), 0.09, 4
_FRAME_AMOUNTS = 6 + 2 * _KNOTS**2
REFRAMING_AMOUNTS = 3 * _FRAME_AMOUNTS + 3


def positions(like: Tensor, height: int, width: int) -> Tensor:
    """Return the centres of the pixels, as height x width x (x, y)."""
    return pixel_grid(height, width, like).movedim(0, -1)


def pairs(x: Tensor, y: Tensor) -> Tensor:
    """Stack along a last axis that is the slowest in memory: a CPU cannot vectorise runs of two."""
    return torch.stack([x, y]).movedim(0, -1)


def sample(images: Tensor, grid: Tensor, mode: str = "bicubic") -> Tensor:
    """Read `images` at the positions in `grid`, repeating their edges."""
    images = images.expand(grid.shape[0], -1, -1, -1)
    if images.device.type == "mps":  # It has neither bicubic sampling nor border padding.
        edge = 1 - 1 / min(images.shape[2:])
        return functional.grid_sample(images, grid.clamp(-edge, edge), align_corners=False)
    return functional.grid_sample(images, grid, mode, "border", align_corners=False)


def times(a: Tensor, b: Tensor) -> Tensor:
    """Multiply (x, y) pairs as complex numbers, which turns and scales one by the other."""
    (ax, ay), (bx, by) = a.movedim(-1, 0).unbind(), b.movedim(-1, 0).unbind()
    return pairs(ax * bx - ay * by, ax * by + ay * bx)


def head_move(grid: Tensor, amounts: Tensor) -> Tensor:
    """Shift across and down, turn and zoom by four amounts."""
    amounts = amounts[:, None, None]
    angle, zoom = _TURN * amounts[..., 2], (_ZOOM * amounts[..., 3:]).exp()
    return times(grid, zoom * torch.stack([angle.cos(), angle.sin()], -1)) + _SHIFT * amounts[..., :2]


def mouth_move(grid: Tensor, amounts: Tensor) -> tuple[Tensor, Tensor]:
    """Widen the mouth, drop the jaw and show teeth or shadow by three amounts, where a face crop has its mouth.

    Returns the positions to read, and the factor on their brightness.
    """
    across, down = grid[..., 0] / _MOUTH_REACH, (grid[..., 1] - _MOUTH_HEIGHT) / _MOUTH_REACH
    widen = across * torch.exp(-(across.square() + 2 * down.square()) / 2)
    drop = torch.sigmoid(5 * down) * torch.exp(-(across.square() + (down - 0.5).square()) / 3)
    gap = torch.exp(-(across.square() + 12 * down.square()))
    amounts = amounts[:, None, None]
    return grid - pairs(widen, drop) * (_MOUTH_TRAVEL * amounts[..., :2]), 1 + 0.6 * amounts[..., 2] * gap


def moved(images: Tensor, *, head: Tensor | None = None, mouth: Tensor | None = None) -> Tensor:
    grid = positions(images, *images.shape[2:])
    grid = grid if head is None else head_move(grid, head)
    if mouth is None:
        return sample(images, grid)
    grid, brightness = mouth_move(grid, mouth)
    return ((sample(images, grid) + 1) * brightness[:, None] - 1).clamp(max=1)


def recoloured(images: Tensor, amounts: Tensor) -> Tensor:
    """Mirror images and change their colours by eight amounts."""
    mirror, swap, grey, contrast, brightness, tint = amounts[..., None, None].split([1, 1, 1, 1, 1, 3], 1)
    images = images.contiguous()  # As `sample` returns them.
    images = where_samples(mirror > 0, images.flip(3), images)
    images = where_samples(swap > 0.5, images.flip(1), images)
    images = images.lerp(images.mean(1, keepdim=True), grey.clamp(min=0))
    return torch.clamp(images * (0.85 + 0.25 * contrast) + 0.15 * (brightness + tint), -1, 1)


def reframed(source: Tensor, target: Tensor, amounts: Tensor) -> tuple[Tensor, Tensor]:
    """Give both frames of each pair one new framing and shape, and each a movement of its own."""
    shared, *own, strengths = amounts.split(_FRAME_AMOUNTS, 1)
    # Powers make most movements slight, as most real ones are.
    head, turn, bend = (strengths * strengths.abs() ** 1.5).split(1, 1)
    framing = 2.5 * shared[:, :4] * shared[:, :4].abs()
    frames = []
    for images, movement in zip((source, target), own, strict=True):
        grid = head_move(positions(images, *images.shape[2:]), framing + head * movement[:, :4])
        slide = 0.3 * shared[:, 4:6] ** 3 + turn * movement[:, 4:6]
        frames.append(sample(images, _bent(grid, slide, shared[:, 6:] + bend * movement[:, 6:])))
    return frames[0], frames[1]


def _bent(grid: Tensor, slide: Tensor, knots: Tensor) -> Tensor:
    """Slide the face within its outline, as a turn or a nod does, and bend the whole picture between some knots."""
    face = torch.exp(-(grid / grid.new_tensor([0.3, 0.5])).square().sum(-1) / 2)
    bends = sample(knots.reshape(-1, 2, _KNOTS, _KNOTS), grid, "bilinear").permute(0, 2, 3, 1)
    return grid + pairs(face, face) * (slide[:, None, None] * grid.new_tensor(_SLIDE)) + _BEND * bends
