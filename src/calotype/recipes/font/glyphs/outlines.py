"""From a grey glyph to smooth TrueType outlines."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_TRACED_SIDE = 128
_MARGIN = 2
# In 128ths of the picture's side: how far an outline may stray from the traced edge, twice over.
_TOLERANCE = 0.25
_SMALLEST_AREA = 1.5

Points = NDArray[np.float64]


def trace(pixels: NDArray[np.uint8], pen: Any) -> None:
    """Draw a black-on-white picture's edges with a fontTools pen, in pixels from its top left corner.

    Ink lies to the right of each contour as the picture is seen, which is TrueType's direction.
    """
    from scipy.ndimage import gaussian_filter1d
    from skimage.measure import approximate_polygon, find_contours

    unit = max(pixels.shape) / _TRACED_SIDE
    factor = int(np.ceil(1 / unit))
    padded = Image.fromarray(np.pad(pixels, _MARGIN, constant_values=255))
    enlarged = padded.resize((padded.width * factor, padded.height * factor), Image.Resampling.BICUBIC)
    for contour in find_contours(np.asarray(enlarged), 127.5, positive_orientation="high"):
        evened = gaussian_filter1d(contour[:-1, ::-1], unit * factor, axis=0, mode="wrap")
        points = (np.vstack([evened, evened[:1]]) + 0.5) / factor - _MARGIN
        if abs(_area(points)) >= _SMALLEST_AREA * unit**2:
            corners = approximate_polygon(points, _TOLERANCE * unit)[:-1]
            if len(corners) > 2:
                _draw_rounded(corners, _TOLERANCE * unit, pen)


def _area(closed: Points) -> float:
    x, y = closed.T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def _draw_rounded(corners: Points, tolerance: float, pen: Any) -> None:
    """Make each corner the control point of a curve, as long as the tolerance lets it be."""
    sides = np.roll(corners, -1, 0) - corners
    lengths = np.hypot(*sides.T)[:, None]
    onward = sides / lengths
    inward = np.roll(onward, 1, 0)
    # A curve that starts and ends `reach` from its control point misses it by a quarter of reach x turn.
    reach = 4 * tolerance / np.maximum(np.hypot(*(onward - inward).T)[:, None], 1e-9)
    starts = corners - inward * np.minimum(reach, np.roll(lengths, 1, 0) / 2)
    ends = corners + onward * np.minimum(reach, lengths / 2)
    is_joined = np.abs(starts - np.roll(ends, 1, 0)).max(1) < 1e-6
    pen.moveTo(tuple(ends[-1]))
    for start, corner, end, joined in zip(starts, corners, ends, is_joined, strict=True):
        if not joined:
            pen.lineTo(tuple(start))
        pen.qCurveTo(tuple(corner), tuple(end))
    pen.closePath()
