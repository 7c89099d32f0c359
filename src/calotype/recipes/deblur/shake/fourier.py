"""Circular convolution of ... x H x W tensors, through their spectra."""

import math
from collections.abc import Callable
from itertools import count

import torch
from torch import Tensor
from torch.nn import functional

Shape = tuple[int, int]


def fast_length(least: int) -> int:
    """The next even length with no prime factor above 5, so that it divides a power of 30. Its transform is quick."""
    return next(length for length in count(least + least % 2, 2) if 30 ** length.bit_length() % length == 0)


def transfer_function(kernels: Tensor, shape: Shape) -> Tensor:
    """The spectrum of square kernels with odd sides, whose middle pixel shifts nothing."""
    side = kernels.shape[-1]
    padded = functional.pad(kernels, (0, shape[1] - side, 0, shape[0] - side))
    spectrum: Tensor = torch.fft.rfft2(padded.roll((-(side // 2), -(side // 2)), (-2, -1)))
    return spectrum


def middle(planes: Tensor, side: int) -> Tensor:
    """The square of odd `side` around the origin of periodic planes."""
    offsets = torch.arange(side, device=planes.device) - side // 2
    return planes.index_select(-2, offsets % planes.shape[-2]).index_select(-1, offsets % planes.shape[-1])


def power(spectrum: Tensor) -> Tensor:
    return spectrum.real.square() + spectrum.imag.square()


def gradient_power(shape: Shape, like: Tensor) -> Tensor:
    """The power that differences between neighbouring pixels give each frequency."""
    rows, columns = torch.fft.fftfreq(shape[0]).to(like), torch.fft.rfftfreq(shape[1]).to(like)
    return 4 - 2 * torch.cos(2 * math.pi * rows)[:, None] - 2 * torch.cos(2 * math.pi * columns)


def filtered(images: Tensor, response: Tensor) -> Tensor:
    result: Tensor = torch.fft.irfft2(torch.fft.rfft2(images) * response, images.shape[-2:])
    return result


def wrapped(images: Tensor, margin: int) -> Tensor:
    """Extend images below and to the right by at least `margin`, fading into the opposite edge, so that they tile."""
    for axis in (-2, -1):
        length = images.shape[axis]
        added = fast_length(max(length, margin) + margin) - length
        ramp = torch.linspace(0, 1, added + 2).to(images)[1:-1]
        ramp = ramp[:, None] if axis == -2 else ramp
        images = torch.cat([images, images.narrow(axis, -1, 1).lerp(images.narrow(axis, 0, 1), ramp)], axis)
    return images


def conjugate_gradients(operator: Callable[[Tensor], Tensor], residual: Tensor, iterations: int) -> Tensor:
    """Approach the x for which `operator(x)` is `residual`, for each plane by itself, starting from zero."""
    solution, direction, energy = torch.zeros_like(residual), residual, _dot(residual, residual)
    for _ in range(iterations):
        image = operator(direction)
        step = energy / _dot(direction, image)
        solution, residual = solution.addcmul(step, direction), residual.addcmul(-step, image)
        energy, earlier = _dot(residual, residual), energy
        direction = residual.addcmul(energy / earlier, direction)
    return solution


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum((-2, -1), keepdim=True).clamp(min=1e-12)
