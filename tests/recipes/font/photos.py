"""Sheets that are filled in with a font, and then photographed as a phone would."""

import io

import numpy as np
import pypdfium2
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage.transform import estimate_transform

PER_MM = 10
EM = 12 * PER_MM


def printed(pdf):
    with pypdfium2.PdfDocument(pdf) as document:
        return [page.render(PER_MM * 25.4 / 72, grayscale=True).to_pil().convert("L") for page in document]


def pen_origin(index):
    """Where a cell's em starts on its baseline, as measured on an A4 page."""
    row, column = divmod(index, 10)
    return (18 + 18 * column) * PER_MM, (58.56 + 21 * row) * PER_MM


def write(page, index, character, font, *, scale=1.0, shift=(0, 0), level=40):
    """`shift` is in millimetres."""
    x, y = np.add(pen_origin(index), np.multiply(shift, PER_MM))
    face = ImageFont.truetype(font, EM * scale)
    ImageDraw.Draw(page).text((x + EM / 2, y), character, level, face, "ms")


def photograph(page, seed, *, turn=0, height=2400, bend=1.0):
    """On a dark desk: bent by millimetres, in perspective, turned by degrees, half in shadow, blurred and noisy."""
    random = np.random.default_rng(seed)
    size = np.array([height * 3 // 4, height])[:: -1 if 45 < turn % 180 < 135 else 1]
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * page.size
    cosine, sine = np.cos(np.radians(turn)), np.sin(np.radians(turn))
    seen = (corners - np.divide(page.size, 2)) @ [[cosine, sine], [-sine, cosine]] * 0.85 * height / page.height
    seen += size / 2 + random.uniform(-0.05, 0.05, (4, 2)) * height
    y, x = np.indices(size[::-1], np.float32)
    (a, b, c), (d, e, f), (g, h, i) = estimate_transform("projective", seen, corners).params.astype(np.float32)
    u, v = (a * x + b * y + c) / (g * x + h * y + i), (d * x + e * y + f) / (g * x + h * y + i)
    u, v = u + bend * PER_MM * np.sin(v / 500 + seed), v + bend * PER_MM * np.sin(u / 400 + seed)
    pixels = ndimage.map_coordinates(np.asarray(page, np.float32), [v, u], order=1, cval=70)
    shadow = 0.75 + 0.22 * np.tanh((x - 0.4 * size[0] + 0.3 * (y - size[1] / 2)) / 25)
    lit = ndimage.gaussian_filter(pixels, 0.8) * shadow * (0.95 - 0.2 * y / size[1])
    noisy = (lit + 3 * random.standard_normal(lit.shape, np.float32)).clip(0, 255).astype(np.uint8)
    Image.fromarray(noisy).save(stream := io.BytesIO(), "JPEG", quality=80)
    return stream.getvalue()
