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
from skimage.transform import estimate_transform

from calotype.errors import CalotypeError
from calotype.recipes.font.glyphs.rendering import Grey
from calotype.recipes.font.sheets import layout
from calotype.recipes.font.sheets.bends import ROOM, find_dots, unbent
from calotype.recipes.font.sheets.layout import FLAT_SIZE, MARGIN, PER_MM

log = logging.getLogger(__name__)

_SIZE = (FLAT_SIZE[0] + 2 * ROOM, FLAT_SIZE[1] + 2 * ROOM)
_SEARCHED_SIDES = (2000, 3000, 1400, 4000)
_TRIES_FOR_A_FIRST_CODE = 2
_QR = zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode)
_COARSEST = 5  # Pixels to the millimetre.
_FEWEST_CODES = 3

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
    in_photo = np.concatenate(list(codes.values()))
    to_photo = estimate_transform("projective", (on_paper + MARGIN) * PER_MM + ROOM, in_photo)
    start, end = to_photo(np.array([(0, 0), _SIZE]))
    enlargement = float(np.hypot(*(end - start)) / np.hypot(*_SIZE))
    if enlargement * PER_MM < _COARSEST:
        log.warning("The sheet in %s is small, so close strokes may merge. Use the photo at its full size.", source)
    level = _without_perspective(image, to_photo, enlargement)
    dots = find_dots(np.asarray(level), [code.corner for code in codes])
    if dots is None:
        raise CalotypeError(
            f"{source} shows a sheet, but its dots are not where its codes put them. Lay it flat, and take it again."
        )
    dots_in_photo = to_photo(dots.reshape(-1, 2)).reshape(dots.shape)
    is_seen = ((dots_in_photo >= 0) & (dots_in_photo <= image.size)).all(2)
    is_whole = is_seen[:-1, :-1] & is_seen[:-1, 1:] & is_seen[1:, :-1] & is_seen[1:, 1:]
    halves = {code.half: code.characters for code in codes}
    return Page(halves[0] + halves[1], unbent(level, dots), np.flatnonzero(~is_whole).tolist())


def _without_perspective(image: Image.Image, to_photo: Any, enlargement: float) -> Image.Image:
    factor = max(int(enlargement), 1)  # Sampling a larger photo would alias.
    matrix = np.diag([1 / factor, 1 / factor, 1]) @ to_photo.params
    coefficients = (matrix / matrix[2, 2]).ravel()[:8].tolist()
    method, resample = Image.Transform.PERSPECTIVE, Image.Resampling.BICUBIC
    return image.reduce(factor).transform(_SIZE, method, coefficients, resample, fillcolor=255)
