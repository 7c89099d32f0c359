"""Fitting a kernel's weights by least squares, near where the estimator put them.

The estimator finds a shake's path well, but turn by turn it draws weight from faint trails to bright spots.
"""

import torch
from torch import Tensor
from torch.nn import functional

from calotype.recipes.deblur.shake import fourier
from calotype.recipes.deblur.shake.kernel_batches import tidied
from calotype.recipes.deblur.shake.windows import Cartoon, Windows

_STRONG_EDGE = 2.5
_RIDGE = 0.05
_ITERATIONS = 10


def refitted(windows: Windows, kernels: Tensor, sharing: Tensor, cartoon: Cartoon, faint: float) -> Tensor:
    """`faint` is the share of a kernel's peak below which a weight counts as none."""
    side = kernels.shape[-1]
    _, edges = windows.deconvolved_edges(kernels, cartoon)
    is_strong = edges.square().sum(1, keepdim=True) > _STRONG_EDGE**2
    cross, auto = windows.correlations(edges * windows.seen * is_strong, side, sharing)
    wanted = cross.narrow(2, side // 2, side).narrow(3, side // 2, side)
    shape = (fourier.fast_length(2 * side - 1),) * 2
    evidence = fourier.transfer_function(auto, shape).real + _RIDGE

    def solved(support: Tensor) -> Tensor:
        def correlated(weights: Tensor) -> Tensor:
            whole: Tensor = torch.fft.irfft2(evidence * torch.fft.rfft2(weights, shape), shape)
            return support * whole[:, :, :side, :side]

        return fourier.conjugate_gradients(correlated, support * wanted, _ITERATIONS)

    near = functional.max_pool2d(_support(kernels, faint), 5, 1, 2)
    return tidied(solved(_support(solved(near), faint)).clamp(min=0) + 1e-9)


def _support(kernels: Tensor, faint: float) -> Tensor:
    return (kernels > faint * kernels.amax((2, 3), keepdim=True)).to(kernels)
