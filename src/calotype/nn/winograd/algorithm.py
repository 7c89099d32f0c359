"""Winograd's minimal filtering along one axis (Lavin and Gray, 2016), for any stride.

A block of outputs, the inputs that it sees and the kernel are each taken as a polynomial and evaluated at a few
points. There, convolving is one multiplication per point.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

# By their number, with infinity. These round least; more of them would amplify rounding too much.
_POINTS = {
    3: (0, 1),
    4: (0, 1, -1),
    5: (0, 1, -1, 0.5),
    6: (0, 0.625, -0.625, 1.5, -1.5),
    7: (0, 1, -1, 0.5, -0.5, 2),
    8: (0, 1, -1, 0.5, -0.5, 2, -2),
}


class Algorithm(NamedTuple):
    """Three matrices with a row for each point: outputs = block.T @ ((patch @ inputs) * (kernel @ taps))."""

    patch: np.ndarray
    kernel: np.ndarray
    block: np.ndarray


def largest_block(taps: int, stride: int) -> int:
    """The most outputs that the points suffice for. A single tap has nothing to gain from more than one."""
    taps_per_phase = -(-taps // stride)
    points = 8 if stride == 1 else 6  # A stride's phases each add their rounding, and gain little from more.
    return max(points + 1 - taps_per_phase, 1) if taps_per_phase > 1 else 1


@cache
def algorithm(taps: int, stride: int, block: int) -> Algorithm:
    """A strided convolution is the sum of one plain convolution for each phase of the input."""
    inputs, kernel = np.eye(stride * (block - 1) + taps), np.eye(taps)
    phases = []
    for phase in range(min(stride, taps)):
        plain = _unstrided(len(kernel[phase::stride]), block)
        phases.append((plain.patch @ inputs[phase::stride], plain.kernel @ kernel[phase::stride], plain.block))
    patches, kernels, blocks = zip(*phases, strict=True)
    return Algorithm(np.vstack(patches), np.vstack(kernels), np.vstack(blocks))


def _unstrided(taps: int, block: int) -> Algorithm:
    if taps == 1:
        return Algorithm(np.eye(block), np.ones((block, 1)), np.eye(block))
    if block == 1:
        return Algorithm(np.eye(taps), np.eye(taps), np.ones((taps, 1)))
    points = np.array(_POINTS[taps + block - 1], float)

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    # Lagrange's polynomials. Their divisors go to the kernel, which leaves the patch's matrix exact in binary.
    others = [np.delete(points, index) for index in range(len(points))]
    patch = [np.append(np.poly(roots)[::-1], 0) for roots in others]
    divisors = [(point - roots).prod() for point, roots in zip(points, others, strict=True)]
    patch.append(np.poly(points)[::-1])  # The point at infinity.
    divisors.append(1)
    return Algorithm(np.array(patch), evaluation(taps) / np.array(divisors)[:, None], evaluation(block))
