"""Winograd's minimal filtering along one axis (Lavin and Gray, 2016), for any stride.

A block of outputs, the inputs that it sees and the kernel are each taken as a polynomial and evaluated at a few
points. There, convolving is one multiplication per point.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)  # And infinity. More or uglier points would amplify rounding.


class Algorithm(NamedTuple):
    """Three matrices with a row for each point: outputs = block.T @ ((patch @ inputs) * (kernel @ taps))."""

    patch: np.ndarray
    kernel: np.ndarray
    block: np.ndarray


def largest_block(taps: int, stride: int) -> int:
    """The most outputs that the points suffice for. A single tap has nothing to gain from more than one."""
    taps_per_phase = -(-taps // stride)
    return max(len(_POINTS) + 2 - taps_per_phase, 1) if taps_per_phase > 1 else 1


@cache
def algorithm(taps: int, stride: int, block: int) -> Algorithm:
    """A strided convolution is the sum of one plain convolution for each phase of the input."""
    inputs, kernel = np.eye(stride * (block - 1) + taps), np.eye(taps)
    phases = []
    for phase in range(min(stride, taps)):
        plain = _unstrided(len(kernel[phase::stride]), block)
        phases.append((plain.patch @ inputs[phase::stride], plain.kernel @ kernel[phase::stride], plain.block))
    return Algorithm(*map(np.vstack, zip(*phases, strict=True)))


def _unstrided(taps: int, block: int) -> Algorithm:
    points = taps + block - 1
    if taps == 1:
        return Algorithm(np.eye(block), np.ones((block, 1)), np.eye(block))
    if block == 1:
        return Algorithm(np.eye(taps), np.eye(taps), np.ones((taps, 1)))

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(_POINTS[: points - 1], terms, increasing=True), np.eye(terms)[-1]])

    # The interpolation's divisors go to the kernel, which leaves the patch's matrix exact in binary.
    interpolation = np.linalg.inv(evaluation(points)).T
    divisors = np.array([row[np.abs(row) > 1e-9][-1] for row in interpolation])[:, None]
    return Algorithm((interpolation / divisors).round(9), evaluation(taps) * divisors, evaluation(block))
