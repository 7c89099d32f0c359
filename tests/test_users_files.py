"""Files and paths as users bring them, through the command line. Those of `depth` are tested beside that recipe."""

import json
import logging
import os
import shutil
from fractions import Fraction

import av
import numpy as np
import openpyxl
import pytest
from PIL import Image

import calotype
from calotype.media.images import read_rgb, write_image
from calotype.media.video import VideoReader, VideoWriter
from tests.runs import ON_CPU, ROOT
from tests.shared import DATA

FILES = DATA / "inputs-more"
MODELS = ROOT / "tests/formats/1"
UNCHANGED = "--strength", 0


@pytest.fixture
def deblur(cli):
    def run(*words, code=0):
        result = cli("predict", "deblur", "--model", MODELS / "deblur.safetensors", *ON_CPU, *words)
        assert result.code == code, result.err
        return result.err

    return run


@pytest.fixture
def photos(tmp_path):
    for number in range(3):
        write_image(tmp_path / f"photos/{number}.png", np.full((16, 24, 3), 60 * number, np.uint8))
    return tmp_path / "photos"


def clip(path, count=3, side=32):
    with VideoWriter(path, rate=Fraction(25)) as writer:
        for number in range(count):
            writer.write(np.full((side, side, 3), 10 * number, np.uint8))
    return path


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.shared
def test_a_dvds_video_is_found_beside_a_phones(deblur, tmp_path):
    deblur(FILES / "video-other-suffix/clips", "--out", tmp_path)
    assert names_in(tmp_path) == ["VTS_01_1.mp4", "phone.mp4"]


@pytest.mark.parametrize(
    ("name", "container", "codec"),
    [
        ("a.MOD", "vob", "mpeg2video"),
        ("a.h264", "h264", "libx264"),
        ("a.m2v", "mpeg2video", "mpeg2video"),
        ("a.mjpeg", "mjpeg", "mjpeg"),
        ("a.ivf", "ivf", "libvpx"),
        ("a.camera", "mp4", "libx264"),
    ],
)
def test_camcorders_files_and_raw_streams_are_read(name, container, codec, deblur, tmp_path):
    with av.open(tmp_path / name, "w", container) as output:
        stream = output.add_stream(
            codec, 25, width=48, height=32, pix_fmt="yuvj420p" if codec == "mjpeg" else "yuv420p"
        )
        for number in range(5):
            output.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((32, 48, 3), 40 * number, np.uint8))))
        output.mux(stream.encode(None))
    deblur(tmp_path / name, "--out", tmp_path / "out.mkv", *UNCHANGED)
    levels = [frame.pixels.mean() for frame in VideoReader(tmp_path / "out.mkv")]
    assert levels == pytest.approx([0, 40, 80, 120, 160], abs=3)


def test_what_looks_like_an_input_is_never_passed_over_in_silence(deblur, photos, tmp_path):
    (photos / "2.png").rename(photos / "download")
    clip(tmp_path / "a.mp4").rename(photos / "GOPR1.LRV")
    with av.open(photos / "broadcast.rec", "w", "mpegts") as output:
        stream = output.add_stream("mpeg2video", 25, width=48, height=32)
        for _ in range(9):
            output.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((32, 48, 3), np.uint8))))
    (photos / "notes.txt").write_text("none")
    said = deblur(photos, "--out", tmp_path / "out")
    assert all(name in said for name in ("download", "GOPR1.LRV", "broadcast.rec")) and "notes.txt" not in said


@pytest.mark.shared
def test_what_a_webms_alpha_hides_stays_hidden(deblur, tmp_path):
    deblur(*(FILES / "video-alpha").iterdir(), "--out", tmp_path, *UNCHANGED)
    corners = [next(iter(VideoReader(path))).pixels[0, 0] for path in tmp_path.iterdir()]
    assert len(corners) == 2 and np.min(corners) >= 252


@pytest.mark.shared
@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_chapters_stay(suffix, deblur, tmp_path):
    source, out = FILES / "video-chapters/film.mkv", tmp_path / f"out{suffix}"
    deblur(source, "--out", out)
    found = []
    for path in (source, out):
        with av.open(path) as film:
            found.append([(each["metadata"]["title"], each["start"] * each["time_base"]) for each in film.chapters()])
    assert found[0] == found[1] and [title for title, _ in found[1]] == ["Opening", "Main part"]


@pytest.mark.shared
@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_ten_bits_stay_or_their_loss_is_said(suffix, deblur, tmp_path):
    source, out = FILES / "video-10-bit/sky.mp4", tmp_path / f"out{suffix}"
    said = deblur(source, "--out", out, *UNCHANGED)
    before, after = (next(iter(VideoReader(path, keep_depth=True))).pixels for path in (source, out))
    assert ("8 bits" in said) == (after.dtype == np.uint8) == (suffix == ".mp4")
    if suffix != ".mp4":
        assert len(np.unique(after[..., 1])) > 120 and np.abs(after.astype(int) - before).mean() < 100


def test_a_sound_video_past_the_pixel_limit_is_not_called_damaged(deblur, tmp_path, monkeypatch):
    from calotype.media.video import decoding

    source = clip(tmp_path / "large.mp4", 1, 1024)
    monkeypatch.setattr(decoding, "MAX_FRAME_PIXELS", 10**6)
    monkeypatch.setitem(decoding.FFMPEG_OPTIONS, "max_pixels", str(10**6))
    said = deblur(source, "--out", tmp_path / "out.mp4", code=1)
    assert "limit of 1 megapixels" in said and "damaged" not in said


@pytest.mark.parametrize(("mode", "suffix"), [("L", ".png"), ("LA", ".png"), ("I;16", ".tif"), ("L", ".jpg")])
def test_grey_comes_back_as_grey(mode, suffix, deblur, tmp_path):
    Image.linear_gradient("L").resize((24, 16)).convert(mode).save(tmp_path / "grey.png")
    deblur(tmp_path / "grey.png", "--out", tmp_path / f"out{suffix}")
    with Image.open(tmp_path / f"out{suffix}") as result:
        assert result.mode == mode


@pytest.mark.shared
def test_a_scan_keeps_its_resolution(deblur, tmp_path):
    deblur(FILES / "print-resolution/scan.jpg", "--out", tmp_path / "out.jpg")
    with Image.open(tmp_path / "out.jpg") as result:
        assert result.info["dpi"] == (300, 300)


def test_a_tilde_is_the_home_folder(deblur, photos, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(photos)
    deblur("~/photos/0.png", "--out=~/sharp.png")
    settings = {"steps": 1, "workers": 0, "validate_every": None}
    assert calotype.train("deblur", "~/photos", "~/run", preset="tiny", settings=settings) == tmp_path / "run"
    calotype.write_image("~/again.png", calotype.load("~/run").predict(calotype.read_rgb("~/sharp.png")))
    assert calotype.evaluate("~/run", "~/photos").count == 3
    assert (tmp_path / "again.png").exists() and not (photos / "~").exists()


def test_a_wildcard_that_no_shell_expanded(deblur, photos, tmp_path):
    deblur(photos / "[01]*.png", "--out", tmp_path / "out")
    assert names_in(tmp_path / "out") == ["0.png", "1.png"]
    (photos / "2.png").rename(photos / "[0].png")
    deblur(photos / "[0].png", "--out", tmp_path / "literal")
    assert names_in(tmp_path / "literal") == ["[0].png"]
    assert "does not exist" in deblur(photos / "*.jpg", "--out", tmp_path / "none", code=1)


def test_a_folder_goes_on_where_it_stopped(deblur, photos, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "1.png").write_bytes(b"earlier")
    assert "--skip-existing" in deblur(photos, "--out", out, code=1)
    assert "1 of 3 results exist" in deblur(photos, "--out", out, "--skip-existing")
    assert (out / "1.png").read_bytes() == b"earlier" and read_rgb(out / "2.png").shape == (16, 24, 3)
    assert "3 of 3 results exist" in deblur(photos, "--out", out, "--skip-existing")


@pytest.mark.skipif(not os.path.isdir("/proc/self"), reason="needs a folder that not even root may write in")  # noqa: PTH112
def test_a_read_only_folder_is_refused_before_the_work(deblur, photos, monkeypatch):
    monkeypatch.setattr("calotype.restoration.files.restore_files", lambda *_, **__: pytest.fail("too late"))
    assert "Cannot write in /proc" in deblur(photos, "--out", "/proc/sharp", code=1)


def test_a_names_control_codes_are_shown_as_text(deblur, photos, tmp_path):
    (photos / "\x1b[2Jbad\nerror: forged.png").write_bytes(b"no picture")
    said = deblur(photos, "--out", tmp_path / "out", code=1)
    assert r"\x1b[2Jbad\nerror: forged.png" in said and "\x1b" not in said and "\nerror: forged" not in said


def test_a_name_that_is_not_utf8(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(logging.getLogger("calotype"), "propagate", False)  # xdist cannot send such a log.
    name = os.fsdecode(b"caf\xe9")
    clip(tmp_path / "a.mkv", 12).rename(tmp_path / f"{name}.mkv")
    result = cli("prepare", "deblur", tmp_path / f"{name}.mkv", "--frames", 3, "--out", tmp_path / "data")
    assert result.code == 0 and r"caf\udce9" in (tmp_path / "data/manifest.json").read_text()
    model = shutil.copy(MODELS / "deblur.safetensors", tmp_path / f"{name}.safetensors")
    flags = "--preset", "tiny", "--steps", 1, "--workers", 0, "--init", model, "--out", tmp_path / name
    assert cli("train", "deblur", "--data", tmp_path / "data", *flags).code == 0
    assert cli("train", "deblur", "--out", tmp_path / name, "--steps", 2).code == 0
    assert r"fine-tuned from caf\udce9" in cli("info", tmp_path / name).out


def test_long_work_shows_progress_in_a_log(cli, deblur, photos, tmp_path, monkeypatch):
    monkeypatch.setattr("calotype.media.files.progress._SECONDS_PER_LINE", 0)
    assert "Files: 2 of 3" in deblur(photos, "--out", tmp_path / "out")
    assert "Frames: 2 of 3" in deblur(clip(tmp_path / "a.mp4"), "--out", tmp_path / "out.mp4")
    drawing = "predict", "face", "--model", MODELS / "face.safetensors", "--count", 3, "--out", tmp_path / "faces"
    assert "Drawing faces: 2 of 3" in cli(*drawing).err


def test_a_tile_too_small_to_finish_is_refused(deblur, photos, tmp_path):
    assert "at least 8" in deblur(photos, "--out", tmp_path / "out", "--tile", 1, code=2)


@pytest.mark.shared
def test_pairs_whose_names_hold_their_folders(cli):
    scoring = "eval", "deblur", "--model", MODELS / "deblur.safetensors", "--data", FILES / "pair-names/data", "--json"
    assert json.loads(cli(*scoring).out)["count"] == 4


@pytest.mark.shared
@pytest.mark.parametrize(
    ("kind", "attributes"), [("category-column", "hair_black, hair_blond, hair_red"), ("xlsx-table", "Smiling")]
)
def test_a_table_of_categories_and_a_workbook(kind, attributes, cli, tmp_path):
    result = cli("train", "face", "--data", FILES / kind / "data", "--preset", "tiny", "--out", tmp_path, "--dry-run")
    assert result.code == 0 and f"Attributes: {attributes}." in result.err


@pytest.mark.parametrize("top", ["/home/someone/faces", r"C:\Users\someone\faces"])
def test_a_table_with_another_machines_absolute_paths(top, cli, tmp_path):
    rows = ["file,Smiling"]
    for number in range(6):
        name = f"{'ab'[number % 2]}/{number // 2}.png"
        write_image(tmp_path / "data" / name, np.zeros((16, 16, 3), np.uint8))
        rows.append(f"{top}/{name},{number % 2}")
    (tmp_path / "data/attributes.csv").write_text("\n".join(rows))
    result = cli("train", "face", "--data", tmp_path / "data", "--preset", "tiny", "--out", tmp_path / "a", "--dry-run")
    assert result.code == 0 and "Skipping" not in result.err


def test_clips_stored_as_folders_of_frames(tmp_path):
    from calotype.recipes.reenact.clips import find_clips, person

    for number in range(12):
        write_image(tmp_path / f"train/anna/talk/{number}.png", np.full((16, 16, 3), number, np.uint8))
    write_image(tmp_path / "train/ben/still.png", np.zeros((16, 16, 3), np.uint8))
    (found,), (skipped,) = find_clips(tmp_path, "train", 8)
    assert (person(found), found.length, skipped.path.name) == ("anna", 12, "ben")
    assert found.read([2, 10], 8)[:, 0, 0, 0].tolist() == [2, 10]


@pytest.mark.shared
@pytest.mark.parametrize(("kind", "centre", "reach"), [("close-up", (180, 320), 120), ("small", (1895, 1465), 100)])
@pytest.mark.parametrize("recipe", ["reenact", "face"])
def test_a_close_up_and_a_small_face_are_found(recipe, kind, centre, reach, cli, tmp_path):
    photo, out = FILES / f"face-{kind}/photo.jpg", tmp_path / "out.bmp"
    words = ["--source", photo, "--driving", photo.with_name("driver.jpg")] if recipe == "reenact" else [photo]
    if recipe == "face":
        words += ["--attribute", f"{calotype.load(MODELS / 'face.safetensors').attributes[0]}=1"]
    assert cli("predict", recipe, *words, "--model", MODELS / f"{recipe}.safetensors", "--out", out).code == 0
    changed = np.argwhere((read_rgb(out) != read_rgb(photo)).any(2))
    assert np.hypot(*(changed.mean(0)[::-1] - centre)) < reach


@pytest.mark.shared
def test_light_on_dark_glyphs_are_prepared_as_dark_on_light(cli, tmp_path):
    folder = FILES / "glyphs-light-on-dark"
    assert cli("prepare", "font", folder / "drawn", "--content", folder / "plain.ttf", "--out", tmp_path).code == 0
    assert 0.02 < np.mean(read_rgb(tmp_path / "glyphs/drawn/U+0048.png") < 128) < 0.3


def test_a_missing_image_never_lends_its_labels_and_a_workbook_may_give_the_splits(cli, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["file", "partition"])
    for name, split in {"a/1": "train", "a/2": "train", "a/3": "train", "a/4": "test", "b/5": "train"}.items():
        write_image(tmp_path / f"data/{name}.png", np.zeros((16, 16, 3), np.uint8))
        book.active.append([f"{name}.png", split])
    book.save(tmp_path / "data/partition.xlsx")
    (tmp_path / "data/attributes.csv").write_text(
        "file,Smiling\n" + "".join(f"a/{n}.png,{n % 2}\n" for n in range(1, 6))
    )
    said = cli("train", "face", "--data", tmp_path / "data", "--preset=tiny", "--out", tmp_path / "a", "--dry-run").err
    assert "'a/5.png' is not among the images" in said and "1 images are kept for the test" in said


def test_skipping_never_takes_a_namesakes_result(deblur, photos, tmp_path):
    write_image(photos / "a.jpg", np.zeros((16, 16, 3), np.uint8))
    deblur(photos, "--out", tmp_path / "out")
    shutil.copy(photos / "1.png", photos / "a.png")
    assert "may be the result of" in deblur(photos, "--out", tmp_path / "out", "--skip-existing", code=1)


@pytest.mark.parametrize("suffix", [".png", ".webp"])
def test_an_animation_drives_or_is_named(suffix, cli, photos, tmp_path):
    first, *others = (Image.fromarray(read_rgb(path)) for path in sorted(photos.iterdir()))
    first.save(driver := tmp_path / f"driver{suffix}", save_all=True, append_images=others, duration=100)
    words = "--model", MODELS / "reenact.safetensors", "--source", photos / "1.png", "--driving", driver, "--no-crop"
    said = cli("predict", "reenact", *words, "--out", tmp_path / "out.mp4").err
    assert len(list(VideoReader(tmp_path / "out.mp4"))) == 3 if suffix == ".png" else "animated WebP" in said
