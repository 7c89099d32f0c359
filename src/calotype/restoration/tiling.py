"""Cutting an image that is too large for memory into overlapping tiles."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch

_LONGEST_HALO = 128  # The published network reaches about 600 pixels, but far ones hardly count.
_HOST_BYTES = 512 * 2**20
_BENCHMARK_PIXELS = 1280 * 720  # GoPro and REDS frames stay whole, as in every published score.


class Span(NamedTuple):
    """One tile along one axis."""

    read: slice
    """The tile and its halo, in the image."""
    keep: slice
    """The tile, within `read`."""
    write: slice
    """The tile, in the image."""


def halo_for(reach: int, stride: int) -> int:
    return _round_up(min(reach, _LONGEST_HALO), stride)


def affordable_pixels(floats_per_pixel: int, device: torch.device) -> int:
    """How many pixels may go through the network at once."""
    if device.type != "cuda":
        return max(_HOST_BYTES // (4 * floats_per_pixel), _BENCHMARK_PIXELS)
    free, _ = torch.cuda.mem_get_info(device)
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return (free + cached) // 2 // (4 * floats_per_pixel)


def largest_tile(pixels: int, halo: int) -> int:
    return max(math.isqrt(pixels) - 2 * halo, halo)


def spans(length: int, tile: int, halo: int, stride: int) -> Iterator[Span]:
    """Cover `length` evenly. Starting at multiples of `stride` keeps each tile in phase with the image."""
    step = _round_up(math.ceil(length / math.ceil(length / tile)), stride)
    for start in range(0, length, step):
        stop, first = min(start + step, length), max(start - halo, 0)
        yield Span(slice(first, stop + halo), slice(start - first, stop - first), slice(start, stop))


def _round_up(length: int, stride: int) -> int:
    return length + -length % stride
