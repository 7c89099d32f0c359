"""Estimated kernels beside the true ones. A kernel is known only up to a shift, so each is moved to its best."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from calotype.recipes.deblur.shake import fourier

_FINER = 3  # Shifts are found to a third of a pixel.


def aligned(kernels: Tensor, truths: Tensor) -> Tensor:
    side = kernels.shape[-1]
    spectrum, _, shape = _aligned_spectra(kernels, truths)
    return fourier.middle(torch.fft.irfft2(spectrum, shape), side)


def mismatch(kernels: Tensor, truths: Tensor) -> Tensor:
    """The log of the squared error that restoring a typical scene by each kernel leaves, beyond what noise leaves.

    It is relative to the error of doing nothing, or to a slight one where there is no blur.
    """
    spectrum, true, shape = _aligned_spectra(kernels, truths)
    gradient_power = fourier.gradient_power(shape, kernels)
    scene = 1 / (gradient_power + 0.01)

    def response(assumed: Tensor) -> Tensor:
        return true * assumed.conj() / (fourier.power(assumed) + 0.01 * gradient_power)

    def error(change: Tensor) -> Tensor:
        return (scene * fourier.power(change)).mean((1, 2, 3))

    return torch.log(error(response(spectrum) - response(true)) / (error(1 - true) + 0.1) + 0.01)


def dissimilarity(kernels: Tensor, truths: Tensor) -> Tensor:
    """Between `aligned` kernels: the cosine minds their bright spots, and Hellinger's distance their faint trails."""
    cosine = torch.cosine_similarity(kernels.flatten(1), truths.flatten(1))
    return (1 - cosine) / 2 + (_root(kernels) - _root(truths)).square().sum((1, 2, 3))


def _root(kernels: Tensor) -> Tensor:
    return (functional.avg_pool2d(kernels, 3, 1, 1).clamp(min=0) + 1e-4 / kernels.shape[-1]).sqrt()


def _aligned_spectra(kernels: Tensor, truths: Tensor) -> tuple[Tensor, Tensor, fourier.Shape]:
    length = fourier.fast_length(2 * kernels.shape[-1] + 8)
    shape = length, length
    spectrum, true = fourier.transfer_function(kernels, shape), fourier.transfer_function(truths, shape)
    with torch.no_grad():
        shifts = torch.arange(-_FINER * length // 8, _FINER * length // 8 + 1).to(kernels) / _FINER
        rows, columns = (
            torch.exp(2j * math.pi * shifts[:, None] * frequencies(length).to(kernels))
            for frequencies in (torch.fft.fftfreq, torch.fft.rfftfreq)
        )
        product = spectrum * true.conj()
        product[..., 0] /= 2  # Every other column stands for its mirror image too.
        best = (rows @ product @ columns.T).real.flatten(1).argmax(1)
        phases = rows[best // len(shifts), None, :, None] * columns[best % len(shifts), None, None, :]
    return spectrum * phases, true, shape
