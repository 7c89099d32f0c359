"""Finding sheets in a photo, and laying them flat."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import zxingcpp
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from skimage.transform import estimate_transform

from calotype.errors import CalotypeError
from calotype.recipes.font.glyphs.rendering import Grey
from calotype.recipes.font.sheets import layout

log = logging.getLogger(__name__)

PER_MM = 12
"""Pixels of a flat page."""
MARGIN = 3
"""Millimetres of a flat page that lie outside the grid, on each side."""

_SIZE = ((layout.WIDTH + 2 * MARGIN) * PER_MM, (layout.HEIGHT + 2 * MARGIN) * PER_MM)
_SEARCHED_SIDES = (2000, 3000, 1400, 4000)
_TRIES_FOR_A_FIRST_CODE = 2
_QR = zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode)
_COARSEST = 5  # Pixels to the millimetre.
_FEWEST_CODES = 3
_DOT_REACH = 2.5  # How far bent paper may have moved a dot, in millimetres,
_DOT_STRAY = 0.9  # and how far from where its neighbours put it.
_DOT_CONTRAST = 0.15
_FEWEST_DOTS = 0.7

Found = dict[layout.Code, NDArray[np.float64]]
"""Each code's four corners in the photo, clockwise from its own top left."""


@dataclass(frozen=True)
class Page:
    characters: str
    pixels: Grey
    cut_off: list[int]
    """The cells that are not wholly in the photo."""


def find_pages(photo: Grey, source: str) -> list[Page]:
    """The sheets in a photo. A sheet that shows but cannot be read is an error."""
    image = Image.fromarray(photo)
    return [_flattened(image, codes, source) for codes in _find_codes(image)]


def _find_codes(image: Image.Image) -> list[Found]:
    """Page by page. A code that is missed at one size is often read at another."""
    pages: dict[bytes, Found] = defaultdict(dict)
    for tries, side in enumerate(_SEARCHED_SIDES, 1):
        for code, corners in _codes_at(image, side / max(image.size)):
            pages[code.page].setdefault(code, corners)
        is_complete = all(len(codes) == len(layout.CODE_CORNERS) for codes in pages.values())
        if is_complete and (pages or tries == _TRIES_FOR_A_FIRST_CODE):
            break
    return list(pages.values())


def _codes_at(image: Image.Image, scale: float) -> Iterator[tuple[layout.Code, NDArray[np.float64]]]:
    size = np.maximum(np.rint(np.multiply(image.size, scale)), 1).astype(int)
    scaled = image.resize(size.tolist(), Image.Resampling.BICUBIC, reducing_gap=2)
    for barcode in zxingcpp.read_barcodes(scaled, _QR, try_invert=False):
        if code := layout.decode(barcode.bytes):
            place = barcode.position
            corners = (place.top_left, place.top_right, place.bottom_right, place.bottom_left)
            yield code, np.array([(corner.x, corner.y) for corner in corners]) * image.size / size


def _flattened(image: Image.Image, codes: Found, source: str) -> Page:
    if len(codes) < _FEWEST_CODES:
        raise CalotypeError(
            f"{source} shows a sheet, but only {len(codes)} of its 4 corner codes can be read. "
            "Take it again with the whole page in the picture, sharp and without glare."
        )
    square = layout.CODE_SIDE * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    on_paper = np.concatenate([square + layout.CODE_CORNERS[code.corner] for code in codes])
    to_photo = estimate_transform("projective", (on_paper + MARGIN) * PER_MM, np.concatenate(list(codes.values())))
    start, end = to_photo(np.array([(0, 0), _SIZE]))
    enlargement = float(np.hypot(*(end - start)) / np.hypot(*_SIZE))
    if enlargement * PER_MM < _COARSEST:
        log.warning("The sheet in %s is small, so close strokes may merge. Use the photo at its full size.", source)
    level = _without_perspective(image, to_photo, enlargement)
    dots = _dot_places()
    shifts = _dot_shifts(np.asarray(level), dots)
    if shifts is None:
        raise CalotypeError(
            f"{source} shows a sheet, but its dots are not where its codes put them. Lay it flat, and take it again."
        )
    in_photo = to_photo((dots + shifts).reshape(-1, 2)).reshape(dots.shape)
    is_seen = ((in_photo >= 0) & (in_photo <= image.size)).all(2)
    is_whole = is_seen[:-1, :-1] & is_seen[:-1, 1:] & is_seen[1:, :-1] & is_seen[1:, 1:]
    halves = {code.half: code.characters for code in codes}
    return Page(halves[0] + halves[1], _unbent(level, dots, shifts), np.flatnonzero(~is_whole).tolist())


def _without_perspective(image: Image.Image, to_photo: Any, enlargement: float) -> Image.Image:
    factor = max(int(enlargement), 1)  # Sampling a larger photo would alias.
    matrix = np.diag([1 / factor, 1 / factor, 1]) @ to_photo.params
    coefficients = (matrix / matrix[2, 2]).ravel()[:8].tolist()
    method, resample = Image.Transform.PERSPECTIVE, Image.Resampling.BICUBIC
    return image.reduce(factor).transform(_SIZE, method, coefficients, resample, fillcolor=255)


def _dot_places() -> NDArray[np.int_]:
    """Rows x columns x 2: each dot's x and y on a flat page."""
    x = np.arange(layout.COLUMNS + 1) * layout.CELL_WIDTH
    y = np.arange(layout.ROWS + 1) * layout.CELL_HEIGHT
    return (np.stack(np.meshgrid(x, y), 2) + MARGIN) * PER_MM


def _dot_shifts(pixels: Grey, dots: NDArray[np.int_]) -> NDArray[np.float64] | None:
    """How far each dot lies from its place, or None if too few are found."""
    reach, radius = round(_DOT_REACH * PER_MM), layout.DOT_RADIUS * PER_MM
    margin = MARGIN * PER_MM
    patches = np.stack([pixels[y - margin : y + margin, x - margin : x + margin] for x, y in dots.reshape(-1, 2)])
    inner = ndimage.gaussian_filter(patches.astype(np.float32), radius / 2, axes=(1, 2))
    # A dot is darker than every side of it, which a stroke or a shadow's edge is not.
    offsets = np.arange(-PER_MM, PER_MM + 1)
    ring = np.abs(np.hypot(offsets[:, None], offsets) - 2 * radius) < 0.3
    around = ndimage.minimum_filter(inner, footprint=ring[None])
    searched = slice(margin - reach, margin + reach)
    contrast = (1 - inner / np.maximum(around, 1))[:, searched, searched].reshape(len(patches), -1)
    rows, columns = np.divmod(contrast.argmax(1), 2 * reach)
    shifts = np.stack([columns, rows], 1).reshape(dots.shape) + 0.5 - reach
    usual = ndimage.median_filter(shifts, 3, mode="nearest", axes=(0, 1))
    is_clear = contrast.max(1).reshape(dots.shape[:2]) > _DOT_CONTRAST
    is_found = is_clear & (np.abs(shifts - usual).max(2) < _DOT_STRAY * PER_MM)
    if is_found.mean() < _FEWEST_DOTS:
        return None
    _, (nearest_rows, nearest_columns) = ndimage.distance_transform_edt(~is_found, return_indices=True)
    filled: NDArray[np.float64] = shifts[nearest_rows, nearest_columns]
    return filled


def _unbent(level: Image.Image, dots: NDArray[np.int_], shifts: NDArray[np.float64]) -> Grey:
    """Stretch each cell so that its dots come to their places. The margins follow the outer dots."""
    rim = ((1, 1), (1, 1), (0, 0))
    targets = np.pad(dots, rim, "edge")
    targets[:, 0, 0] = targets[0, :, 1] = 0
    targets[:, -1, 0], targets[-1, :, 1] = _SIZE
    sources = targets + np.pad(shifts, rim, "edge")
    mesh = []
    for row, column in np.ndindex(layout.ROWS + 2, layout.COLUMNS + 2):
        box = targets[[row, row + 1], [column, column + 1]]
        quad = sources[[row, row + 1, row + 1, row], [column, column, column + 1, column + 1]]
        mesh.append((box.ravel().tolist(), quad.ravel().tolist()))
    paper = int(np.median(np.asarray(level)[::16, ::16]))
    return np.asarray(level.transform(_SIZE, Image.Transform.MESH, mesh, Image.Resampling.BILINEAR, fillcolor=paper))
