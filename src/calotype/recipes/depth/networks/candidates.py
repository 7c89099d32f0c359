"""For each cell of 4 x 4 pixels, readings on all sides of it, however dense they are and in whatever pattern."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

CELL = 4
"""The side of a cell, in pixels."""

_RINGS = ((1, 0.0), (7, 1.0), (8, 2.1))  # How many probes, and how many times the cell's reach away.
_PROBES = [
    (radius * math.sin(2 * math.pi * number / count + 0.1), radius * math.cos(2 * math.pi * number / count + 0.1))
    for count, radius in _RINGS
    for number in range(count)
]
_MIDDLE = (CELL - 1) / 2
_PREFERENCE = [100 - math.dist(divmod(pixel, CELL), (1.6, 1.7)) for pixel in range(CELL**2)]
_NOWHERE = 1e5


@dataclass(frozen=True)
class Candidates:
    """A cell keeps its most central reading. Its K candidates are the readings nearest to probes around it.

    Probes reach the farther the sparser the readings are, so they cross the gaps between scan lines, and holes.
    Maps are N x C x h x w, and what is known of each candidate is C x N x h x w x K. Lengths are in cells.
    """

    own_pixel: Tensor
    """Which of its 16 pixels holds the cell's reading."""
    own_depth: Tensor
    """That reading, or 0."""
    reach: Tensor
    source: Tensor
    """N x h x w x K: the cell that holds each candidate, counted through the batch. The first is the nearest."""
    offset: Tensor
    """From the cell's centre, as (y, x)."""

    @classmethod
    def find(cls, depth: Tensor) -> Self:
        """`depth` is N x 1 x H x W, with sides that are whole cells."""
        blocks = functional.pixel_unshuffle(depth, CELL)
        own_pixel = ((blocks > 0) * depth.new_tensor(_PREFERENCE)[:, None, None]).max(1, keepdim=True).indices
        own_depth = blocks.gather(1, own_pixel)
        row = own_pixel // CELL
        within = (torch.cat([row, own_pixel - row * CELL], 1).to(depth) - _MIDDLE) / CELL
        centres = _centres(own_depth)
        places = centres + within
        nearest, distance = _nearest(torch.where(own_depth > 0, places, _NOWHERE))
        reach = 0.7 + functional.avg_pool2d(distance, 5, 1, 2, count_include_pad=False)
        probes = depth.new_tensor(_PROBES).T[:, None, None, None] * reach[:, 0, :, :, None]
        source = _read(nearest, _cells_at(probes))[0]
        return cls(own_pixel, own_depth, reach, source, _read(places, source) - centres.movedim(1, 0)[..., None])

    def read(self, maps: Tensor) -> Tensor:
        """Return what `maps` hold in each candidate's cell."""
        return _read(maps, self.source)

    def read_features(self, features: Tensor) -> Tensor:
        """`read` for many channels: N x h x w x C gives N x h x w x K x C."""
        return torch.unflatten(features.flatten(0, 2).index_select(0, self.source.flatten()), 0, self.source.shape)

    def read_on_the_way(self, maps: Tensor, share: float) -> Tensor:
        return _read(maps, _cells_at(share * self.offset))

    def from_nearest(self, maps: Tensor) -> Tensor:
        """Give each cell what `maps` hold in the cell of its nearest reading."""
        return _read(maps, self.source[..., 0]).movedim(0, 1)

    def repeats(self) -> Tensor:
        """Return how many of the cell's probes found each candidate, as N x h x w x K."""
        numbers = self.source.float()
        return len(_PROBES) - (numbers[..., None] - numbers[..., None, :]).abs_().clamp_(max=1).sum(-1)


def _read(maps: Tensor, cells: Tensor) -> Tensor:
    table = maps.movedim(1, 0).flatten(1)
    return torch.unflatten(table.gather(1, cells.flatten().expand(table.shape[0], -1)), 1, cells.shape)


def _centres(like: Tensor) -> Tensor:
    rows, columns = (torch.arange(side, device=like.device).to(like.dtype) for side in like.shape[2:])
    return torch.stack(torch.meshgrid(rows, columns, indexing="ij"))[None]


def _cells_at(offsets: Tensor) -> Tensor:
    """Return the numbers of the cells at 2 x N x h x w x K offsets, or of the nearest ones in the frame."""
    _, samples, height, width, _ = offsets.shape
    steps = (offsets + 0.503).floor().long()  # Not 0.5, where runtimes might round differently.
    rows = (steps[0] + torch.arange(height, device=offsets.device)[:, None, None]).clamp(0, height - 1)
    columns = (steps[1] + torch.arange(width, device=offsets.device)[:, None]).clamp(0, width - 1)
    return (torch.arange(samples, device=offsets.device)[:, None, None, None] * height + rows) * width + columns


def _nearest(places: Tensor) -> tuple[Tensor, Tensor]:
    """Return the number of each cell's nearest occupied one, and its distance: first in each row, then among rows."""
    samples, _, height, width = places.shape
    # The odd offsets break ties, which each device and runtime would break in its own way.
    rows = torch.arange(height, device=places.device)[:, None] + 0.0137
    columns = torch.arange(width, device=places.device)[:, None] + 0.0071
    across, column = (places[:, 1, :, None] - columns).square_().min(-1)
    y = places[:, 0].gather(2, column)
    squared, row = ((y.mT.contiguous()[:, :, None] - rows).square_() + across.mT.contiguous()[:, :, None]).min(-1)
    row = row.mT
    first = torch.arange(samples, device=places.device)[:, None, None] * height
    return ((first + row) * width + column.gather(1, row))[:, None], squared.mT.sqrt()[:, None].contiguous()
