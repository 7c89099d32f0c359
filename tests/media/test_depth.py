import h5py
import numpy as np
import OpenEXR
import pytest
import tifffile
from PIL import Image

from calotype.errors import CalotypeError, UsageError
from calotype.media.depth import as_metres, read_depth, read_rgbd_h5, write_depth
from calotype.media.images import write_image
from calotype.media.intrinsics import read_intrinsics
from calotype.media.point_clouds import write_point_cloud
from tests.media.samples import gradient

METRES = np.float32([[0, 0.5, 1.25], [40, 0, 2]])
CAMERA = [[520.5, 0, 319.5], [0, 521, 239.5], [0, 0, 1]]


@pytest.mark.parametrize("name", ["depth.png", "depth.NPY"])
@pytest.mark.parametrize("units", [256, 1000])
def test_depth_reads_back_with_the_same_units(tmp_path, name, units):
    write_depth(tmp_path / name, METRES, units)
    assert np.array_equal(read_depth(tmp_path / name, units), METRES)


def test_other_forms_of_the_same_map(tmp_path):
    millimetres = (METRES * 1000).astype(np.uint16)
    write_image(tmp_path / "three.png", np.dstack([millimetres] * 3))
    tifffile.imwrite(tmp_path / "holes.tif", np.float32([[np.nan, 500, 1250], [40000, -np.inf, 2000]]))
    tifffile.imwrite(tmp_path / "turned.tif", np.rot90(millimetres), extratags=[(274, "H", 1, 6, True)])
    np.save(tmp_path / "wide.npy", millimetres.astype(">i4")[..., None])
    (tmp_path / "kinect.pgm").write_bytes(b"P5 3 2 65535\n" + millimetres.astype(">u2").tobytes())
    (tmp_path / "short.pgm").write_bytes(b"P5 3 2 40000\n" + millimetres.astype(">u2").tobytes())
    for path in tmp_path.iterdir():
        assert np.array_equal(read_depth(path, 1000), METRES), path.name


def test_a_clear_pixel_is_no_reading(tmp_path):
    marked = np.where(METRES > 0, METRES * 1000, 65535).astype(np.uint16)
    Image.fromarray(marked).save(tmp_path / "keyed.png", transparency=65535)
    alpha = (METRES > 0) * np.uint16(65535)
    tifffile.imwrite(tmp_path / "alpha.tif", np.dstack([*[marked] * 3, alpha]), photometric="rgb", extrasamples=[2])
    for path in tmp_path.iterdir():
        assert np.array_equal(read_depth(path, 1000), METRES), path.name
    with Image.open(tmp_path / "keyed.png") as image:
        assert np.array_equal(as_metres(image, 1000), METRES)


@pytest.mark.parametrize("units", [256, 1000])
def test_the_largest_16_bit_value_is_no_reading(tmp_path, units):
    marked = np.where(METRES > 0, METRES * units, 65535).astype(np.uint16)
    write_image(tmp_path / "a.png", marked)
    tifffile.imwrite(tmp_path / "b.tif", marked)
    np.save(tmp_path / "c.npy", marked)
    (tmp_path / "d.pgm").write_bytes(b"P5 3 2 65535\n" + marked.astype(">u2").tobytes())
    for depth in [*tmp_path.iterdir(), marked]:
        assert np.array_equal(as_metres(depth, units), METRES)


@pytest.mark.parametrize(("sky", "dtype"), [(0, "f4"), (1e10, "f4"), (1e6, "f8"), (65504, "f2"), (65504, "f4")])
@pytest.mark.parametrize("units", [1, 1000])
def test_floats_are_metres_without_a_word_and_a_renderers_sky_is_no_reading(tmp_path, caplog, sky, dtype, units):
    np.save(tmp_path / "render.npy", np.where(METRES > 0, METRES, sky).astype(dtype))
    assert np.array_equal(read_depth(tmp_path / "render.npy", units), METRES)
    assert not caplog.text


def write_exr(path, *parts, **header):
    header["type"] = OpenEXR.scanlineimage
    parts = [OpenEXR.Part(dict(header), channels, f"part {number}") for number, channels in enumerate(parts)]
    OpenEXR.File(parts).write(str(path))
    return path


def test_depth_is_found_among_a_files_channels_and_arrays(tmp_path):
    other, sky = np.ones_like(METRES), np.where(METRES > 0, METRES, np.float32(1e10))
    write_exr(tmp_path / "half.exr", {"Y": METRES.astype(np.float16)})
    write_exr(tmp_path / "grey.EXR", {"R": sky, "G": sky, "B": sky, "A": other})
    write_exr(tmp_path / "beside.exr", {"R": other, "G": other, "B": other, "Z": sky})
    write_exr(tmp_path / "layers.exr", {"ViewLayer.Normal.Z": other}, {"ViewLayer.Depth.Z": sky})
    np.savez(tmp_path / "unnamed.npz", METRES, 7)
    np.savez_compressed(tmp_path / "named.npz", depth_noise=other, depth=np.uint16(METRES * 1000), notes={})
    for path in tmp_path.iterdir():
        assert np.array_equal(read_depth(path, 1000), METRES), path.name


@pytest.mark.parametrize(
    ("left", "top", "expected"), [(1, 1, [[0, 0, 0], [0, 0, 0.5]]), (-1, -1, [[0, 2, 0], [0, 0, 0]]), (5, 0, 0)]
)
def test_an_exrs_region_lies_in_its_place(tmp_path, left, top, expected):
    windows = {"dataWindow": ((left, top), (left + 2, top + 1)), "displayWindow": ((0, 0), (2, 1))}
    found = read_depth(write_exr(tmp_path / "region.exr", {"Z": METRES}, **windows), 1000)
    assert np.array_equal(found, np.broadcast_to(expected, (2, 3)))


def test_exr_and_npz_files_without_one_depth_map_are_refused(tmp_path):
    write_exr(tmp_path / "colour.exr", {"R": METRES, "G": METRES + 1, "B": METRES})
    write_exr(tmp_path / "huge.exr", {"Z": METRES}, displayWindow=((0, 0), (10**5, 10**5)))
    np.savez(tmp_path / "two.npz", left=METRES, right=METRES + 1)
    np.savez(tmp_path / "empty.npz")
    np.savez(tmp_path / "words.npz", depth=[["near"]])
    np.savez(tmp_path / "pickled.npz", depth={})
    (tmp_path / "cut.exr").write_bytes((tmp_path / "colour.exr").read_bytes()[:-9])
    (tmp_path / "cut.npz").write_bytes((tmp_path / "two.npz").read_bytes()[:-9])
    (tmp_path / "text.exr").write_text("depth")
    causes = {
        "colour.exr": "not one depth map",
        "huge.exr": "past the limit",
        "two.npz": "'left', 'right'",
        "empty.npz": "not one depth map",
        "words.npz": "plain numbers",
        "pickled.npz": "not an archive of numbers",
        "cut.exr": "cut off",
        "cut.npz": "cut off",
        "text.exr": "not OpenEXR",
    }
    for name, cause in causes.items():
        with pytest.raises(CalotypeError, match=f"{name}.*{cause}"):
            read_depth(tmp_path / name, 1000)


def test_depth_in_memory_is_read_as_its_file_is(tmp_path):
    millimetres, exif = (METRES * 1000).astype(np.uint16), Image.Exif()
    exif[274] = 3
    Image.fromarray(millimetres[::-1, ::-1]).save(path := tmp_path / "upside-down.png", exif=exif)
    with Image.open(path) as image:
        for depth in (path, str(path), image, millimetres[..., None], METRES.astype(float)):
            assert np.array_equal(as_metres(depth, 1000), METRES)
    with pytest.raises(UsageError, match="numbers"):
        as_metres(None, 1000)


def test_writing_never_wraps_or_turns_a_reading_into_a_hole(tmp_path, caplog):
    write_depth(tmp_path / "far.png", np.float32([[70, 1e-5, np.nan, -1]]), 1000)
    assert read_depth(tmp_path / "far.png", 1).tolist() == [[65534, 1, 0, 0]]
    assert "1 pixels lie past 65.534 m" in caplog.text


def test_what_is_not_depth_is_refused(tmp_path):
    write_image(tmp_path / "preview.png", gradient()[..., 0])
    write_image(tmp_path / "colour.png", gradient(dtype=np.uint16))
    np.save(tmp_path / "pickled.npy", np.array([{}]))
    with (tmp_path / "huge.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (10**6,) * 2})
    causes = {
        "preview.png": "8 bits",
        "colour.png": "one value a pixel",
        "pickled.npy": "not an",
        "huge.npy": "cut off",
    }
    for name, cause in causes.items():
        with pytest.raises(CalotypeError, match=f"{name} .*{cause}"):
            read_depth(tmp_path / name, 1000)
    with pytest.raises(UsageError, match="above 0"):
        read_depth(tmp_path / "colour.png", 0)


@pytest.mark.parametrize(
    "text",
    [
        "5.205e+02 0 319.5\n0 521 239.5\n0 0 1\n",
        "Camera 2\n520,5;0;319,5\n;;\n0;521;239,5\n0;0;1\n",
        "520.5,0,319.5,0\n0,521,239.5,0\n0,0,1,0\n0,0,0,1\n",
        "[[520.5   0.  319.5]\n [  0.  521.  239.5]\n [  0.    0.    1. ]]",
        "Camera (2)\n((520.5,0,319.5),\n(0, 521, 239.5),\n(0,0,1))",
        "```text\n520.5 521 319.5 239.5\n```\n",
        "# fx fy cx cy\n520.5 521 319.5 239.5\n",
        "cx,cy,fx,fy\n319.5,239.5,520.5,521\n",
        "cx = 319.5\ncy = 239.5\nfx = 520,5\nfy = 521\n",
        '{"width": 640, "fx": 520.5, "fy": 521, "ppx": 319.5, "ppy": 239.5}',
        '{"width": 640, "intrinsic_matrix": [520.5, 0, 0, 0, 521, 0, 319.5, 239.5, 1]}',
        '{"K": [[520.5, 0, 319.5], [0, 521, 239.5], [0, 0, 1]], "D": [0, 0]}',
        "%YAML:1.0\ncamera_matrix: !!opencv-matrix\n  rows: 3\n"
        "  data: [520.5, 0., 319.5, 0.,\n 521., 239.5, 0., 0., 1.]",
    ],
)
def test_intrinsics(tmp_path, text):
    (tmp_path / "camera.txt").write_text(text)
    assert read_intrinsics(tmp_path / "camera.txt").tolist() == CAMERA


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("NaN 0 319\n0 521 239\n0 0 1", "line 1"),
        ("520 0 319\n0 521 239\n", "6 numbers"),
        ("1 2 3\n4 5 6\n7 8 9", "not an intrinsic matrix"),
        ("520 (1) 319\n0 521 239\n0 0 1", r"line 1: \(1\) may be a spreadsheet's negative"),
        ("520;0;319\n0;521;(2,5)\n0;0;1", r"line 2: \(2,5\)"),
        ('520,0,319\n0,521,"( 2.5 )"\n0,0,1', r"line 2: \(2.5\)"),
        ("K: [1]\ncam_K: [2]", "2 matrices"),
    ],
)
def test_bad_intrinsics(tmp_path, text, message):
    (tmp_path / "camera.txt").write_text(text)
    with pytest.raises(CalotypeError, match=message):
        read_intrinsics(tmp_path / "camera.txt")


def test_a_point_cloud_has_one_point_for_each_reading(tmp_path):
    rgb = gradient(2, 3)
    write_point_cloud(tmp_path / "cloud.ply", METRES, rgb, np.array([[2.0, 0, 1], [0, 4, 0], [0, 0, 1]]))
    header, body = (tmp_path / "cloud.ply").read_bytes().split(b"end_header\n")
    points = np.frombuffer(body, [("at", "<f4", 3), ("rgb", "u1", 3)])
    assert b"element vertex 4\n" in header and np.array_equal(points["rgb"], rgb[METRES > 0])
    assert points["at"].tolist() == [[0, 0, 0.5], [0.625, 0, 1.25], [-20, 10, 40], [1, 0.5, 2]]


def write_frame(path, add_depth):
    with h5py.File(path, "w") as file:
        file["rgb"] = np.moveaxis(gradient(2, 3), 2, 0)
        add_depth(file)
    return path


def test_nyu_frames(tmp_path):
    whole = write_frame(tmp_path / "whole.h5", lambda file: file.update(depth=METRES))
    rgb, metres = read_rgbd_h5(whole)
    assert np.array_equal(rgb, gradient(2, 3)) and np.array_equal(metres, METRES)
    faults = [
        ("no 'depth'", lambda file: None),
        ("is a link", lambda file: file.update(depth=h5py.ExternalLink(str(whole), "depth"))),
        ("is a link", lambda file: file.create_dataset("depth", (2, 3), "f4", external=str(whole))),
        ("within the limit", lambda file: file.create_dataset("depth", (10**6, 10**6), "f4", chunks=True)),
        ("float metres", lambda file: file.update(depth=METRES[:1])),
    ]
    for message, add_depth in faults:
        with pytest.raises(CalotypeError, match=message):
            read_rgbd_h5(write_frame(tmp_path / "bad.h5", add_depth))
    whole.write_bytes(whole.read_bytes()[:-9])
    with pytest.raises(CalotypeError, match="cut off"):
        read_rgbd_h5(whole)
