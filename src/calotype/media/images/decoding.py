"""From a file's bytes to its samples, choosing the decoder by content and never by name."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from calotype.errors import CalotypeError
from calotype.media.files.limits import MAX_PIXELS, check_pixels
from calotype.media.files.log_once import log_once
from calotype.media.images.colour import adobe_rgb_profile
from calotype.media.images.decoder_state import quiet_decoders, within_our_limit
from calotype.media.images.picture import Pixels
from calotype.media.images.raw import RawImage, mode_of, sixteen_bit, warn_of_other_images
from calotype.media.images.tiff import TIFF_SIGNATURES, decode_tiff
from calotype.media.images.tones import HDR_TRANSFERS, WIDE_PRIMARIES, to_srgb, wide_profile
from calotype.media.images.truncation import is_cut_off

HEADER_BYTES = 4096
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
JPEG_START, JPEG_END = b"\xff\xd8", b"\xff\xd9"
# Naming the formats keeps out those, such as EPS, that Pillow reads by running a program.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF", "JPEG2000")
# Cameras set to Adobe RGB say so only by this EXIF interoperability index, in either byte order.
_ADOBE_RGB_MARKS = (b"\0\1\0\2\0\0\0\4R03\0", b"\1\0\2\0\4\0\0\0R03\0")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx")


def decode(file: BinaryIO, source: str) -> RawImage:
    start = _read_from(file, 0, HEADER_BYTES)
    with refusing_damage(source, empty=not start):
        if is_heic(start):
            return _decode_heic(open_heic(file, source), source)
        if start.startswith(TIFF_SIGNATURES) and (raw := decode_tiff(file, source)):
            return raw
        return within_our_limit(lambda: _decode_by_pillow(file, start, source))


def _decode_by_pillow(file: BinaryIO, start: bytes, source: str) -> RawImage:
    image = open_image(file, source)
    # The further images of an MPO are previews and gain maps, not frames.
    if image.format != "MPO" and getattr(image, "is_animated", False):
        warn_of_other_images(source)
    raw = _beyond_pillow(file, start, image) or from_pillow(image)
    raw.info = image.info
    _obey_named_space(raw, start, image, source)
    return raw


def is_heic(start: bytes) -> bool:
    brands = start[8 : int.from_bytes(start[:4])]
    return start[4:8] == b"ftyp" and any(brand in brands for brand in _HEIC_BRANDS)


def open_heic(file: BinaryIO, source: str) -> Any:
    import pi_heif

    if is_cut_off(file):
        raise EOFError("its end is missing")
    file.seek(0)
    heif = pi_heif.open_heif(file, convert_hdr_to_8bit=False)
    width, height = heif.size
    check_pixels(width, height, source)
    return heif


def open_image(file: BinaryIO, source: str) -> Image.Image:
    """Read the header, and refuse what is too large or plainly cut off."""
    if is_cut_off(file):
        raise EOFError("its end is missing")
    file.seek(0)
    image = _identify(file)
    check_pixels(*image.size, source)
    if image.format in ("JPEG", "MPO"):
        # Phones append clips after the end mark. Without any, libjpeg would decode a download's zero fill.
        scan = file.tell()
        if _read_from(file, file.seek(0, 2) - 2) != JPEG_END and JPEG_END not in _read_from(file, scan):
            raise EOFError("its end is missing")
    return image


def _identify(file: BinaryIO) -> Image.Image:
    try:
        return Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        file.seek(0)
        with suppress(SyntaxError):
            return _JpegWithBrokenResolution(file)
        raise


class _JpegWithBrokenResolution(JpegImageFile):
    """Pillow disowns a whole JPEG if its EXIF gives the resolution as a byte or a letter."""

    def _read_dpi_from_exif(self) -> None:
        pass


def orientation_of(image: Image.Image) -> object:
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except Exception:  # Broken EXIF raises every kind of error.
        return None


def from_pillow(image: Image.Image) -> RawImage:
    image.load()  # This turns a TIFF upright and drops its tag, and finds EXIF that follows a PNG's pixels.
    orientation, profile = orientation_of(image), image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        samples = np.array(image)[..., None]
        if image.mode == "I" and samples.min() >= 0 and samples.max() < 2**16:
            samples = samples.astype(np.uint16)
        if samples.dtype.kind == "u" and "transparency" in image.info:
            samples = np.dstack([samples, (samples != image.info["transparency"]) * np.uint16(65535)])
        return RawImage(samples, "L", orientation, profile)
    if image.mode == "LAB":
        image, profile = image.convert("RGB"), None
    mode = {"CMYK": "CMYK", "1": "L", "L": "L", "LA": "L", "La": "L"}.get(image.mode, "RGB")
    wanted = mode + "A" * image.has_transparency_data
    samples = np.array(image if image.mode == wanted else image.convert(wanted))
    return RawImage(np.atleast_3d(samples), mode, orientation, profile)


@contextmanager
def refusing_damage(source: str, *, empty: bool = False) -> Iterator[None]:
    if empty:
        raise CalotypeError(f"{source} is empty. Copy or export it again.")
    try:
        with quiet_decoders():
            yield
    except CalotypeError:
        raise
    except Image.DecompressionBombError:
        raise CalotypeError(
            f"{source} is past the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down or cut it into parts."
        ) from None
    except UnidentifiedImageError:
        raise CalotypeError(f"{source} is damaged, or not in a known image format. Export it as PNG or TIFF.") from None
    except MemoryError:
        raise CalotypeError(f"{source} does not fit in memory. Scale it down or cut it into parts.") from None
    except Exception as error:  # Decoders raise every kind of error on damaged data.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise CalotypeError(f"{source} is damaged or cut off ({cause}). Copy or export it again.") from error


def _read_from(file: BinaryIO, offset: int, size: int = -1) -> bytes:
    file.seek(offset)
    return file.read(size)


def _after(start: bytes, tag: bytes, layout: str) -> tuple[int, ...]:
    """The fields that follow `tag` in a file's header, or zeros."""
    size = struct.calcsize(layout)
    return struct.unpack(layout, start.partition(tag)[2][:size].ljust(size, b"\0"))


def _beyond_pillow(file: BinaryIO, start: bytes, image: Any) -> RawImage | None:
    """Pillow cuts deeper colour to 8 bits, and misplaces the clear shade of a 2- or 4-bit grey PNG."""
    samples = white = None
    if image.format == "PNG":
        bits, grey, clear = start[24], start[25] == 0, "transparency" in image.info
        if (bits == 16 and not grey) or (bits != 8 and grey and clear):
            image.load()
            samples = _decode_with("png", file)
    elif image.format == "AVIF":
        (flags,) = _after(start, b"av1C", "2xB")
        if flags & 0x40:
            samples, white = _decode_with("avif", file), 4095 if flags & 0x20 else 1023
    elif image.format == "JPEG2000" and image.mode in ("RGB", "RGBA"):
        bits = _after(start, b"ihdr", "10xB")[0] + 1
        if 8 < bits <= 16:
            samples, white = _decode_with("jpeg2k", file), 2**bits - 1
    elif image.format == "PPM":
        tile = image.tile[0]
        if tile.codec_name == "ppm" and tile.args[-1] > 255:
            shape = (image.height, image.width, len(image.getbands()))
            samples = np.ndarray(shape, ">u2", _read_from(file, tile.offset)).astype(np.uint16)
            white = tile.args[-1]
    if samples is None:
        return None
    return RawImage(samples, mode_of(samples), orientation_of(image), image.info.get("icc_profile"), white=white)


def _decode_with(codec: str, file: BinaryIO) -> Pixels:
    import imagecodecs

    options = {"index": 0} if codec == "avif" else {}
    samples: Pixels = getattr(imagecodecs, f"{codec}_decode")(_read_from(file, 0), **options)
    return np.atleast_3d(samples)


def _decode_heic(heif: Any, source: str) -> RawImage:
    if len(heif) > 1:
        warn_of_other_images(source)
    samples = np.atleast_3d(np.array(heif))
    # libheif has turned the picture already; the EXIF tag only repeats that turn.
    raw = RawImage(samples, mode_of(samples), 1, heif.info.get("icc_profile"), heif.premultiplied_alpha)
    raw.info = heif.info
    if samples.dtype == np.uint16:  # pi-heif shifts the bits up, which leaves white a little short.
        raw.white = 2**16 - 2 ** (16 - heif.info["bit_depth"])
    if coded := heif.info.get("nclx_profile"):
        _obey_code_points(raw, (coded["color_primaries"], coded["transfer_characteristics"]), source)
    return raw


def _obey_named_space(raw: RawImage, start: bytes, image: Image.Image, source: str) -> None:
    """Some files name their colour space without embedding its profile."""
    exif = image.info.get("exif", b"")
    if image.format == "AVIF":
        _obey_code_points(raw, _after(start, b"colrnclx", ">HH"), source)
    elif image.format == "PNG":
        _obey_code_points(raw, _after(start, b"\0\0\0\4cICP", "BB"), source)
    elif raw.mode == "RGB" and not raw.profile and any(mark in exif for mark in _ADOBE_RGB_MARKS):
        raw.profile = adobe_rgb_profile()


def _obey_code_points(raw: RawImage, points: tuple[int, ...], source: str) -> None:
    primaries, transfer = points
    if raw.mode != "RGB":
        return
    if transfer in HDR_TRANSFERS:
        log_once(f"{source} is HDR; tone-mapping it to standard range, which dims its highlights.")
        raw.samples = sixteen_bit(raw.samples, raw.white or np.iinfo(raw.samples.dtype).max)
        raw.samples[..., :3] = to_srgb(raw.samples[..., :3], primaries, transfer)
        raw.profile = raw.white = None
    elif primaries in WIDE_PRIMARIES and not raw.profile:
        raw.profile = wide_profile(primaries)
