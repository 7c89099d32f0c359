"""The point encoder: 3D convolutions that compute only at measured points, through neighbour tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

_TAPS = 27
_CENTRE = _TAPS // 2


@dataclass(frozen=True)
class Sites:
    """The occupied cells of a grid of samples x planes x height x width."""

    cells: Tensor
    """One row of (sample, z, y, x) per site, sorted."""
    shape: tuple[int, int, int, int]

    def halved(self) -> "Sites":
        """Return the sites left by a stride of 2 in y and x."""
        samples, planes, height, width = self.shape
        shape = (samples, planes, (height + 1) // 2, (width + 1) // 2)
        sample, z, y, x = self.cells.unbind(1)
        occupied = self.cells.new_zeros(shape, dtype=torch.bool)
        occupied[sample, z, y // 2, x // 2] = torch.ones_like(sample, dtype=torch.bool)
        return Sites(occupied.nonzero(), shape)

    def neighbours(self, centres: "Sites", stride: int = 1) -> Tensor:
        """Return, for each of `centres`, the 27 sites around it: numbered from 1, with 0 for an empty cell."""
        samples, planes, height, width = self.shape
        # A border of empty cells keeps every tap inside its own sample.
        planes, height, width = planes + 2, height + 2, width + 2

        def addresses(cells: Tensor, stride: int) -> Tensor:
            sample, z, y, x = cells.unbind(1)
            return ((sample * planes + z + 1) * height + y * stride + 1) * width + x * stride + 1

        device = self.cells.device
        numbers = torch.zeros(samples * planes * height * width, dtype=torch.int32, device=device)
        numbers[addresses(self.cells, 1)] = torch.arange(self.cells.shape[0], device=device).int() + 1
        tap = torch.arange(_TAPS, device=device)
        dz, dy, dx = tap % 3 - 1, tap // 3 % 3 - 1, tap // 9 - 1  # MinkowskiEngine's order: z runs fastest.
        return numbers[addresses(centres.cells, stride)[:, None] + (dz * height + dy) * width + dx].long()

    def dense(self, rows: Tensor) -> Tensor:
        """Spread one row per site over a zero volume of samples x channels x planes x height x width."""
        volume = rows.new_zeros((*self.shape, rows.shape[1]))
        return volume.index_put(self.cells.unbind(1), rows).movedim(4, 1)


def find_sites(depth: Tensor, planes: int, spacing: float) -> tuple[Sites, Tensor]:
    """Put each measurement of N x H x W on its nearest plane; its feature is its offset from that plane."""
    # CUDA multiplies by the reciprocal of a plain number, which would move ties such as 1 m to another plane.
    plane = (depth / depth.new_full((1,), spacing)).round().clamp(0, planes - 1)
    z = torch.arange(planes, device=depth.device)[:, None, None]
    cells = ((plane[:, None] == z) & (z > 0)).nonzero()
    sample, _, y, x = cells.unbind(1)
    offsets = (depth - plane * spacing) / spacing
    samples, height, width = depth.shape
    return Sites(cells, (samples, planes, height, width)), offsets[sample, y, x][:, None]


class SparseConvolution(nn.Module):
    """One gather and one matrix product, then batch normalisation over the sites."""

    def __init__(self, inputs: int, outputs: int, taps: int = _TAPS) -> None:
        super().__init__()
        self.kernel = nn.Parameter(torch.randn(taps, inputs, outputs) * (2 / (taps * outputs)) ** 0.5)
        self.norm = nn.BatchNorm1d(outputs)

    def convolve(self, rows: Tensor, table: Tensor) -> Tensor:
        gathered = functional.embedding(table, functional.pad(rows, (0, 0, 1, 0)), padding_idx=0)
        return gathered.flatten(1) @ self.kernel.flatten(0, 1)

    def forward(self, rows: Tensor, table: Tensor) -> Tensor:
        rows = self.convolve(rows, table)
        if not self.training:
            return self._normalise_by_running_statistics(rows)
        # Batch normalisation refuses a lone row. It is called even with none, as other processes wait for it.
        normalised: Tensor = self.norm(rows.repeat(2, 1))[:1] if len(rows) == 1 else self.norm(rows)
        return normalised

    def _normalise_by_running_statistics(self, rows: Tensor) -> Tensor:
        """Spelt out, because the module cannot be exported for a number of rows that the data decides."""
        norm = self.norm
        assert norm.running_mean is not None and norm.running_var is not None
        return (rows - norm.running_mean) * (norm.weight / (norm.running_var + norm.eps).sqrt()) + norm.bias


class SparseBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, *, strided: bool) -> None:
        super().__init__()
        self.first = SparseConvolution(inputs, outputs)
        self.second = SparseConvolution(outputs, outputs)
        self.shortcut = SparseConvolution(inputs, outputs, taps=1) if strided else None

    def forward(self, rows: Tensor, entry: Tensor, table: Tensor) -> Tensor:
        """`entry` leads from the block's sites to its input's, and `table` to its own."""
        branch: Tensor = self.second(self.first(rows, entry).relu(), table)
        if self.shortcut is not None:
            rows = self.shortcut(rows, entry[:, _CENTRE, None])
        return (rows + branch).relu()


class PointEncoder(nn.Module):
    """Sparse depth, N x H x W, to a volume of N x `features` x `planes` x H/4 x W/4."""

    def __init__(self, widths: Sequence[int], features: int, planes: int, spacing: float) -> None:
        super().__init__()
        self.planes, self.spacing = planes, spacing
        full, half, quarter = widths
        self.stem = SparseConvolution(1, full)
        self.blocks = nn.ModuleList(
            [
                SparseBlock(full, full, strided=False),
                SparseBlock(full, half, strided=True),
                SparseBlock(half, quarter, strided=True),
            ]
        )
        self.head = nn.Parameter(torch.randn(quarter, features) * (2 / quarter) ** 0.5)

    def forward(self, depth: Tensor) -> Tensor:
        sites, rows = find_sites(depth, self.planes, self.spacing)
        half = sites.halved()
        quarter = half.halved()
        table = sites.neighbours(sites)
        first, *strided = self.blocks
        rows = first(self.stem(rows, table).relu(), table, table)
        for block, finer, coarser in zip(strided, (sites, half), (half, quarter), strict=True):
            rows = block(rows, finer.neighbours(coarser, stride=2), coarser.neighbours(coarser))
        return quarter.dense(rows @ self.head)
