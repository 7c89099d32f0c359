"""Every entry of the example inputs' expected.json."""

import json
import logging
import re
from fractions import Fraction

import av
import numpy as np
import pytest

from calotype.errors import CalotypeError
from calotype.media.depth import read_depth
from calotype.media.files.finding import IMAGE_SUFFIXES, VIDEO_SUFFIXES, find_files, pair_by_name
from calotype.media.images import read_grey, read_picture, read_rgb, survey_images, survey_pairs, write_picture
from calotype.media.text.tables import read_attributes
from calotype.media.text.yaml_json import read_yaml
from calotype.media.video import VideoReader, VideoWriter
from calotype.media.weights.torch_files import read_tensors
from calotype.recipes.font.glyphs.font_file import count_faces, open_face
from tests.media.samples import hear, psnr
from tests.shared import DATA

pytestmark = pytest.mark.shared

ROOT = DATA / "inputs"
EXPECTED = json.loads((ROOT / "expected.json").read_bytes()) if ROOT.is_dir() else {}
CHECKED = set()


def entries(kind, expect="read"):
    names = [name for name, entry in EXPECTED.items() if (entry["type"], entry["expect"]) == (kind, expect)]
    CHECKED.update(names)
    cases = [pytest.param(ROOT / name, EXPECTED[name], id=name) for name in names]
    return pytest.mark.parametrize(("path", "entry"), cases or [(None, None)])


def test_no_entry_is_left_out():
    assert EXPECTED and set(EXPECTED) == CHECKED


@entries("image")
def test_image(path, entry, tmp_path, caplog):
    pixels, picture = read_rgb(path), read_picture(path)
    assert (pixels.shape, pixels.dtype) == ((entry["height"], entry["width"], 3), np.uint8)
    assert survey_images([path]) == ({path: (entry["width"], entry["height"])}, [])
    assert picture.pixels.dtype == (np.uint16 if entry["bits"] == 16 else np.uint8)
    assert (picture.alpha is not None) == entry["alpha"]
    if entry["match"]:
        assert psnr(pixels, read_rgb(ROOT / entry["match"])) >= entry["min_psnr"]
    if "alpha_match" in entry:
        assert np.array_equal(picture.alpha, read_grey(ROOT / entry["alpha_match"]))
    if entry["width"] < 1000:
        write_picture(tmp_path / "out.png", picture)
        assert np.array_equal(read_rgb(tmp_path / "out.png"), pixels)
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


@entries("image", "refuse")
def test_damaged_image(path, entry):
    with pytest.raises(CalotypeError, match=f"{re.escape(path.name)} is (empty|damaged or cut off)"):
        read_rgb(path)
    sizes, [skipped] = survey_images([path])
    assert not sizes and skipped.path == path and skipped.reason.startswith(("empty", "damaged or cut off"))


def assert_timing(path, entry):
    reader = VideoReader(path)
    expected = entry.get("frame_times") or [index / Fraction(entry["rate"]) for index in range(entry["frames"])]
    assert list(reader.times()) == [Fraction(time).limit_denominator(10**6) for time in expected]
    assert entry["rate"] is None or reader.rate == Fraction(entry["rate"])
    assert hear(path) == (entry["audio"] and pytest.approx(entry["audio"], abs=0.03))


@entries("video")
def test_video(path, entry, tmp_path):
    out = tmp_path / "out.mp4"
    with VideoReader(path) as reader, VideoWriter(out, like=reader) as writer:
        frames = list(reader)
        for frame in frames:
            writer.write(*frame)
    assert (reader.height, reader.width, 3) == (entry["height"], entry["width"], 3) == frames[0].pixels.shape
    if entry["match"]:
        for frame, clean in zip(frames, VideoReader(ROOT / entry["match"]), strict=True):
            assert psnr(frame.pixels, clean.pixels) >= entry["min_psnr"]
    assert_timing(path, entry)
    assert_timing(out, entry)
    with av.open(out) as container:
        stream = container.streams.video[0]
        assert float(stream.duration * stream.time_base) == pytest.approx(entry["duration"], abs=0.003)
        first = next(container.decode(stream))
    assert (first.rotation, first.colorspace, first.color_range, first.color_primaries) == (0, 1, 1, 1)
    assert psnr(first.to_ndarray(format="rgb24")[: reader.height, : reader.width], frames[0].pixels) > 30


@entries("depth")
def test_depth(path, entry):
    metres = read_depth(path, entry["units_per_metre"])
    assert (metres.shape, metres.dtype) == ((entry["height"], entry["width"]), np.float32)
    assert np.count_nonzero(metres == 0) == entry["invalid_pixels"]
    extremes = [metres[metres > 0].min(), metres.max()]
    assert extremes == pytest.approx([entry["min_m"], entry["max_m"]], abs=entry["tolerance_m"] + 1e-5)
    if entry["match"]:
        assert np.abs(metres - read_depth(ROOT / entry["match"], 1000)).max() <= entry["tolerance_m"]


@entries("font")
def test_font(path, entry):
    face, clean = open_face(path), open_face(ROOT / (entry["match"] or path))
    assert count_faces(path) == entry["faces"]
    assert "".join(filter(face.draws, entry["draws"] + entry["lacks"])) == entry["draws"]
    for character in entry["draws"]:
        ink, clean_ink = (sum(bytes(font.pillow(200).getmask(character))) for font in (face, clean))
        assert ink == pytest.approx(clean_ink, rel=0.05)
    assert len({open_face(f"{path}#{index}").name for index in range(entry["faces"])}) == entry["faces"]


@entries("table")
def test_table(path, entry):
    table = read_attributes(path)
    rows = [dict(zip(table.names, row, strict=True)) for row in table.values.tolist()]
    assert dict(zip(table.files, rows, strict=True)) == entry["values"]


@entries("table", "refuse")
def test_bad_table(path, entry):
    with pytest.raises(CalotypeError, match=f"{path.name}, line {entry['line']}:"):
        read_attributes(path)


@entries("config")
def test_config(path, entry):
    assert read_yaml(path) == entry["values"]


@entries("checkpoint")
def test_checkpoint(path, entry, caplog):
    caplog.set_level(logging.INFO)
    tensors = read_tensors(path)
    assert {name: list(tensor.shape) for name, tensor in tensors.items()} == entry["tensors"]
    assert ("EMA" in caplog.text) == ("ema" in path.name)
    if entry["match"]:
        assert all(tensors[name].equal(clean) for name, clean in read_tensors(ROOT / entry["match"]).items())


@entries("checkpoint", "refuse")
def test_damaged_checkpoint(path, entry):
    with pytest.raises(CalotypeError, match=f"{path.name} is damaged, cut off"):
        read_tensors(path)


@entries("folder")
def test_folder(path, entry):
    found = [file.relative_to(path).as_posix() for file in find_files(path, IMAGE_SUFFIXES)]
    assert sorted(found) == sorted(entry["items"]) and len(found) == entry["count"]


@entries("other", "skip")
def test_clutter(path, entry):
    assert path.exists() and path not in find_files(ROOT / "folder", IMAGE_SUFFIXES | VIDEO_SUFFIXES)


@entries("pairs", "refuse")
def test_pairs(path, entry):
    pairs, unpaired = pair_by_name(path / "low", path / "high")
    assert sorted(skip.path.relative_to(path).as_posix() for skip in unpaired) == entry["unpaired"]
    sizes, _ = survey_images(file for pair in pairs for file in pair)
    fits = {low.name: np.array_equal(np.multiply(sizes[low], entry["scale"]), sizes[high]) for low, high in pairs}
    assert fits == dict.fromkeys(entry["good"], True) | dict.fromkeys(entry["wrong_size"], False)
    reasons = dict(survey_pairs(path / "low", path / "high")[1])
    assert re.fullmatch("23x16, but .*b.png is 96x64", reasons[path / "low" / "b.png"])
