"""Wide-gamut and HDR colour, as video, HEIF, AVIF and PNG name it by the code points of ITU-T H.273."""

from functools import cache

import numpy as np

from calotype.media.images.picture import Pixels

BT709 = 1
_PQ, _HLG = 16, 18
HDR_TRANSFERS = (_PQ, _HLG)
# The xy of red, green and blue in BT.2020 and Display P3.
WIDE_PRIMARIES = {
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    12: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),
}
_BT709_PRIMARIES = ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060))
_D65 = (0.3127, 0.3290)
_PAPER_WHITE_NITS, _HLG_PEAK_NITS = 203, 1000
_KNEE = 0.5  # Light up to this share of paper white is kept as it is; the rest is rolled off.
_STRIP_ROWS = 32


def to_srgb(pixels: Pixels, primaries: int, transfer: int) -> Pixels:
    """16-bit RGB in the named space as 16-bit sRGB, with HDR highlights compressed rather than clipped."""
    matrix = np.linalg.solve(_to_xyz(BT709), _to_xyz(primaries)).T.astype(np.float32)
    result = np.empty_like(pixels)
    for top in range(0, len(pixels), _STRIP_ROWS):
        light = _linear_light(transfer).take(pixels[top : top + _STRIP_ROWS]) @ matrix
        if transfer == _HLG:  # HLG codes the scene's light, which a display shows with a gamma of 1.2.
            luminance = light @ _to_xyz(BT709)[1].astype(np.float32)
            light *= (luminance.clip(0) ** 0.2 * (_HLG_PEAK_NITS / _PAPER_WHITE_NITS))[..., None]
        if transfer in HDR_TRANSFERS:  # One gain for all three channels keeps the hue.
            peak = np.maximum(np.maximum(light[..., 0], light[..., 1]), light[..., 2].clip(_KNEE))
            light *= ((1 - (1 - _KNEE) ** 2 / (peak + 1 - 2 * _KNEE)) / peak)[..., None]
        result[top : top + _STRIP_ROWS] = _srgb_codes().take((light.clip(0, 1) * 65535 + 0.5).astype(np.uint16))
    return result


@cache
def wide_profile(primaries: int) -> bytes:
    """An ICC profile with these primaries and the sRGB curve."""
    import imagecodecs

    curve = np.rint(_linear_light(BT709)[::51] * 65535).astype(np.uint16)
    corners = [value for x, y in WIDE_PRIMARIES[primaries] for value in (x, y, 1)]
    return bytes(imagecodecs.cms_profile("rgb", whitepoint=(*_D65, 1), primaries=corners, transferfunction=curve))


@cache
def _to_xyz(primaries: int) -> Pixels:
    red, green, blue = WIDE_PRIMARIES.get(primaries, _BT709_PRIMARIES)
    points = np.array([(x, y, 1 - x - y) for x, y in (red, green, blue, _D65)])
    corners, white = points[:3].T, points[3] / _D65[1]
    return np.asarray(corners * np.linalg.solve(corners, white))


@cache
def _linear_light(transfer: int) -> Pixels:
    """For each 16-bit code. The constants are those of BT.2100; every standard-range curve counts as sRGB's."""
    code = np.linspace(0, 1, 65536)
    if transfer == _PQ:
        root = code ** (32 / 2523)
        ratio = (root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)
        light = ratio ** (8192 / 1305) * 10_000 / _PAPER_WHITE_NITS
    elif transfer == _HLG:
        light = np.where(code <= 0.5, code**2 / 3, (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    else:
        light = np.where(code <= 0.04045, code / 12.92, ((code + 0.055) / 1.055) ** 2.4)
    return np.asarray(light, np.float32)


@cache
def _srgb_codes() -> Pixels:
    codes = np.interp(np.linspace(0, 1, 65536), _linear_light(BT709), np.arange(65536))
    return np.asarray(np.rint(codes), np.uint16)
