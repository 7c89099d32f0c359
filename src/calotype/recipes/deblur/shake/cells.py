"""Choosing the parts of a photo that its kernels are estimated from."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_MOST_CELLS = 12
_SMALLEST_CELL = 200
_MOST_PIXELS = 600_000  # In all windows together, unless long kernels need more.
_STEP = 8  # Windows are placed to this many pixels.


def best_windows(planes: Tensor, side: int) -> tuple[Tensor, Tensor, float]:
    """Divide the frame, and return the most detailed window of each cell, their centres, and a cell's size."""
    height, width = planes.shape[2:]
    cell = max(_SMALLEST_CELL, 4 * side, math.sqrt(height * width / _MOST_CELLS))
    counts = [max(round(length / cell - 0.2), 1) for length in (height, width)]
    largest = max(math.isqrt(_MOST_PIXELS // max(counts[0] * counts[1], 6)), 4 * side)
    size = [
        min(length, largest, length // count + 2 * side) for length, count in zip((height, width), counts, strict=True)
    ]
    detail = _detail(planes, size)
    corners = []
    for rows in _starts(height, size[0], counts[0]):
        for columns in _starts(width, size[1], counts[1]):
            choices = detail[rows.start : rows.stop, columns.start : columns.stop]
            row, column = divmod(int(choices.argmax()), choices.shape[1])
            corners.append(((rows.start + row) * _STEP, (columns.start + column) * _STEP))
    crops = torch.cat([planes[:, :, top : top + size[0], left : left + size[1]] for top, left in corners])
    centres = planes.new_tensor(corners) + planes.new_tensor(size) / 2
    return crops, centres, max(height / counts[0], width / counts[1])


def _starts(length: int, size: int, count: int) -> list[range]:
    """For each cell along an axis, the steps at which a window may start."""
    last, slack = (length - size) // _STEP, max(length / count - size, 0) / 2
    ranges = []
    for number in range(count):
        centred = (number + 0.5) * length / count - size / 2
        first, final = (min(max(round(start / _STEP), 0), last) for start in (centred - slack, centred + slack))
        ranges.append(range(first, final + 1))
    return ranges


def _detail(planes: Tensor, size: list[int]) -> Tensor:
    """How much a window of `size` has to tell, by the step at which it starts. It needs edges in both directions."""
    light, clipped = functional.pad(planes[:, :, ::2, ::2], (0, 1, 0, 1), "replicate").split(1, 1)
    corner = light[:, :, :-1, :-1]
    slopes = torch.cat([light[:, :, 1:, :-1] - corner, light[:, :, :-1, 1:] - corner], 1).abs_()
    blocks = functional.avg_pool2d(slopes * (1 - clipped[:, :, :-1, :-1]), _STEP // 2, ceil_mode=True)
    means = functional.avg_pool2d(blocks, [max(length // _STEP, 1) for length in size], 1)
    return means[0].prod(0)
