"""Gathering a photo's tags from EXIF, XMP, IPTC and PNG text. What is damaged is left out."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, BinaryIO
from xml.etree import ElementTree

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.JpegImagePlugin import JpegImageFile

from calotype.media.images.decoder_state import quiet_decoders
from calotype.media.images.decoding import JPEG_START
from calotype.media.images.tags import INCHES, Tags
from calotype.media.images.tiff import TIFF_SIGNATURES

Directory = Mapping[int, Any]
Info = Mapping[Any, Any]


def _numbers(names: str) -> list[int]:
    return [Base[name].value for name in names.split()]


# Only these are kept. Others describe the old pixels, or may hide a place or a thumbnail, as maker notes do.
_GENERAL = _numbers("Make Model DateTime Artist Copyright")
_SHOT = _numbers(
    """
    ExifVersion DateTimeOriginal DateTimeDigitized OffsetTime OffsetTimeOriginal OffsetTimeDigitized
    SubsecTime SubsecTimeOriginal SubsecTimeDigitized
    ExposureTime FNumber ExposureProgram ExposureMode ExposureBiasValue ShutterSpeedValue ApertureValue
    BrightnessValue ISOSpeedRatings SensitivityType RecommendedExposureIndex MeteringMode LightSource Flash
    WhiteBalance SceneCaptureType SubjectDistance DigitalZoomRatio FocalLength FocalLengthIn35mmFilm
    MaxApertureValue LensMake LensModel LensSpecification
    """
)
_LOCATION = [tag.value for tag in GPS]
_DIRECTORY_BYTES = 20_000  # A JPEG has 64 kB for all three.
_DPI_PER_UNIT = {INCHES: 1, 3: 2.54}
_MOST_DPI = 65535
_XMP_EXIF = "{http://ns.adobe.com/exif/1.0/}"
_XMP_DUBLIN_CORE = "{http://purl.org/dc/elements/1.1/}"
_IPTC_BYLINE, _IPTC_COPYRIGHT = (2, 80), (2, 116)


def read_tags(file: BinaryIO, info: Info) -> Tags:
    """`info` is what the decoder found beside the pixels. EXIF comes first, and the others fill its gaps."""
    file.seek(0)
    signature = file.read(4)
    exif, xmp, dpi = Image.Exif(), ElementTree.Element("none"), None
    with quiet_decoders():
        with suppress(Exception):  # Broken metadata raises every kind of error.
            exif = _tiff_exif(file) if signature in TIFF_SIGNATURES else _embedded_exif(info)
        with suppress(Exception):
            packet = info.get("xmp") or exif[Base.XMLPacket]
            xmp = ElementTree.fromstring(packet.strip(b"\0"))
        with suppress(Exception):
            dpi = _dpi(signature, info, exif)
        credits = [lambda: _xmp_credits(xmp), lambda: _iptc_credits(file, info), lambda: _png_credits(info)]
        general = _gather(None, _GENERAL, [lambda: exif, *credits])
        shot = _gather(IFD.Exif, _SHOT, [lambda: exif.get_ifd(IFD.Exif)])
        location = _gather(IFD.GPSInfo, _LOCATION, [lambda: exif.get_ifd(IFD.GPSInfo), lambda: _xmp_location(xmp)])
    return Tags(general, shot, location, dpi)


def _tiff_exif(file: BinaryIO) -> Image.Exif:
    """Not through `Image.open`, which refuses some of the TIFF files that we read."""
    exif = Image.Exif()
    file.seek(0)
    exif.load_from_fp(file)
    return exif


def _embedded_exif(info: Info) -> Image.Exif:
    """Pillow knows the places where formats keep it, but looks only on behalf of an image."""
    holder = Image.Image()
    holder.info = dict(info)
    return holder.getexif()


def _gather(group: IFD | None, wanted: list[int], sources: Iterable[Callable[[], Directory]]) -> dict[int, Any]:
    """Each wanted tag from the first source that has it. Only what can be written again is kept."""
    found: dict[int, Any] = {}
    room = _DIRECTORY_BYTES
    for source in sources:
        directory: Directory = {}
        with suppress(Exception):
            directory = source()
        for tag in wanted:
            if tag in found or tag not in directory:
                continue
            with suppress(Exception):
                value = _storable(directory[tag])
                size = _written_size(group, tag, value)
                if value not in ("", b"") and size <= room:
                    found[tag] = value
                    room -= size
    return found


def _storable(value: Any) -> Any:
    """Pillow reads any text as Latin-1 but writes only ASCII, so other text goes back to its bytes."""
    if not isinstance(value, str):
        return value
    text = value.strip("\0 ")  # Cameras fill an unset author with either.
    return text if text.isascii() else text.encode("latin-1")


def _written_size(group: IFD | None, tag: int, value: Any) -> int:
    exif = Image.Exif()
    exif.update({tag: value} if group is None else {group: {tag: value}})
    return len(exif.tobytes())


def _xmp_credits(xmp: ElementTree.Element) -> Directory:
    creators = [item.text for item in xmp.iterfind(f".//{_XMP_DUBLIN_CORE}creator//{{*}}li") if item.text]
    rights = xmp.findtext(f".//{_XMP_DUBLIN_CORE}rights//{{*}}li", "")  # The first is in the default language.
    return {Base.Artist: "; ".join(creators).encode(), Base.Copyright: rights.encode()}


def _iptc_credits(file: BinaryIO, info: Info) -> Directory:
    if "photoshop" not in info:
        return {}
    from PIL.IptcImagePlugin import getiptcinfo

    file.seek(0)
    records = getiptcinfo(JpegImageFile(file)) or {}
    byline = records.get(_IPTC_BYLINE, b"")
    return {
        Base.Artist: b"; ".join(byline) if isinstance(byline, list) else byline,
        Base.Copyright: records.get(_IPTC_COPYRIGHT, b""),
    }


def _png_credits(info: Info) -> Directory:
    return {Base.Artist: info.get("Author", "").encode(), Base.Copyright: info.get("Copyright", "").encode()}


def _xmp_location(xmp: ElementTree.Element) -> Directory:
    """XMP writes a coordinate as `48,51.4N` or `48,51,24N`, in an attribute or an element."""
    properties = {element.tag: element.text for element in xmp.iter()}
    for element in xmp.iter():
        properties.update(element.attrib)
    location: dict[int, Any] = {}
    for angle, side in ((GPS.GPSLatitude, GPS.GPSLatitudeRef), (GPS.GPSLongitude, GPS.GPSLongitudeRef)):
        text = (properties[_XMP_EXIF + angle.name] or "").strip()
        parts = [float(part) for part in text[:-1].split(",")]
        location[angle] = (*parts, 0.0)[:3]
        location[side] = text[-1]
    return location


def _dpi(signature: bytes, info: Info, exif: Image.Exif) -> tuple[float, float] | None:
    """The format's own field, or else EXIF's. Where a JPEG or TIFF has none, Pillow makes one up."""
    jpeg_without = signature.startswith(JPEG_START) and not info.get("jfif_unit")
    if "dpi" in info and not (jpeg_without or signature in TIFF_SIGNATURES):
        across, down = info["dpi"]
    else:
        scale = _DPI_PER_UNIT[exif.get(Base.ResolutionUnit, INCHES)]
        across, down = exif[Base.XResolution] * scale, exif[Base.YResolution] * scale
    if not (1 <= across <= _MOST_DPI and 1 <= down <= _MOST_DPI):
        return None
    # PNG and BMP count whole pixels per metre, which makes 300 dpi 299.9994.
    return round(float(across), 1), round(float(down), 1)
