"""Triangles, sampling and soft edges. Layers are float32 C x H x W; a place is x + iy, and pixel centres are halves."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

_MOST_DOUBLED = 2**19
"""Pixels, beyond which a doubled copy no longer pays."""


class Window(NamedTuple):
    """A rectangle of a picture's pixels."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, places: np.ndarray, margin: float = 0.0) -> "Window":
        x, y = places.real, places.imag
        left, top = math.floor(x.min() - margin), math.floor(y.min() - margin)
        return cls(left, top, math.ceil(x.max() + margin), math.ceil(y.max() + margin))

    def within(self, picture: np.ndarray) -> "Window":
        """The part that lies in an H x W x C picture, or else the nearest pixel."""
        height, width = picture.shape[:2]
        left, top = min(max(self.left, 0), width - 1), min(max(self.top, 0), height - 1)
        return Window(left, top, max(min(self.right, width), left + 1), max(min(self.bottom, height), top + 1))

    @property
    def corner(self) -> complex:
        return complex(self.left, self.top)

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def places(self, shape: tuple[int, int] | None = None) -> np.ndarray:
        """The centre of each pixel, or of each cell of a grid of `shape` over the window."""
        (height, width), (rows, columns) = self.shape, shape or self.shape
        x = self.left + (np.arange(columns, dtype=np.float32) + 0.5) * (width / columns)
        y = self.top + (np.arange(rows, dtype=np.float32) + 0.5) * (height / rows)
        places: np.ndarray = x + (1j * y)[:, None]
        return places

    def read(self, picture: np.ndarray) -> "Layer":
        return Layer(picture[self.slices].transpose(2, 0, 1).astype(np.float32, order="C"), self)

    def write(self, picture: np.ndarray, values: np.ndarray) -> None:
        levels = values + 0.5
        levels = levels.clip(0, 255, out=levels).astype(np.uint8)
        for channel, plane in enumerate(levels):  # Three times as fast as one transposed copy.
            picture[(*self.slices, channel)] = plane


class Layer(NamedTuple):
    """Values that cover a window, at any resolution."""

    values: np.ndarray
    window: Window

    def at(self, places: np.ndarray, mode: str = "bicubic", beyond: str = "border") -> np.ndarray:
        height, width = self.window.shape
        pairs = np.empty((1, places.size // places.shape[-1], places.shape[-1], 2), np.float32)
        pairs[..., 0] = ((places.real - self.window.left) * (2 / width) - 1).reshape(pairs.shape[1:3])
        pairs[..., 1] = ((places.imag - self.window.top) * (2 / height) - 1).reshape(pairs.shape[1:3])
        values, grid = torch.from_numpy(self.values[None]), torch.from_numpy(pairs)
        sampled = functional.grid_sample(values, grid, mode, beyond, align_corners=False)
        return sampled.numpy().reshape(-1, *places.shape)

    def enlarged(self) -> np.ndarray:
        """The values at each of the window's pixels."""
        values = torch.from_numpy(self.values)[None]
        return functional.interpolate(values, self.window.shape, mode="bilinear")[0].numpy()


def resampled(picture: np.ndarray, window: Window, places: np.ndarray) -> np.ndarray:
    """The colours at `places`, about as sharp as the picture's own. Beyond `window` lies its mirror image."""
    if math.prod(window.shape) > _MOST_DOUBLED:
        return window.read(picture).at(places, "bicubic", "reflection")
    # Doubling bytes and then sampling linearly takes a third of the time of cubic sampling.
    pixels = torch.from_numpy(np.ascontiguousarray(picture[window.slices]))[None].permute(0, 3, 1, 2)
    doubled = functional.interpolate(pixels, scale_factor=2, mode="bicubic")
    return Layer(doubled[0].float().numpy(), window).at(places, "bilinear", "reflection")


def flat(points: np.ndarray) -> np.ndarray:
    """The places at which ... x 3 points are seen."""
    places: np.ndarray = points[..., 0] + 1j * points[..., 1]
    return places


def shifted(places: np.ndarray, across: np.ndarray, down: np.ndarray) -> np.ndarray:
    result = places.copy()
    result.real += across
    result.imag += down
    return result


def smoothstep(values: Any, start: float, end: float) -> Any:
    """0 at `start`, 1 at `end`, smooth between and level beyond. Either may be the greater."""
    share = np.minimum(np.maximum((values - start) / (end - start), 0), 1)
    return share * share * (3 - 2 * share)


def coverage(depth: np.ndarray, pixel: float) -> np.ndarray:
    """How much of each pixel lies inside an edge, given how deep inside its centre is."""
    share: np.ndarray = np.minimum(np.maximum(depth / pixel + 0.5, 0), 1)
    return share


def mix(below: np.ndarray, above: np.ndarray | float, opacity: np.ndarray) -> np.ndarray:
    mixed: np.ndarray = opacity * (above - below)
    mixed += below
    return mixed


def draw_triangles(places: np.ndarray, values: np.ndarray, triangles: np.ndarray, window: Window, step: float) -> Layer:
    """Blend the vertices' `values`, C x N, across `triangles`, later ones in front, in cells of about `step` pixels.

    Cells that no triangle covers are zero.
    """
    height, width = window.shape
    rows, columns = math.ceil(height / step), math.ceil(width / step)
    x = (places.real - window.left) * (columns / width) - 0.5
    y = (places.imag - window.top) * (rows / height) - 0.5
    owners = _owners(x[triangles], y[triangles], rows, columns)

    # Within a triangle each value is a plane. A last one, of zeros, serves the uncovered cells.
    first, second, third = triangles.T
    x1, y1, x2, y2 = x[second] - x[first], y[second] - y[first], x[third] - x[first], y[third] - y[first]
    rise1, rise2 = values[:, second] - values[:, first], values[:, third] - values[:, first]
    area = x1 * y2 - x2 * y1
    area[np.abs(area) < 1e-6] = np.inf
    across, down = (rise1 * y2 - rise2 * y1) / area, (rise2 * x1 - rise1 * x2) / area
    planes = np.zeros((3, len(values), len(triangles) + 1), np.float32)
    planes[..., :-1] = across, down, values[:, first] - across * x[first] - down * y[first]
    across, down, level = planes.take(owners, axis=2)
    level += across * np.arange(columns, dtype=np.float32)
    level += down * np.arange(rows, dtype=np.float32)[:, None]
    return Layer(level, window)


def _owners(x: np.ndarray, y: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """The last triangle that covers each cell, found row by row. Cells lie at whole coordinates."""
    order = np.argsort(y, axis=1)
    (top_x, middle_x, bottom_x), (top, middle, bottom) = (np.take_along_axis(each, order, 1).T for each in (x, y))
    triangle, row = _ranges(top, bottom, rows)

    def crossing(x0: np.ndarray, y0: np.ndarray, x1: np.ndarray, y1: np.ndarray) -> np.ndarray:
        slope = (x1 - x0) / np.maximum(y1 - y0, 1e-9)
        column: np.ndarray = x0[triangle] + slope[triangle] * (row - y0[triangle])
        return column

    long = crossing(top_x, top, bottom_x, bottom)
    upper, lower = crossing(top_x, top, middle_x, middle), crossing(middle_x, middle, bottom_x, bottom)
    short = np.where(row < middle[triangle], upper, lower)
    run, column = _ranges(np.minimum(long, short), np.maximum(long, short), columns)
    owners = np.full(rows * columns, len(x))
    owners[(row * columns)[run] + column] = triangle[run]
    return owners.reshape(rows, columns)


def _ranges(starts: np.ndarray, ends: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Every whole number from 0 to `limit` in each half-open interval, after the index of its interval."""
    first, stop = (np.ceil(each).clip(0, limit).astype(np.intp) for each in (starts, ends))
    counts = stop - first
    interval = np.repeat(np.arange(len(counts)), counts)
    return interval, np.arange(len(interval)) + (stop - counts.cumsum())[interval]
