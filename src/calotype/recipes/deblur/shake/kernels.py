"""Blur kernels as NumPy arrays: drawn from a path, and applied."""

import numpy as np


def path_kernel(path: np.ndarray, radius: int) -> np.ndarray:
    """Spread equal exposures at the points of `path` (N x 2, row and column from the centre) over a grid."""
    shares = (1 - np.abs(path[:, :, None] - np.arange(-radius, radius + 1))).clip(0)
    kernel: np.ndarray = (shares[:, 0].T @ shares[:, 1]).astype(np.float32)
    kernel /= kernel.sum()
    return kernel


def convolve(image: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Blur `image`, which loses the kernel's radius on every side."""
    from scipy.signal import fftconvolve

    blurred: np.ndarray = fftconvolve(image, kernel[..., None], mode="valid", axes=(0, 1))
    return blurred
