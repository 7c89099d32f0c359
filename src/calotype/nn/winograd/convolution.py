"""A 2D convolution and its two gradients as matrix products at Winograd's points."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from calotype.nn.convolution_shapes import Shape
from calotype.nn.packed import Layout, arrangement, convolve, pack
from calotype.nn.winograd.algorithm import algorithm, largest_block
from calotype.nn.winograd.transform import Axis, Transform

_NUMBERS_PER_STRIP = 2**18
_KERNEL_NUMBERS_PER_PART = 6 * 2**20  # A larger block would be fresh memory in every call.


class Convolution:
    """Computes up to `block` x `block` outputs at once, in float32 on the CPU."""

    def __init__(self, shape: Shape, block: int, threads: int = 1) -> None:
        count, (self.outputs, self.inputs) = shape.images[0], shape.weight[:2]
        axes = zip(shape.images[2:], shape.outputs[2:], shape.weight[2:], shape.stride, shape.padding, strict=True)
        down, across = (_tiling(*axis, block) for axis in axes)
        numbers_per_tile = down.patches.points * across.patches.points * max(self.inputs, self.outputs)
        # Each strip reads all the kernels, so wide layers need long strips.
        tiles = max(_NUMBERS_PER_STRIP * threads // numbers_per_tile, min(self.inputs, self.outputs))
        strips = max(count * down.blocks.tiles * across.blocks.tiles // tiles, 1)
        rows = -(-count * down.blocks.tiles // strips)
        self.patches = Transform(down.patches, across.patches, count, rows)
        self.blocks = Transform(down.blocks, across.blocks, count, rows)
        self._tiles_per_strip, self._threads = rows * across.blocks.tiles, threads
        self._kernels = partial(_kernel_transform, down.kernels, across.kernels)

    def kernels(self, weight: Tensor, *, transposed: bool = False) -> list[Tensor]:
        """The weight at the points, in parts. Each is that of a 1 x 1 convolution with a group for each point."""
        weight = weight.transpose(0, 1) if transposed else weight
        parts, channels = self._kernels(*weight.shape[:2]).to_points(weight), weight.shape[1]
        return [pack(part.view(-1, channels, 1, 1), *self._product(channels)) for part in parts]

    def kind_of_kernels(self, *, transposed: bool) -> Hashable:
        """Convolutions of one weight that agree in this can share their `kernels`."""
        outputs, inputs = (self.inputs, self.outputs) if transposed else (self.outputs, self.inputs)
        kernels = self._kernels(outputs, inputs)
        part = torch.Size((kernels.points * kernels.rows, inputs, 1, 1))
        return transposed, kernels, arrangement(part, torch.float32, *self._product(inputs), self._threads)

    def forward(self, images: Tensor, kernels: list[Tensor], bias: Tensor | None = None) -> Tensor:
        products = (self._multiply(strip, kernels) for strip in self.patches.to_points(images))
        return self.blocks.from_points(products, self.outputs, bias)

    def transposed(self, outputs: Tensor, kernels: list[Tensor], bias: Tensor | None = None) -> Tensor:
        """The transposed convolution, which is also the gradient with respect to the images."""
        products = (self._multiply(strip, kernels) for strip in self.blocks.to_points(outputs))
        return self.patches.from_points(products, self.inputs, bias)

    def unpacked(self, source: Tensor, weight: Tensor, bias: Tensor | None, *, transposed: bool) -> Tensor:
        """`forward` or `transposed` by MKL's products, which take the kernels as they are, and either way round."""
        transform = self._kernels(self.outputs, self.inputs)
        kernels, (patches, blocks) = list(transform.to_points(weight)), self._by_point()
        if not transposed:
            parts = ([strip @ part.mT for part in kernels] for strip in patches.to_points(source))
            return blocks.from_points(map(_joined, parts), self.outputs, bias)
        pieces = (strip.split(transform.rows, 2) for strip in blocks.to_points(source))
        sums = (reduce(Tensor.add_, map(torch.bmm, each, kernels)) for each in pieces)
        return patches.from_points(sums, self.inputs, bias)

    def weight_gradient(self, images: Tensor, outputs: Tensor) -> Tensor:
        kernels, totals = self._kernels(self.outputs, self.inputs), dict[int, Tensor]()
        of_images, of_outputs = self._by_point()
        for blocks, patches in zip(of_outputs.to_points(outputs), of_images.to_points(images), strict=True):
            for index, part in enumerate(blocks.split(kernels.rows, 2)):
                if index in totals:
                    totals[index].baddbmm_(part.mT, patches)
                else:
                    totals[index] = part.mT @ patches
        return kernels.from_points(iter(totals.values()), self.inputs)

    def _by_point(self) -> tuple[Transform, Transform]:
        return replace(self.patches, points_first=True), replace(self.blocks, points_first=True)

    def _product(self, channels: int) -> tuple[Layout, tuple[int, ...]]:
        """The grouped convolution that multiplies a strip by the kernels, and the shape in which it sees the strip."""
        return Layout(groups=self.patches.points), (1, self.patches.points * channels, self._tiles_per_strip, 1)

    def _multiply(self, strip: Tensor, kernels: list[Tensor]) -> Tensor:
        tiles, points, channels = strip.shape
        if tiles < self._tiles_per_strip:  # The kernels are packed for whole strips.
            strip = functional.pad(strip, (0, 0, 0, 0, 0, self._tiles_per_strip - tiles))
        column = strip.view(1, len(strip), 1, points * channels).permute(0, 3, 1, 2)
        parts = [convolve(column, part, None, Layout(groups=points)) for part in kernels]
        return _joined([part.permute(0, 2, 3, 1).reshape(len(strip), points, -1)[:tiles] for part in parts])


def _joined(parts: list[Tensor]) -> Tensor:
    return torch.cat(parts, 2) if len(parts) > 1 else parts[0]


def _kernel_transform(down: Axis, across: Axis, outputs: int, inputs: int) -> Transform:
    parts = -(-down.points * across.points * inputs * outputs // _KERNEL_NUMBERS_PER_PART)
    return Transform(down, across, outputs, rows=-(-outputs // parts), points_first=True)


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
