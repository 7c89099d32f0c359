"""Taking the bends out of a page whose perspective is gone, by the dots at the corners of its cells."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from calotype.recipes.font.glyphs.rendering import Grey
from calotype.recipes.font.sheets import layout
from calotype.recipes.font.sheets.layout import FLAT_SIZE, MARGIN, PER_MM

Grid = NDArray[np.float64]
"""Rows x columns x 2: an x and a y for each dot, in pixels."""

ROOM = 12 * PER_MM
"""The pixels that a bent page has on each side beyond a flat one's."""

_REACH = round(2.5 * PER_MM)  # How far a dot is looked for, from where its neighbours put it,
_STRAY = 1.2 * PER_MM  # and how far it may end up from the median of those around it.
_RADIUS = layout.DOT_RADIUS * PER_MM
_OFFSETS = np.arange(-PER_MM, PER_MM + 1)
_RING = np.abs(np.hypot(_OFFSETS[:, None], _OFFSETS) - 2 * _RADIUS) < 0.3
_LEAST_CONTRAST = 0.15
_FEWEST_FOUND = 0.7

_PLACES = np.stack(
    np.meshgrid(
        (MARGIN + np.arange(layout.COLUMNS + 1) * layout.CELL_WIDTH) * PER_MM,
        (MARGIN + np.arange(layout.ROWS + 1) * layout.CELL_HEIGHT) * PER_MM,
    ),
    2,
)


def find_dots(bent: Grey, corners: list[int]) -> Grid | None:
    """None if too few are found. The search spreads from the `corners` whose codes were read, where it is surest."""
    shifts = np.full(_PLACES.shape, np.nan)
    is_far = np.ones(_PLACES.shape[:2], bool)
    for corner in corners:
        is_far[layout.ROWS * (corner // 2), layout.COLUMNS * (corner % 2)] = False
    order = ndimage.distance_transform_edt(is_far).argsort(axis=None)
    for row, column in zip(*np.unravel_index(order, is_far.shape), strict=True):
        expected = _PLACES[row, column] + ROOM + _nearby_shift(shifts, row, column)
        shifts[row, column] = _dot_near(bent, expected) - ROOM - _PLACES[row, column]
    usual = ndimage.median_filter(_filled(shifts), 3, mode="nearest", axes=(0, 1))
    is_found = np.abs(shifts - usual).max(2) < _STRAY
    if is_found.mean() < _FEWEST_FOUND:
        return None
    shifts[~is_found] = np.nan
    dots: Grid = _PLACES + ROOM + _filled(shifts)
    return dots


def _dot_near(pixels: Grey, expected: NDArray[np.float64]) -> NDArray[np.float64]:
    """Its x and y, or NaN. A dot is darker than every side of it, which a stroke or a shadow's edge is not."""
    half = _REACH + PER_MM
    x, y = np.rint(expected).astype(int).clip(half, np.subtract(pixels.shape[::-1], half))
    patch = ndimage.gaussian_filter(pixels[y - half : y + half, x - half : x + half], _RADIUS / 2, output=np.float32)
    around = ndimage.minimum_filter(patch, footprint=_RING)
    contrast = (1 - patch / np.maximum(around, 1))[PER_MM:-PER_MM, PER_MM:-PER_MM]
    if contrast.max() < _LEAST_CONTRAST:
        return np.full(2, np.nan)
    row, column = np.unravel_index(contrast.argmax(), contrast.shape)
    return np.array([x + column - _REACH + 0.5, y + row - _REACH + 0.5])


def _nearby_shift(shifts: Grid, row: int, column: int) -> NDArray[np.float64]:
    """The median shift of the found dots next to this one, or further off if none is."""
    for reach in (1, 2):
        near = shifts[max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1]
        found = near[~np.isnan(near[..., 0])]
        if len(found):
            return np.asarray(np.median(found, 0))
    return np.zeros(2)


def _filled(shifts: Grid) -> Grid:
    filled = shifts.copy()
    for row, column in np.argwhere(np.isnan(shifts[..., 0])):
        filled[row, column] = _nearby_shift(shifts, row, column)
    return filled


def unbent(bent: Image.Image, dots: Grid) -> Grey:
    """Stretch each cell so that its dots come to their places. The margins follow the outer dots."""
    rim = ((1, 1), (1, 1), (0, 0))
    targets = np.pad(_PLACES, rim, "edge")
    targets[:, 0, 0] = targets[0, :, 1] = 0
    targets[:, -1, 0], targets[-1, :, 1] = FLAT_SIZE
    sources = targets + np.pad(dots - _PLACES, rim, "edge")
    mesh = []
    for row, column in np.ndindex(layout.ROWS + 2, layout.COLUMNS + 2):
        box = targets[[row, row + 1], [column, column + 1]]
        quad = sources[[row, row + 1, row + 1, row], [column, column, column + 1, column + 1]]
        mesh.append((box.ravel().tolist(), quad.ravel().tolist()))
    return np.asarray(bent.transform(FLAT_SIZE, Image.Transform.MESH, mesh, Image.Resampling.BILINEAR, fillcolor=255))
