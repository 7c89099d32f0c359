"""Taking the tiles of channels-last images to Winograd's points, and back.

The transforms are sparse matrices applied to rows of channels, which is what `embedding_bag` computes. In one pass
it gathers, pads, skips the zeros and reorders, several times as fast as small matrix products could.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

_CACHED = 512  # More than one step of any recipe needs.


class Axis(NamedTuple):
    """`tiles` windows, `step` apart, on `length` pixels that have `padding` zeros before them."""

    matrix: tuple[tuple[float, ...], ...]
    """Points x pixels of a window."""
    length: int
    tiles: int = 1
    step: int = 1
    padding: int = 0

    @property
    def points(self) -> int:
        return len(self.matrix)

    def entries(self) -> tuple[np.ndarray, ...]:
        """The tile, point, pixel and weight of each term of the transform."""
        matrix = np.array(self.matrix)
        tile, point, offset = np.nonzero(np.broadcast_to(matrix, (self.tiles, *matrix.shape)))
        pixel = tile * self.step + offset - self.padding
        inside = (pixel >= 0) & (pixel < self.length)
        return tuple(each[inside] for each in (tile, point, pixel, matrix[point, offset]))


class _Sparse:
    def __init__(self, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray, height: int) -> None:
        rows, columns, weights = (each.ravel() for each in np.broadcast_arrays(rows, columns, weights))
        order = np.argsort(rows, kind="stable")
        self.columns = torch.from_numpy(columns[order]).int()
        self.starts = torch.from_numpy(np.searchsorted(rows[order], np.arange(height + 1))).int()
        self.weights = torch.from_numpy(weights[order]).float()

    def __matmul__(self, dense: Tensor) -> Tensor:
        return torch.embedding_bag(dense, self.columns, self.starts, False, 0, False, self.weights, True)[0]


@dataclass(frozen=True)
class Transform:
    """For `count` images, in strips of `rows` rows of tiles, which stay in the processor's cache."""

    down: Axis
    across: Axis
    count: int
    rows: int
    points_first: bool = False
    """Whether a strip is points x tiles x channels, and not tiles x points x channels."""

    @property
    def points(self) -> int:
        return self.down.points * self.across.points

    @property
    def tiles(self) -> int:
        return self.count * self.down.tiles * self.across.tiles

    def to_points(self, images: Tensor) -> Iterator[Tensor]:
        """Yield each strip."""
        channels = images.shape[1]
        lines = images.permute(0, 2, 3, 1).contiguous().view(-1, self.across.length * channels)
        for rows, span, vertical in _strips(self.down, self.count, self.rows, back=False):
            horizontal = _horizontal(self.across, self.down.points, rows, self.points_first, back=False)
            points = horizontal @ (vertical @ lines[span]).view(-1, channels)
            yield (
                points.view(self.points, -1, channels) if self.points_first else points.view(-1, self.points, channels)
            )

    def from_points(self, strips: Iterator[Tensor], channels: int, bias: Tensor | None = None) -> Tensor:
        """The transpose of `to_points`, plus `bias`. Where tiles overlap, they are summed."""
        shape = (self.count, channels, self.down.length, self.across.length)
        images = torch.empty(shape, dtype=torch.float32, device="cpu", memory_format=torch.channels_last)
        lines, written = images.permute(0, 2, 3, 1).flatten(0, 1), 0
        layout = _strips(self.down, self.count, self.rows, back=True)
        for points, (rows, span, vertical) in zip(strips, layout, strict=True):
            horizontal = _horizontal(self.across, self.down.points, rows, self.points_first, back=True)
            part = vertical @ (horizontal @ points.view(-1, channels)).view(rows * self.down.points, -1)
            fresh = part.view(-1, *lines.shape[1:])
            if shared := written - span.start:
                lines[span.start : written].add_(fresh[:shared])
                fresh = fresh[shared:]
            torch.add(fresh, 0 if bias is None else bias, out=lines[written : span.stop])
            written = span.stop
        return images


@lru_cache(_CACHED)
def _strips(axis: Axis, count: int, most_rows: int, *, back: bool) -> list[tuple[int, slice, _Sparse]]:
    """Each strip's rows of tiles, its lines of pixels, and the map between them. Strips may span images."""
    tile, point, pixel, weight = axis.entries()
    image = np.arange(count)[:, None]
    row, line = (image * axis.tiles + tile).ravel(), (image * axis.length + pixel).ravel()
    point, weight = np.tile(point, count), np.tile(weight, count)
    strips, total, covered = [], count * axis.tiles, 0
    for first in range(0, total, most_rows):
        rows = min(most_rows, total - first)
        own = slice(*np.searchsorted(row, [first, first + rows]))
        # The spans leave no gap, so that lines which no tile sees are written too.
        start = int(line[own].min(initial=covered))
        covered = count * axis.length if first + rows == total else int(line[own].max(initial=covered - 1)) + 1
        points, lines = (row[own] - first) * axis.points + point[own], line[own] - start
        if back:
            matrix = _Sparse(lines, points, weight[own], covered - start)
        else:
            matrix = _Sparse(points, lines, weight[own], rows * axis.points)
        strips.append((rows, slice(start, covered), matrix))
    return strips


@lru_cache(_CACHED)
def _horizontal(axis: Axis, points_down: int, rows: int, points_first: bool, *, back: bool) -> _Sparse:
    """The map between (row, point down, pixel) and a strip's tiles and points."""
    tile, point, pixel, weight = axis.entries()
    row, down = np.arange(rows)[:, None, None], np.arange(points_down)[:, None]
    pixels = (row * points_down + down) * axis.length + pixel
    point, tile = down * axis.points + point, row * axis.tiles + tile
    points = point * rows * axis.tiles + tile if points_first else tile * points_down * axis.points + point
    if back:
        return _Sparse(pixels, points, weight, rows * points_down * axis.length)
    return _Sparse(points, pixels, weight, rows * points_down * axis.points * axis.tiles)
