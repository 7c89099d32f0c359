"""A photo's tags, from file to file. Results are read with Pillow and tifffile alone."""

import random
from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from calotype.media.images import Picture, read_picture, write_picture
from calotype.media.images.tags import Tags
from tests.media.samples import gradient
from tests.shared import DATA

# Not what the garbage collector finds of earlier tests, such as the event loops that Gradio leaves open.
pytestmark = pytest.mark.filterwarnings("error", "default::pytest.PytestUnraisableExceptionWarning")

PHOTO = gradient()
SUFFIXES = [".jpg", ".png", ".tif", ".webp", ".avif"]
RIGHTS = "© 2024 写真館"
GENERAL = {Base.Make: "Talbot", Base.Model: "Mousetrap", Base.Copyright: RIGHTS.encode().decode("latin-1")}
SHOT = {
    Base.ExifVersion: b"0232",
    Base.DateTimeOriginal: "2024:08:01 10:15:00",
    Base.ExposureTime: IFDRational(1, 15),
    Base.ExposureBiasValue: IFDRational(-2, 3),
    Base.ISOSpeedRatings: 800,
    Base.LensModel: "50mm",
}
PLACE = {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (51, 24, 54), GPS.GPSLongitudeRef: "W", GPS.GPSLongitude: (2, 7, 3)}
XMP = f"""<?xpacket begin="\ufeff"?><x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:exif="http://ns.adobe.com/exif/1.0/"
 exif:GPSLatitude="51,24.5N"><exif:GPSLongitude>2,7,3W</exif:GPSLongitude>
<dc:creator><rdf:Seq><rdf:li>Café</rdf:li><rdf:li>Studio</rdf:li></rdf:Seq></dc:creator>
<dc:rights><rdf:Alt><rdf:li xml:lang="x-default">{RIGHTS}</rdf:li></rdf:Alt></dc:rights>
</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>""".encode()


def camera_exif():
    exif = Image.Exif()
    exif.update(GENERAL)
    exif[Base.Copyright] = RIGHTS.encode()
    exif[Base.Artist] = " " * 20
    exif[Base.Orientation] = 6
    exif.update({Base.XResolution: 300, Base.YResolution: 300, Base.ResolutionUnit: 2})
    exif[IFD.Exif] = SHOT | {Base.MakerNote: b"private", Base.ExifImageWidth: 48}
    exif[IFD.GPSInfo] = PLACE
    return exif.tobytes()


def saved(path, **options):
    Image.fromarray(PHOTO).save(path, **options)
    return path


def carried(source, suffix=".jpg", **options):
    picture = read_picture(source)
    target = source.with_name(f"{source.stem}-out{suffix}")
    write_picture(target, replace(picture, pixels=~picture.pixels), **options)
    return target


def directories(path):
    with Image.open(path) as image:
        exif = image.getexif()
        return dict(exif), exif.get_ifd(IFD.Exif), exif.get_ifd(IFD.GPSInfo)


def credits_of(path):
    general = directories(path)[0]
    return [general[tag].encode("latin-1").decode() for tag in (Base.Artist, Base.Copyright)]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("source", SUFFIXES)
def test_tags_go_from_any_format_to_any_without_what_is_stale(tmp_path, source, suffix):
    if source in (".tif", ".avif"):  # Pillow would save the copyright's letters as question marks.
        path = carried(saved(tmp_path / "in.jpg", exif=camera_exif()), source, keep_location=True)
    else:
        path = saved(tmp_path / f"in{source}", exif=camera_exif())
    general, shot, place = directories(carried(path, suffix))
    assert general.items() >= GENERAL.items() and general[Base.XResolution] == general[Base.YResolution] == 300
    assert Base.Orientation not in general and Base.Artist not in general
    assert shot == SHOT and not place


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_location_is_kept_when_asked_for(tmp_path, suffix):
    source = saved(tmp_path / "in.jpg", exif=camera_exif())
    assert directories(carried(source, suffix, keep_location=True))[2] == PLACE


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("height", [32, 2000], ids=["one strip", "several"])
def test_tags_beside_16_bits_alpha_and_a_profile(tmp_path, suffix, height):
    pixels, profile = gradient(height, dtype=np.uint16), imagecodecs.cms_profile("adobergb")
    tags = read_picture(saved(tmp_path / "in.jpg", exif=camera_exif())).tags
    path = tmp_path / f"out{suffix}"
    write_picture(path, Picture(pixels, pixels[..., 0], profile, tags), keep_location=True)
    picture = read_picture(path)
    assert np.array_equal(picture.pixels, pixels) and np.array_equal(picture.alpha, pixels[..., 0])
    assert (picture.profile, picture.tags) == (profile, tags)
    if suffix == ".tif":
        with tifffile.TiffFile(path) as tiff:
            assert tiff.pages.first.tags["ExifTag"].value["LensModel"] == "50mm"


@pytest.mark.shared
def test_a_heic_gives_its_tags(tmp_path):
    orientation = b"\x01\x12\0\3\0\0\0\1\0\6\0\0"
    make = b"\x01\x0f\0\2\0\0\0\4Fox\0"
    (tmp_path / "in.heic").write_bytes(
        (DATA / "inputs/images/phone_rotated.heic").read_bytes().replace(orientation, make)
    )
    assert directories(carried(tmp_path / "in.heic"))[0] == {Base.Make: "Fox"}


def test_exif_after_a_pngs_pixels(tmp_path):
    content = saved(tmp_path / "in.png", exif=camera_exif()).read_bytes()
    start, pixels, end = (content.index(kind) - 4 for kind in (b"eXIf", b"IDAT", b"IEND"))
    (tmp_path / "in.png").write_bytes(content[:start] + content[pixels:end] + content[start:pixels] + content[end:])
    assert directories(carried(tmp_path / "in.png"))[1] == SHOT


@pytest.mark.parametrize("source", [".jpg", ".png", ".tif", ".webp"])
def test_xmp_gives_credits_and_only_on_request_its_location(tmp_path, source):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP.decode())
    path = saved(tmp_path / f"in{source}", xmp=XMP, pnginfo=text, tiffinfo={Base.XMLPacket: XMP})
    result = carried(path)
    assert credits_of(result) == ["Café; Studio", RIGHTS]
    assert not directories(result)[2] and b"GPS" not in result.read_bytes()
    assert directories(carried(path, keep_location=True))[2] == PLACE | {GPS.GPSLatitude: (51, 24.5, 0)}


def test_png_text_gives_credits(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", "Café")
    text.add_text("Copyright", RIGHTS)
    assert credits_of(carried(saved(tmp_path / "in.png", pnginfo=text))) == ["Café", RIGHTS]


def test_iptc_gives_credits(tmp_path):
    records = b"\x1c\2\x50\0\6Studio\x1c\2\x74\0\5CC BY"
    resource = b"Photoshop 3.0\08BIM\4\4\0\0" + len(records).to_bytes(4) + records + b"\0"
    segment = b"\xff\xed" + (len(resource) + 2).to_bytes(2) + resource
    assert credits_of(carried(saved(tmp_path / "in.jpg", extra=segment))) == ["Studio", "CC BY"]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".bmp"])
def test_each_formats_own_dpi_is_read_and_written(tmp_path, suffix):
    source = saved(tmp_path / f"in{suffix}", dpi=(300, 150))
    assert read_picture(source).tags == Tags(dpi=(300, 150))
    with Image.open(carried(source, suffix)) as result:
        assert result.info["dpi"] == pytest.approx((300, 150), abs=0.02)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_no_tag_is_made_up(tmp_path, suffix):
    exif = Image.Exif()
    exif[Base.Orientation] = 3
    source = saved(tmp_path / f"in{suffix}", exif=exif.tobytes())
    assert read_picture(source).tags == read_picture(carried(source, suffix)).tags == Tags()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_generated_picture_keeps_only_the_dpi(tmp_path, suffix):
    result = carried(saved(tmp_path / "in.jpg", exif=camera_exif()), suffix, synthetic=True, keep_location=True)
    assert read_picture(result).tags == Tags(dpi=(300, 300))
    assert b"trainedAlgorithmicMedia" in result.read_bytes()


def test_bmp_says_that_it_loses_tags(tmp_path, caplog):
    carried(saved(tmp_path / "in.jpg", exif=camera_exif()), ".bmp")
    assert "cannot carry the photo's date" in caplog.text


def test_a_tag_too_long_for_a_jpeg_costs_only_itself(tmp_path):
    exif = Image.Exif()
    exif.update({Base.Make: "x" * 70_000, Base.Model: "Mousetrap"})
    assert directories(carried(saved(tmp_path / "in.png", exif=exif)))[0] == {Base.Model: "Mousetrap"}


def test_a_resolution_that_is_no_number_costs_only_itself(tmp_path):
    exif = camera_exif().replace(b"\1\x1a\0\5", b"\1\x1a\0\1")  # From a fraction to a byte.
    picture = read_picture(saved(tmp_path / "in.jpg", exif=exif))
    assert picture.pixels.shape == (48, 32, 3) and picture.tags.dpi is None and picture.tags.shot == SHOT


def test_damaged_tags_never_stop_a_picture(tmp_path):
    draw = random.Random(0)
    for attempt in range(120):
        exif, xmp = bytearray(camera_exif()), bytearray(XMP)
        for block in (exif, xmp):
            for _ in range(3):
                block[draw.randrange(6, len(block))] = draw.choice([0, 1, 2, 5, 7, 10, 12, 255, draw.randrange(256)])
        source = saved(tmp_path / "in.jpg", exif=bytes(exif), xmp=bytes(xmp))
        result = carried(source, SUFFIXES[attempt % 4], keep_location=True)
        assert read_picture(result).pixels.size == PHOTO.size
