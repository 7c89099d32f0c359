"""Reading maps between their pixels. Places run from -1 to 1, edge to edge."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from calotype.nn.inference import is_fast_inference
from calotype.nn.precision import at_least_fp32

_FEWEST_CHANNELS = 16


def pixel_centres(side: int, like: Tensor) -> Tensor:
    return (2 * torch.arange(side, dtype=like.dtype, device=like.device) + 1) / side - 1


def pixel_grid(height: int, width: int, like: Tensor) -> Tensor:
    """Each pixel's x and y, as 2 x `height` x `width`."""
    return torch.stack(torch.meshgrid(pixel_centres(width, like), pixel_centres(height, like), indexing="xy"))


def bilinear(maps: Tensor, grid: Tensor, padding: Literal["zeros", "border"] = "zeros") -> Tensor:
    """`grid_sample` in full precision, without aligned corners. One map may serve a whole batch of grids.

    PyTorch's CPU kernel reads a channel at a time and returns planes, so `fast_inference` reads whole pixels instead.
    """
    maps, grid = at_least_fp32(maps), at_least_fp32(grid)
    count, channels, height, width = maps.shape
    if channels < _FEWEST_CHANNELS or not is_fast_inference():
        maps = maps.expand(grid.shape[0], -1, -1, -1)
        return functional.grid_sample(maps, grid, "bilinear", padding, align_corners=False)
    (columns, across), (rows, down) = _taps(grid[..., 0], width, padding), _taps(grid[..., 1], height, padding)
    rows = rows + height * torch.arange(count, device=maps.device)[:, None, None]
    corners, weights = (width * rows)[:, None] + columns, down[:, None] * across
    pixels = maps.movedim(1, 3).reshape(-1, channels)
    corners, weights = corners.reshape(4, -1).T, weights.reshape(4, -1).T
    read = functional.embedding_bag(corners, pixels, mode="sum", per_sample_weights=weights)
    return read.view(*grid.shape[:3], channels).movedim(3, 1)


def _taps(places: Tensor, length: int, padding: str) -> tuple[Tensor, Tensor]:
    """The two pixels on either side of each place, and their weights."""
    places = ((places + 1) * length - 1) / 2
    if padding == "border":
        places = places.clamp(0, length - 1)
    before = places.floor()
    pixels = torch.stack([before, before + 1])
    inside = pixels.nan_to_num().clamp_(0, length - 1)
    return inside.long(), (1 - (pixels - places).abs_()) * (inside == pixels)
