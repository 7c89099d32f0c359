"""From a file's bytes to its samples as stored, choosing the decoder by content and never by name."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image

from calotype.errors import CalotypeError
from calotype.media.images.picture import Pixels
from calotype.media.limits import MAX_PIXELS, check_pixels

logger = logging.getLogger(__name__)

# Pillow's own limit would refuse the 200-megapixel photos that phones take.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# Naming the formats keeps out those, such as EPS, that Pillow reads by running a program.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF", "JPEG2000")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx")
_TIFF_MODES = {0: "L", 1: "L", 2: "RGB", 5: "CMYK"}


@dataclass
class Stored:
    samples: Pixels
    """Height x width x channels: those of `mode`, then alpha if there is any."""
    mode: str
    """L, RGB or CMYK."""
    orientation: object = 1
    profile: bytes | None = None
    premultiplied: bool = False


def decode(file: BinaryIO, source: str) -> Stored:
    start = file.read(64)
    file.seek(0)
    with refusing_damage(source, empty=not start):
        if is_heic(start):
            return _decode_heic(file, source)
        if start.startswith(TIFF_SIGNATURES) and (stored := _decode_deep_tiff(file, source)):
            return stored
        image = open_image(file, source)
        # The further images of an MPO are previews and gain maps, not frames.
        if image.format != "MPO" and getattr(image, "is_animated", False):
            _warn_of_other_frames(source)
        if start.startswith(PNG_SIGNATURE) and (
            start[24] == 16 or (start[24] < 8 and start[25] == 0 and image.has_transparency_data)
        ):
            return _decode_png(file, image)
        return from_pillow(image)


def open_image(file: BinaryIO, source: str) -> Image.Image:
    file.seek(0)
    image = Image.open(file, formats=_FORMATS)
    check_pixels(*image.size, source)
    return image


def is_heic(start: bytes) -> bool:
    brands = start[8 : int.from_bytes(start[:4])]
    return start[4:8] == b"ftyp" and any(brand in brands for brand in _HEIC_BRANDS)


def orientation_of(image: Image.Image) -> object:
    try:
        with warnings.catch_warnings(action="ignore"):
            return image.getexif().get(ExifTags.Base.Orientation)
    except Exception:  # Broken EXIF is common, and viewers show such a photo as it is stored.
        return None


def from_pillow(image: Image.Image) -> Stored:
    image.load()  # This turns a TIFF upright and drops its tag, and finds EXIF that follows a PNG's pixels.
    orientation, profile = orientation_of(image), image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        samples = np.array(image)[..., None]
        if image.mode == "I" and samples.min() >= 0 and samples.max() < 2**16:
            samples = samples.astype(np.uint16)
        return Stored(samples, "L", orientation, profile)
    if image.mode == "LAB":
        image, profile = image.convert("RGB"), None
    mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    wanted = mode + "A" * image.has_transparency_data
    samples = np.array(image if image.mode == wanted else image.convert(wanted))
    return Stored(np.atleast_3d(samples), mode, orientation, profile)


@contextmanager
def refusing_damage(source: str, *, empty: bool = False) -> Iterator[None]:
    if empty:
        raise CalotypeError(f"{source} is empty. Copy or export it again.")
    try:
        yield
    except CalotypeError:
        raise
    except Image.DecompressionBombError:
        raise CalotypeError(
            f"{source} is past the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down or cut it into parts."
        ) from None
    except Image.UnidentifiedImageError:
        raise CalotypeError(
            f"{source} is damaged, or not in a known image format. Export it as PNG, TIFF or JPEG."
        ) from None
    except Exception as error:  # Decoders raise every kind of error on damaged data.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise CalotypeError(f"{source} is damaged or cut off ({cause}). Copy or export it again.") from error


def _warn_of_other_frames(source: str) -> None:
    logger.warning("%s holds several frames or pages; only the first is read.", source)


def _decode_png(file: BinaryIO, image: Image.Image) -> Stored:
    """Pillow drops the low byte of 16-bit colour, and misplaces the clear shade of 2- and 4-bit grey."""
    import imagecodecs

    image.load()
    file.seek(0)
    samples = np.atleast_3d(imagecodecs.png_decode(file.read()))
    mode = "L" if samples.shape[2] < 3 else "RGB"
    return Stored(samples, mode, orientation_of(image), image.info.get("icc_profile"))


def _decode_heic(file: BinaryIO, source: str) -> Stored:
    import pi_heif

    heif = pi_heif.open_heif(file, convert_hdr_to_8bit=False)
    check_pixels(*heif.size, source)
    if len(heif) > 1:
        logger.warning("%s holds several images; only the main one is read.", source)
    samples = np.atleast_3d(np.array(heif))
    # libheif has turned the picture already; the EXIF tag only repeats that turn.
    mode = "L" if samples.shape[2] < 3 else "RGB"
    return Stored(samples, mode, 1, heif.info.get("icc_profile"), heif.premultiplied_alpha)


def _decode_deep_tiff(file: BinaryIO, source: str) -> Stored | None:
    """A TIFF of more than 8 bits a sample, which Pillow would truncate or refuse."""
    import tifffile

    with tifffile.TiffFile(file, name="image.tif") as tiff:
        page: Any = tiff.pages.first
        if "DNGVersion" in page.tags or (page.is_reduced and page.subifds):
            raise CalotypeError(f"{source} is a camera raw file. Develop it and export it as TIFF or PNG.")
        if page.bitspersample <= 8:
            return None
        check_pixels(page.imagewidth, page.imagelength * page.imagedepth, source)
        if page.photometric not in _TIFF_MODES or page.samplesperpixel > 8:
            raise CalotypeError(f"{source} is neither grey, RGB nor CMYK. Export it as RGB.")
        if tiff.pages.is_multipage:
            _warn_of_other_frames(source)
        planes = page.asarray(squeeze=False)[:, 0]
        orientation, profile = page.tags.valueof("Orientation"), page.tags.valueof("InterColorProfile")
    samples = np.concatenate(planes, axis=2) if len(planes) > 1 else planes[0]
    if samples.dtype == np.uint16 and page.bitspersample < 16:
        samples = np.rint(samples * np.float32(65535 / (2**page.bitspersample - 1))).astype(np.uint16)
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and samples.dtype.kind == "u":
        samples[..., 0] = ~samples[..., 0]
    mode = _TIFF_MODES[page.photometric]
    # An extra channel of no stated meaning is a scanner's infrared or a saved selection, not alpha.
    extra = page.extrasamples[0] if page.extrasamples else tifffile.EXTRASAMPLE.UNASSALPHA
    channels = len(mode) + (extra != tifffile.EXTRASAMPLE.UNSPECIFIED)
    return Stored(
        samples[..., :channels], mode, orientation, profile, extra == tifffile.EXTRASAMPLE.ASSOCALPHA
    )
