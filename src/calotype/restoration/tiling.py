"""Cutting an image that is too large for memory into overlapping tiles."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch

_LONGEST_HALO = 128  # The published network reaches about 600 pixels, but far ones hardly count.
_HOST_BYTES = 512 * 2**20
# GoPro and REDS frames stay whole, as in every published score, unless that would take over 3 GB.
_BENCHMARK_PIXELS = 1280 * 720
_MOST_HOST_BYTES = 3 * 2**30


class Span(NamedTuple):
    """One tile along one axis."""

    read: slice
    """The tile and its halo, in the image."""
    keep: slice
    """The tile, within `read`."""
    write: slice
    """The tile, in the image."""


class Footprint(NamedTuple):
    """What tiling must know of a network."""

    reach: int
    """How far, in pixels, an input can affect the output."""
    floats_per_pixel: int
    """About the most activations that are alive at once in prediction."""

    def halo(self, stride: int) -> int:
        return _round_up(min(self.reach, _LONGEST_HALO), stride)

    def tile(self, count: int, height: int, width: int, stride: int, device: torch.device) -> int:
        """The largest side at which `count` images fit in memory."""
        pixels, halo = affordable_pixels(self.floats_per_pixel, device) // count, self.halo(stride)
        return max(height, width) if height * width <= pixels else max(math.isqrt(pixels) - 2 * halo, halo)


def affordable_pixels(floats_per_pixel: int, device: torch.device) -> int:
    """How many pixels may go through the network at once."""
    pixel_bytes = 4 * floats_per_pixel
    if device.type != "cuda":
        benchmark_pixels = min(_BENCHMARK_PIXELS, _MOST_HOST_BYTES // pixel_bytes)
        return max(_HOST_BYTES // pixel_bytes, benchmark_pixels)
    free, _ = torch.cuda.mem_get_info(device)
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return (free + cached) // 2 // pixel_bytes


def spans(length: int, tile: int, halo: int, stride: int) -> Iterator[Span]:
    """Cover `length` evenly. Starting at multiples of `stride` keeps each tile in phase with the image."""
    step = _round_up(math.ceil(length / math.ceil(length / tile)), stride)
    for start in range(0, length, step):
        stop, first = min(start + step, length), max(start - halo, 0)
        yield Span(slice(first, stop + halo), slice(start - first, stop - first), slice(start, stop))


def _round_up(length: int, stride: int) -> int:
    return length + -length % stride
