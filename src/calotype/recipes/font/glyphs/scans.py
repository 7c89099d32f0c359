"""Scans and drawings of single glyphs, made to look like glyphs drawn from a font."""

import numpy as np
from PIL import Image

from calotype.recipes.font.glyphs.rendering import Box, Grey, ink_box

_LONGEST_SIDE = 768
_LEAST_CONTRAST = 0.2
_SPECK_SHARE = 0.004
_RIM_SHARE = 0.06


def cleaned(pixels: Grey) -> Grey:
    """Black ink on white paper, whatever the paper, the pen and the light. Clean pictures stay as they are."""
    from scipy import ndimage

    image = Image.fromarray(pixels)
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.BILINEAR)
    pixels = np.asarray(image)
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    dark = (int(pixels.min()) + int(pixels.max())) / 2
    if (border < dark).mean() > 0.98 and (pixels < dark).mean() > 0.6:  # Light on dark.
        pixels, border = 255 - pixels, 255 - border
    if np.median(border) == 255 and pixels.min() < 64:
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
