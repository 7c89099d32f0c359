"""Each cell's nearest measurements, found with operations that run on any device and in ONNX."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from calotype.recipes.depth.networks.dense import STRIDE

_PIXELS_PER_SLOT = 64
_DISTANCES_AT_ONCE = 2**20
_FAR = 1e5
_MIDDLE = (STRIDE - 1) / 2


@dataclass(frozen=True)
class Neighbours:
    """K measurements for each cell of the volume's grid. Tensors are N x cells x K, and offsets are (y, x)."""

    pixel: Tensor
    """Its number, counted row by row."""
    absent: Tensor
    """1 where the frame has fewer than K measurements, and the rest means nothing."""
    offset: Tensor
    """From the cell's centre, in pixels."""
    centres: Tensor
    cells_per_row: int

    @classmethod
    def find(cls, depth: Tensor, count: int) -> Self:
        """`depth` is N x H x W, with sides that are whole cells."""
        _, height, width = depth.shape
        centres = _grid(height // STRIDE, width // STRIDE, depth) * STRIDE + _MIDDLE
        pixel = _nearest_pixels(depth, centres, count)
        absent, pixel = (pixel < 0).to(depth), pixel.clamp(min=0)
        return cls(pixel, absent, _places(pixel, width).to(depth) - centres[:, None], centres, width // STRIDE)

    def at_points(self, images: Tensor) -> Tensor:
        """Read N x C x H x W at each measurement, as N x cells x K x C."""
        return pick(rows(images), self.pixel)

    def on_the_way(self, maps: Tensor, share: float) -> Tensor:
        """Read N x C x H/4 x W/4 at `share` of the way from each cell to each measurement."""
        y, x = ((self.centres[:, None] + self.offset * share) / STRIDE).long().unbind(-1)
        return pick(rows(maps), y * self.cells_per_row + x)


def offsets_within_cell(like: Tensor) -> Tensor:
    return _grid(STRIDE, STRIDE, like) - _MIDDLE


def rows(maps: Tensor) -> Tensor:
    """Turn N x C x ... into N x places x C."""
    return maps.movedim(1, -1).flatten(1, -2)


def pick(table: Tensor, index: Tensor) -> Tensor:
    """Return the rows of N x places x C that N x cells x K names, as N x cells x K x C."""
    first = torch.arange(table.shape[0], device=table.device)[:, None, None] * table.shape[1]
    return functional.embedding(index + first, table.flatten(0, 1))


def _grid(height: int, width: int, like: Tensor) -> Tensor:
    return _places(torch.arange(height * width, device=like.device), width).to(like.dtype)


def _places(number: Tensor, width: int) -> Tensor:
    y = number // width
    return torch.stack([y, number - y * width], -1)  # ONNX export cannot take a remainder by a free size.


def _measured_pixels(depth: Tensor) -> Tensor:
    """List the measured pixels of N x pixels, padded with -1. Beyond one pixel in 64 they are thinned evenly."""
    samples, pixels = depth.shape
    slots = pixels // _PIXELS_PER_SLOT + 32
    measured = (depth > 0).long()
    rank = measured.cumsum(1)
    total = rank[:, -1:].clamp(min=slots)
    slot = rank * slots // total
    slot = torch.where(slot > (rank - measured) * slots // total, slot, 0)
    numbers = torch.arange(pixels, device=depth.device).expand(samples, pixels)
    return rank.new_full((samples, slots + 1), -1).scatter(1, slot, numbers)[:, 1:]


def _nearest_pixels(depth: Tensor, centres: Tensor, count: int) -> Tensor:
    """Return N x cells x `count` measured pixels of N x H x W, nearest to the (y, x) `centres`; -1 for none."""
    listed, width = _measured_pixels(depth.flatten(1)), depth.shape[2]
    y, x = torch.where(listed[..., None] < 0, _FAR, _places(listed, width).to(centres))[:, None].unbind(-1)

    def search(part: Tensor) -> Tensor:
        # The odd offsets break ties, which each device and runtime would break in its own way.
        distances = (y - (part[:, :1] + 0.0137)).square() + (x - (part[:, 1:] + 0.0071)).square()
        return distances.topk(count, largest=False).indices

    if torch.compiler.is_exporting():
        order = search(centres)
    else:
        order = torch.cat([search(part) for part in centres.split(_DISTANCES_AT_ONCE // listed.numel() + 1)], 1)
    return pick(listed[..., None], order)[..., 0]
