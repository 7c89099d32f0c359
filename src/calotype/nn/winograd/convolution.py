"""A 2D convolution and its two gradients as matrix products at Winograd's points."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from calotype.nn.winograd.algorithm import algorithm, largest_block
from calotype.nn.winograd.transform import Axis, Transform

_TILES_PER_STRIP = 128
_KERNEL_NUMBERS_PER_PART = 6 * 2**20  # A larger block would be fresh memory in every call.


class Shape(NamedTuple):
    """A convolution without groups or dilation."""

    images: tuple[int, ...]
    weight: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[int, ...]

    @property
    def outputs(self) -> tuple[int, ...]:
        axes = zip(self.images[2:], self.weight[2:], self.stride, self.padding, strict=True)
        sides = ((length + 2 * padding - taps) // stride + 1 for length, taps, stride, padding in axes)
        return self.images[0], self.weight[0], *sides

    @property
    def multiply_adds(self) -> int:
        return math.prod(self.outputs) * math.prod(self.weight[1:])


class Convolution:
    """Computes up to `block` x `block` outputs at once, in float32 on the CPU."""

    def __init__(self, shape: Shape, block: int, threads: int = 1) -> None:
        count, (self.outputs, self.inputs) = shape.images[0], shape.weight[:2]
        axes = zip(shape.images[2:], shape.outputs[2:], shape.weight[2:], shape.stride, shape.padding, strict=True)
        down, across = (_tiling(*axis, block) for axis in axes)
        # Each strip reads all the kernels, so wide layers need long strips.
        tiles = max(_TILES_PER_STRIP * threads, min(self.inputs, self.outputs))
        strips = max(count * down.blocks.tiles * across.blocks.tiles // tiles, 1)
        rows = -(-count * down.blocks.tiles // strips)
        self.patches = Transform(down.patches, across.patches, count, rows)
        self.blocks = Transform(down.blocks, across.blocks, count, rows)
        points = down.kernels.points * across.kernels.points
        parts = -(-points * self.inputs * self.outputs // _KERNEL_NUMBERS_PER_PART)
        self.kernels = Transform(down.kernels, across.kernels, self.outputs, rows=-(-self.outputs // parts))

    def forward(self, images: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        kernels = list(self.kernels.to_points(weight))

        def multiply(patches: Tensor) -> Tensor:
            parts = [patches @ part.mT for part in kernels]
            return torch.cat(parts, 2) if len(parts) > 1 else parts[0]

        return self.blocks.from_points(map(multiply, self.patches.to_points(images)), self.outputs, bias)

    def transposed(self, outputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        """The transposed convolution, which is also the gradient with respect to the images."""
        kernels = list(self.kernels.to_points(weight))

        def multiply(blocks: Tensor) -> Tensor:
            parts = blocks.split(self.kernels.rows, 2)
            total: Tensor = parts[0] @ kernels[0]
            for part, kernel in zip(parts[1:], kernels[1:], strict=True):
                total.baddbmm_(part, kernel)
            return total

        return self.patches.from_points(map(multiply, self.blocks.to_points(outputs)), self.inputs, bias)

    def weight_gradient(self, images: Tensor, outputs: Tensor) -> Tensor:
        totals: dict[int, Tensor] = {}
        for blocks, patches in zip(self.blocks.to_points(outputs), self.patches.to_points(images), strict=True):
            for index, part in enumerate(blocks.split(self.kernels.rows, 2)):
                if index in totals:
                    totals[index].baddbmm_(part.mT, patches)
                else:
                    totals[index] = part.mT @ patches
        return self.kernels.from_points(iter(totals.values()), self.inputs)


class _Tiling(NamedTuple):
    """How the images, the weights and the outputs are cut along one axis."""

    patches: Axis
    kernels: Axis
    blocks: Axis


def _tiling(length: int, outputs: int, taps: int, stride: int, padding: int, block: int) -> _Tiling:
    block = min(block, outputs, largest_block(taps, stride))
    tiles = -(-outputs // block)
    of_patch, of_kernel, of_block = map(_hashable, algorithm(taps, stride, block))
    return _Tiling(
        Axis(of_patch, length, tiles, block * stride, padding),
        Axis(of_kernel, taps),
        Axis(of_block, outputs, tiles, block),
    )


def _hashable(matrix: np.ndarray) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, matrix.tolist()))
