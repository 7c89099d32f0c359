"""Scans and drawings of single glyphs, made to look like glyphs drawn from a font."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from calotype.recipes.font.glyphs.rendering import Box, Grey, ink_box

_LONGEST_SIDE = 768
_LEAST_CONTRAST = 0.2
_SPECK_SHARE = 0.004
_RIM_SHARE = 0.06
_SMALLEST_PAGE = 300
_MOST_PIECES, _FEWEST_IN_A_LINE = 45, 8
_SMALLEST_PIECE, _LARGEST_IN_A_LINE = 0.015, 0.25


def dark_on_light(pixels: Grey) -> Grey:
    dark = (int(pixels.min()) + int(pixels.max())) / 2
    is_reversed = (_border(pixels) < dark).mean() > 0.98 and (pixels < dark).mean() > 0.6
    return 255 - pixels if is_reversed else pixels


def _border(pixels: Grey) -> Grey:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def shows_many_glyphs(pixels: Grey) -> bool:
    """Whether a cleaned picture has more pieces than any one character, or several that are all small beside it."""
    from scipy import ndimage
    from skimage.segmentation import clear_border

    if max(pixels.shape) < _SMALLEST_PAGE:
        return False
    # Closed, so that a grainy stroke is one piece. Grey counts only beside black, so that a shadow is none.
    ink = (ndimage.grey_opening(pixels, 7) < 160) & (ndimage.minimum_filter(pixels, 9) < 32)
    if len(_piece_sizes(ink)) + len(_piece_sizes(~ink)) > _MOST_PIECES:
        return True
    on_page = _piece_sizes(clear_border(ink))  # The desk around it is one large piece.
    return len(on_page) >= _FEWEST_IN_A_LINE and max(on_page) < _LARGEST_IN_A_LINE


def _piece_sizes(mask: NDArray[np.bool_]) -> list[float]:
    """The longer side of each piece but specks, as a share of that of all together."""
    from scipy import ndimage

    def side(window: tuple[slice, slice]) -> int:
        return int(max(each.stop - each.start for each in window))

    if not mask.any():
        return []
    (whole,) = ndimage.find_objects(mask.astype(np.uint8))
    pieces, _ = ndimage.label(mask, np.ones((3, 3)))
    sizes = [side(window) / side(whole) for window in ndimage.find_objects(pieces)]
    return [size for size in sizes if size > _SMALLEST_PIECE]


def cleaned(pixels: Grey) -> Grey:
    """Black ink on white paper, whatever the paper, the pen and the light. Clean pictures stay as they are."""
    from scipy import ndimage

    image = Image.fromarray(pixels)
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.BILINEAR)
    pixels = dark_on_light(np.asarray(image))
    if np.median(_border(pixels)) == 255 and pixels.min() < 64:
        return pixels
    window = max(pixels.shape) // 3 + 1
    shade = pixels / np.maximum(ndimage.uniform_filter(ndimage.maximum_filter(pixels, window), window), 1)
    ink = np.percentile(shade[shade <= (shade.min() + 1) / 2], 25) if shade.min() < 1 else 1
    if ink > 1 - _LEAST_CONTRAST:
        return np.full_like(pixels, 255)
    levels = ((shade - ink) / (1 - ink) - 0.5) * 2.5 + 0.5
    result: Grey = np.rint(levels.clip(0, 1) * 255).astype(np.uint8)
    return result


def without_specks(pixels: Grey) -> Grey:
    """Take out dust, and the ruling of the cell that the glyph was cut from."""
    from scipy import ndimage

    labels, _ = ndimage.label(pixels < 255, np.ones((3, 3)))
    darkness, rim = 255.0 - pixels, round(_RIM_SHARE * min(pixels.shape)) + 1
    ink = np.bincount(labels.ravel(), darkness.ravel())
    inner = np.bincount(labels[rim:-rim, rim:-rim].ravel(), darkness[rim:-rim, rim:-rim].ravel(), len(ink))
    is_stray, is_on_rim = ink < _SPECK_SHARE * ink.sum(), (inner < 0.02 * ink)
    if is_on_rim.any():  # In a tight crop strokes lie there too, but they are as thick as the others.
        depths = ndimage.distance_transform_edt(np.pad(labels, 1))[1:-1, 1:-1]
        thickness = np.asarray(ndimage.maximum(depths, labels, np.arange(len(ink))))
        is_stray |= is_on_rim & (thickness < 0.4 * thickness[~is_on_rim].max())
    return np.where(is_stray[labels], np.uint8(255), pixels)


def fitted(pixels: Grey, size: int, like: Box) -> Grey:
    """A square of `size` in which the ink has the centre and the longer side of `like`."""
    if not (box := ink_box(pixels)):
        return np.full((size, size), 255, np.uint8)
    side = max(pixels.shape)
    span = box.extent * side / like.extent
    left, top = (round(own * side - span * wanted) for own, wanted in zip(box.centre, like.centre, strict=True))
    # Cropping pads with zeros, so the ink is made the bright part for a moment.
    window = Image.fromarray(255 - pixels).crop((left, top, left + round(span), top + round(span)))
    result: Grey = 255 - np.asarray(window.resize((size, size), Image.Resampling.BILINEAR))
    return result
