import io
import random
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from calotype.errors import CalotypeError, UsageError
from calotype.media.images import (
    Picture,
    as_picture,
    as_rgb,
    decode_grey,
    decode_rgb,
    read_grey,
    read_picture,
    read_rgb,
    survey_images,
    survey_pairs,
    write_image,
    write_picture,
)
from tests.media.samples import gradient, psnr

PHOTO, DEEP = gradient(), gradient(dtype=np.uint16)
ALPHA = gradient()[..., 0]
# How a camera held each way stores the upright picture.
STORED = {
    1: PHOTO,
    2: PHOTO[:, ::-1],
    3: PHOTO[::-1, ::-1],
    4: PHOTO[::-1],
    5: PHOTO.swapaxes(0, 1),
    6: np.rot90(PHOTO),
    7: PHOTO[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(PHOTO, -1),
}


def encoded(pixels, form, **options):
    stream = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(stream, form, **options)
    return stream.getvalue()


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


def chunk(kind, content):
    return struct.pack(">I4s", len(content), kind) + content + zlib.crc32(kind + content).to_bytes(4)


def png(width, height, bits, colour_type, rows, extra=b""):
    header = chunk(b"IHDR", struct.pack(">IIBB3x", width, height, bits, colour_type))
    return b"\x89PNG\r\n\x1a\n" + header + extra + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="image.png"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


def assert_upright(path):
    assert psnr(read_rgb(path), PHOTO) > 35
    assert survey_images([path]) == ({path: (48, 32)}, [])


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "deep TIFF"])
def test_every_orientation_is_undone_once_whatever_the_suffix(saved, tmp_path, form, orientation):
    stored = np.ascontiguousarray(STORED[orientation])
    if form == "deep TIFF":
        tags = [(274, "H", 1, orientation, True)]
        tifffile.imwrite(path := tmp_path / "image.tif", stored.astype(np.uint16) * 257, extratags=tags)
    else:
        options = {} if form == "TIFF" else {"quality": 95, "speed": 10}
        path = saved(encoded(stored, form, exif=exif(orientation), **options))
    assert_upright(path)


def test_exif_after_the_pixels_of_a_png(saved):
    plain = encoded(np.rot90(PHOTO), "PNG")
    assert_upright(saved(plain[:-12] + chunk(b"eXIf", exif(6).tobytes()[6:]) + plain[-12:]))


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_broken_exif_leaves_the_photo_as_stored(saved):
    assert_upright(saved(encoded(PHOTO, "JPEG", quality=95, exif=b"Exif\0\0II*\0\xff\xff\0\0junk")))


def test_a_phones_extra_images_and_clips_are_not_frames(saved, caplog):
    preview = Image.new("RGB", (8, 8))
    assert_upright(saved(encoded(PHOTO, "MPO", quality=95, save_all=True, append_images=[preview])))
    assert_upright(saved(encoded(PHOTO, "JPEG", quality=95) + b"\0\0\0\x18ftypmp42" + bytes(9000)))
    assert not caplog.text


@pytest.mark.parametrize("form", ["GIF", "PNG", "WEBP", "TIFF"])
def test_the_first_of_several_frames_is_read_and_that_is_said_once(saved, caplog, form):
    red, blue = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    path = saved(encoded(red, form, save_all=True, append_images=[blue], lossless=True))
    assert (read_rgb(path) == (255, 0, 0)).all() and (read_rgb(path) == (255, 0, 0)).all()
    assert caplog.text.count("only the first is read") == 1


def deep_tiff(samples, **options):
    tifffile.imwrite(stream := io.BytesIO(), samples, **{"photometric": "rgb"} | options)
    return stream.getvalue()


DEEP_FILES = {
    "planar": lambda: deep_tiff(np.moveaxis(DEEP, 2, 0), planarconfig="separate"),
    "big-endian tiled LZW": lambda: deep_tiff(DEEP, byteorder=">", tile=(16, 16), compression="lzw"),
    "float": lambda: deep_tiff(np.float32(DEEP / 65535)),
    "scanner infrared": lambda: deep_tiff(np.dstack([DEEP, DEEP[..., 0]]), extrasamples=["unspecified"]),
    "CMYK": lambda: deep_tiff(np.dstack([~DEEP, DEEP[..., 0] * 0]), photometric="separated"),
    "PPM": lambda: b"P6 48 32 65535\n" + DEEP.astype(">u2").tobytes(),
    "JPEG 2000": lambda: imagecodecs.jpeg2k_encode(DEEP, reversible=True),
}


@pytest.mark.parametrize("kind", DEEP_FILES)
def test_all_16_bits_are_kept(saved, kind):
    picture = read_picture(saved(DEEP_FILES[kind]()))
    assert np.array_equal(picture.pixels, DEEP) and picture.alpha is None


def test_10_and_12_bits_are_scaled_by_their_own_depth(saved):
    avif = imagecodecs.avif_encode(DEEP >> 6, bitspersample=10, level=100, speed=10)
    for content in (avif, b"P6 48 32 4095\n" + (DEEP >> 4).astype(">u2").tobytes()):
        assert np.abs(read_picture(saved(content)).pixels - DEEP.astype(int)).max() < 70


def test_a_scan_where_zero_is_white(saved):
    path = saved(deep_tiff(~DEEP[..., 1], photometric="miniswhite"))
    assert np.array_equal(read_picture(path).pixels[..., 0], DEEP[..., 1])


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_premultiplied_alpha_is_divided_out(saved, dtype):
    white = np.iinfo(dtype).max
    samples = np.array([[[white // 5, 0, white // 5, white // 5]]], dtype)
    picture = read_picture(saved(deep_tiff(samples, extrasamples=["assocalpha"])))
    assert picture.pixels.tolist() == [[[white, 0, white]]] and picture.alpha.tolist() == [[white // 5]]


@pytest.mark.parametrize(
    ("bits", "colour_type", "row", "clear"),
    [
        (2, 0, b"\x10", b"\0\1"),
        (8, 0, b"\0\x09", b"\0\x09"),
        (16, 0, b"\0\0\1\2", b"\1\2"),
        (8, 2, b"\0\0\0\1\2\3", b"\0\1\0\2\0\3"),
        (16, 2, bytes(6) + b"abcdef", b"abcdef"),
    ],
)
def test_a_clear_colour_becomes_alpha(bits, colour_type, row, clear):
    content = png(2, 1, bits, colour_type, b"\0" + row, chunk(b"tRNS", clear))
    assert decode_grey(content, "key").tolist() == [[0, 255]]


def test_colour_under_clear_pixels_never_reaches_a_network():
    visible = np.zeros((13, 9), bool)
    visible[7, 3:6] = True
    samples = np.where(visible[..., None], np.uint8([0, 90, 0, 255]), np.uint8([255, 0, 255, 0]))
    assert (as_picture(samples).pixels == (0, 90, 0)).all()
    assert (as_rgb(samples)[~visible] == 255).all()


def test_a_grey_profile_is_applied_and_not_carried(saved):
    linear = imagecodecs.cms_profile("gray", gamma=1.0)
    picture = read_picture(saved(encoded(np.full((2, 2), 55, np.uint8), "PNG", icc_profile=linear)))
    assert (picture.pixels == 128).all() and picture.profile is None


def test_deep_pixels_are_converted_before_they_are_rounded(saved):
    primaries = [0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1]
    linear = imagecodecs.cms_profile("rgb", whitepoint=[0.3127, 0.329, 1], primaries=primaries, gamma=1.0)
    path = saved(deep_tiff(np.full((2, 2, 3), 100, np.uint16), iccprofile=linear))
    assert (read_rgb(path) == round(100 / 65535 * 12.92 * 255)).all()


def test_srgb_stale_and_damaged_profiles_leave_the_pixels_alone(saved, caplog):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for profile in (srgb, imagecodecs.cms_profile("gray", gamma=1.0), srgb[:100]):
        assert not caplog.text
        assert np.array_equal(read_rgb(saved(encoded(PHOTO, "PNG", icc_profile=profile))), PHOTO)
    assert "damaged colour profile" in caplog.text


def test_colour_spaces_named_without_a_profile(saved, caplog):
    orange = bytes([0, 200, 100, 50])
    p3 = saved(png(1, 1, 8, 2, orange, chunk(b"cICP", bytes([12, 13, 0, 1]))))
    assert read_rgb(p3)[0, 0] == pytest.approx([215, 93, 31], abs=1)
    tags = Image.Exif()
    tags[0x8769] = {0xA005: {1: "R03"}}
    adobe = encoded(Image.new("RGB", (8, 8), (200, 100, 50)), "JPEG", quality=100, exif=tags)
    assert decode_rgb(adobe, "camera")[0, 0] == pytest.approx([227, 100, 42], abs=2)
    # In PQ, 97 is 26 cd/m2, an eighth of paper white, and sRGB shows an eighth as 100.
    hdr = saved(png(1, 1, 8, 2, bytes([0, 97, 97, 97]), chunk(b"cICP", bytes([9, 16, 0, 1]))))
    assert read_rgb(hdr)[0, 0] == pytest.approx([100] * 3, abs=1)
    assert "is HDR" in caplog.text


def test_lab_scans_become_rgb(saved):
    assert psnr(read_rgb(saved(encoded(Image.fromarray(PHOTO).convert("LAB"), "TIFF"))), PHOTO) > 40


def test_a_raw_files_thumbnail_is_not_taken_for_the_photo(saved):
    with pytest.raises(CalotypeError, match="camera raw"):
        read_rgb(saved(deep_tiff(PHOTO, extratags=[(50706, "B", 4, (1, 4, 0, 0), True)])))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [18_000, 100_000])
def test_a_huge_claimed_size_is_refused_from_the_header(saved, side):
    path = saved(png(side, side, 16, 2, b"\0"))
    with pytest.raises(CalotypeError, match="limit of 300 megapixels"):
        read_rgb(path)
    assert "limit of 300 megapixels" in survey_images([path])[1][0].reason


def test_a_200_megapixel_photo_is_within_the_limit(saved):
    path = saved(png(16320, 12240, 8, 2, b"\0", chunk(b"eXIf", exif(6).tobytes()[6:])))
    assert survey_images([path]) == ({path: (12240, 16320)}, [])


def test_postscript_is_never_handed_to_an_interpreter(saved):
    with pytest.raises(CalotypeError, match="not in a known image format"):
        read_rgb(saved(encoded(PHOTO, "EPS")))


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "BMP", "GIF", "PPM", *DEEP_FILES])
def test_a_cut_off_file_is_refused_and_the_survey_sees_it(saved, form):
    content = DEEP_FILES[form]() if form in DEEP_FILES else encoded(PHOTO, form)
    for length in random.Random(0).sample(range(len(content) - 25), 12):
        path = saved(content[:length])
        with pytest.raises(CalotypeError, match=r"image\.png is"):
            read_rgb(path)
        assert [skipped.path for skipped in survey_images([path])[1]] == [path]


def test_a_download_padded_with_zeros_is_cut_off(saved):
    content = encoded(PHOTO, "JPEG")
    with pytest.raises(CalotypeError, match="cut off"):
        read_rgb(saved(content[:-60] + bytes(5000)))


def test_survey_pairs_reports_each_kind_of_bad_pair(tmp_path):
    for name, width in {"a/ok.png": 8, "b/ok.jpg": 8, "a/wide.png": 9, "b/wide.png": 8, "a/bad.png": 8}.items():
        write_image(tmp_path / name, gradient(4, width))
    (tmp_path / "b/bad.png").touch()
    pairs, skipped = survey_pairs(tmp_path / "a", tmp_path / "b")
    assert pairs == [(tmp_path / "a/ok.png", tmp_path / "b/ok.jpg")]
    assert dict(skipped) == {
        tmp_path / "a/wide.png": f"9x4, but {tmp_path / 'b/wide.png'} is 8x4",
        tmp_path / "b/bad.png": "empty. Copy or export it again.",
    }


def test_python_callers_may_pass_arrays_and_pillow_images():
    turned = Image.open(io.BytesIO(encoded(np.rot90(PHOTO), "PNG", exif=exif(6))))
    for image in (PHOTO, DEEP, PHOTO / 255, turned, np.dstack([PHOTO, np.full_like(ALPHA, 255)])):
        assert psnr(as_rgb(image), PHOTO) > 55
    assert np.array_equal(as_rgb(ALPHA), np.dstack([ALPHA] * 3))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (PHOTO.astype(float), "black must be 0 and white 1"),
        (PHOTO / 127.5 - 1, "black must be 0 and white 1"),
        (np.full((2, 2), np.nan), "black must be 0 and white 1"),
        (PHOTO.astype(np.int64), "Use uint8 or uint16"),
        (np.moveaxis(PHOTO, 2, 0), "channels last"),
    ],
)
def test_an_array_on_an_unknown_scale_is_refused(array, message):
    with pytest.raises(CalotypeError, match=message):
        as_rgb(array)


@pytest.mark.parametrize("suffix", [".png", ".TIF"])
@pytest.mark.parametrize("pixels", [PHOTO, DEEP], ids=["8", "16"])
def test_lossless_formats_keep_everything(tmp_path, suffix, pixels, caplog):
    profile = imagecodecs.cms_profile("adobergb")
    write_picture(path := tmp_path / f"out{suffix}", Picture(pixels, pixels[..., 0], profile), synthetic=True)
    picture = read_picture(path)
    assert np.array_equal(picture.pixels, pixels) and np.array_equal(picture.alpha, pixels[..., 0])
    assert picture.profile == profile and not caplog.text


@pytest.mark.parametrize("suffix", [".jpg", ".bmp", ".webp", ".avif"])
def test_other_formats_keep_the_look_and_say_what_they_lose(tmp_path, suffix, caplog):
    picture = Picture(DEEP, DEEP[..., 0], imagecodecs.cms_profile("adobergb"))
    write_picture(tmp_path / "whole.png", picture)
    write_picture(path := tmp_path / f"out{suffix}", picture)
    assert psnr(read_rgb(path), read_rgb(tmp_path / "whole.png")) > 30
    assert "8 of the 16 bits" in caplog.text
    assert ("no alpha" in caplog.text) == (read_picture(path).alpha is None) == (suffix in (".jpg", ".bmp"))


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp", ".avif"])
def test_only_synthetic_pictures_carry_the_label(tmp_path, suffix):
    write_image(tmp_path / f"made{suffix}", ALPHA, synthetic=True)
    write_image(tmp_path / f"real{suffix}", ALPHA)
    with Image.open(tmp_path / f"made{suffix}") as made, Image.open(tmp_path / f"real{suffix}") as real:
        assert b"digitalsourcetype/trainedAlgorithmicMedia" in made.info["xmp"] and not real.info.get("xmp")
    assert psnr(read_grey(tmp_path / f"made{suffix}"), ALPHA) > 40


def test_a_format_that_cannot_be_written_leaves_nothing(tmp_path):
    with pytest.raises(UsageError, match=r"Use one of: .*\.png"):
        write_image(tmp_path / "out.heic", PHOTO)
    with pytest.raises(CalotypeError, match="at most 16383"):
        write_image(tmp_path / "out.webp", np.zeros((1, 17000), np.uint8))
    assert not list(tmp_path.iterdir())
