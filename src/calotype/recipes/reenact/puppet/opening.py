"""The slit between two lids or two lips."""

import numpy as np

from calotype.recipes.reenact.puppet.drawing import coverage


class Opening:
    """Its own coordinates run from 0 at the left corner to 1 at the right, and downward in the same unit."""

    def __init__(self, upper: np.ndarray, lower: np.ndarray) -> None:
        self.corner, self.across = complex(upper[0]), complex(upper[-1] - upper[0])
        self._edges = [_rounded(self.local(edge)) for edge in (upper, lower)]

    @property
    def pixel(self) -> float:
        return 1 / abs(self.across)

    @property
    def softness(self) -> float:
        """The width of its edge, which in a large picture is more than a pixel."""
        return max(self.pixel, 0.014)

    def local(self, places: np.ndarray) -> np.ndarray:
        local: np.ndarray = (places - self.corner) / self.across
        return local

    def in_picture(self, local: np.ndarray) -> np.ndarray:
        places: np.ndarray = local * self.across + self.corner
        return places

    def edges(self, along: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The heights of the upper and the lower edge, which never cross."""
        top, bottom = (np.interp(along, edge.real, edge.imag).astype(np.float32) for edge in self._edges)
        return top, np.maximum(top, bottom)

    def inside(self, places: np.ndarray) -> np.ndarray:
        """How much of each pixel lies within."""
        local = self.local(places)
        top, bottom = self.edges(local.real)
        below_top = coverage(local.imag - top, self.softness)
        share: np.ndarray = np.maximum(below_top + coverage(bottom - local.imag, self.softness) - 1, 0)
        return share


def _rounded(line: np.ndarray) -> np.ndarray:
    """Put a point on the curve between each two of `line`, so that a large picture shows no corners."""
    padded = np.concatenate([[2 * line[0] - line[1]], line, [2 * line[-1] - line[-2]]])
    finer = np.empty(2 * len(line) - 1, complex)
    finer[::2] = line
    finer[1::2] = (9 * (padded[1:-2] + padded[2:-1]) - padded[:-3] - padded[3:]) / 16
    finer.real = np.maximum.accumulate(finer.real)
    return finer
