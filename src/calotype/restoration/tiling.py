"""Cutting an image that is too large for memory into overlapping tiles."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

PROBE_SIDE = 32
_MAPS_ALIVE = 4
_GUESSED_REACH, _GUESSED_REACH_IF_ENLARGING = 64, 32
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

    def enlarged(self, scale: int) -> "Span":
        return Span(*(slice(part.start * scale, part.stop * scale) for part in self))


class Footprint(NamedTuple):
    """What tiling must know of a network."""

    reach: int
    """How far, in pixels, an input can affect the output."""
    floats_per_pixel: int
    """About the most activations that are alive at once in prediction."""
    period: int = 1
    """Of the strides and windows of a network that pads its input itself. Tiles start at multiples of it."""

    def halo(self, stride: int) -> int:
        return round_up(min(self.reach, _LONGEST_HALO), stride)

    def tile(self, count: int, height: int, width: int, stride: int, device: torch.device) -> int:
        """The largest side at which `count` images fit in memory."""
        pixels, halo = affordable_pixels(self.floats_per_pixel, device) // count, self.halo(stride)
        return max(height, width) if height * width <= pixels else max(math.isqrt(pixels) - 2 * halo, halo)


def measured_footprint(network: nn.Module, run: Callable[[Tensor], object], image: Tensor, scale: int) -> Footprint:
    """Estimate an unknown network's footprint from the largest map that its layers pass on while it is `run`."""
    sizes = [image.numel()]

    def measure(_: nn.Module, inputs: Any, output: Any) -> None:
        sizes.extend(each.numel() for each in (*inputs, output) if isinstance(each, Tensor))

    with ExitStack() as stack:
        for layer in network.modules():
            stack.enter_context(layer.register_forward_hook(measure))
        run(image)
    reach = _GUESSED_REACH if scale == 1 else _GUESSED_REACH_IF_ENLARGING
    return Footprint(reach, _MAPS_ALIVE * max(sizes) // image[0, 0].numel())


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
    step = round_up(math.ceil(length / math.ceil(length / tile)), stride)
    for start in range(0, length, step):
        stop, first = min(start + step, length), max(start - halo, 0)
        yield Span(slice(first, stop + halo), slice(start - first, stop - first), slice(start, stop))


def round_up(length: int, stride: int) -> int:
    return length + -length % stride
