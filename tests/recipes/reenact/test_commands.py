import json
import tracemalloc
from fractions import Fraction

import av
import numpy as np
import pytest
from skimage.data import astronaut

import calotype
from calotype.media.faces.boxes import Box, resize
from calotype.media.images import Picture, read_picture, read_rgb, write_image, write_picture
from calotype.media.synthetic_mark import SYNTHETIC_COMMENT
from calotype.media.video import VideoReader, VideoWriter
from calotype.recipes.reenact.files import transfer
from calotype.recipes.reenact.footage import Footage
from calotype.recipes.reenact.modes import Manner
from tests.media.samples import make_clip
from tests.shared import DATA


def write_clip(path, frames, rate=25):
    with VideoWriter(path, rate=Fraction(rate)) as video:
        for frame in frames:
            video.write(frame)
    return path


def read_clip(path):
    return np.stack([frame.pixels for frame in VideoReader(path)]).astype(int)


def sound(path):
    with av.open(path) as container:
        return [(packet.pts * packet.time_base, bytes(packet)) for packet in container.demux(audio=0) if packet.size]


@pytest.fixture
def predict(cli, model_files):
    def run(source, driving, out, *flags, kind="warp"):
        inputs = "--source", source, "--driving", driving
        return cli("predict", "reenact", *inputs, "--model", model_files[kind], "--out", out, *flags)

    return run


@pytest.fixture
def stills(tmp_path, faces):
    for number, face in enumerate(faces(3)):
        write_image(tmp_path / f"{number}.png", face)
    return sorted(tmp_path.glob("*.png"))


@pytest.fixture(scope="module")
def scene():
    return resize(astronaut()[:300, 60:460], 160, 120)


@pytest.mark.parametrize("mode", ["expression", "pose", "both"])
def test_images_give_what_python_gives_with_a_label(predict, stills, model_files, tmp_path, mode):
    assert predict(*stills[:2], tmp_path / "out", "--no-crop", "--mode", mode, kind="published").code == 0
    expected = calotype.load(model_files["published"]).predict(*map(read_rgb, stills[:2]), mode=mode)
    (result,) = (tmp_path / "out").iterdir()
    np.testing.assert_array_equal(read_rgb(result), expected)
    assert SYNTHETIC_COMMENT.encode() in result.read_bytes()


def test_a_photo_keeps_its_alpha_its_16_bits_and_every_pixel_away_from_the_face(predict, scene, stills, tmp_path):
    pixels, alpha = scene.astype(np.uint16) * 256 + 7, np.full(scene.shape[:2], 60000, np.uint16)
    write_picture(tmp_path / "photo.png", Picture(pixels, alpha))
    inputs, flags = (tmp_path / "photo.png", stills[0]), ("--driving-box", "0,0,32")
    assert "on white" in predict(*inputs, tmp_path / "posed.png", *flags).err
    assert read_picture(tmp_path / "posed.png").alpha is None
    assert predict(*inputs, tmp_path / "out.png", *flags, "--mode", "expression").code == 0
    result = read_picture(tmp_path / "out.png")
    rows, columns, _ = np.nonzero(result.pixels != pixels)
    assert rows.min() < 45 < rows.max() < 95
    assert 20 < columns.min() < 65 < columns.max() < 110
    np.testing.assert_array_equal(result.alpha, alpha)


def test_frames_are_matched_by_time_and_follow_the_driver(predict, faces, model_files, tmp_path):
    frames, model = faces(6), calotype.load(model_files["warp"])
    source, pose = write_clip(tmp_path / "s.mkv", frames[:2], 10), write_clip(tmp_path / "p.mkv", frames[::-1], 10)
    driving = write_clip(tmp_path / "d.mkv", frames, 20)
    result = predict(source, driving, tmp_path / "out.mkv", "--pose", pose, "--no-crop")
    assert result.code == 0
    assert "last frame is held" in result.err
    assert "the rest of it is left out" in result.err
    assert VideoReader(tmp_path / "out.mkv").rate == 20
    expected = [model.predict(frames[min(n // 2, 1)], frames[n], frames[5 - n // 2]) for n in range(6)]
    assert np.abs(read_clip(tmp_path / "out.mkv") - expected).max() <= 1


def test_a_still_driver_leaves_the_source_video_its_timing(predict, faces, stills, tmp_path):
    source = write_clip(tmp_path / "s.mkv", faces(5), Fraction(30000, 1001))
    assert predict(source, stills[2], tmp_path / "out.mp4", "--no-crop", kind="published").code == 0
    assert list(VideoReader(tmp_path / "out.mp4").times()) == [Fraction(1001 * n, 30000) for n in range(5)]


def test_a_silent_driver_says_that_the_sources_sound_is_lost(predict, faces, tmp_path):
    make_clip(tmp_path / "s.mp4", sound="aac")
    result = predict(tmp_path / "s.mp4", write_clip(tmp_path / "d.mkv", faces(2)), tmp_path / "out.mp4", "--no-crop")
    assert "The result is silent" in result.err


def test_relative_motion_starts_from_the_source_itself(predict, faces, stills, tmp_path):
    driving = write_clip(tmp_path / "d.mkv", faces(8)[3:])
    for name, flags in {"absolute": [], "relative": ["--relative"]}.items():
        assert predict(stills[0], driving, tmp_path / f"{name}.mkv", "--no-crop", *flags).code == 0
    absolute, relative = (
        read_clip(tmp_path / f"{name}.mkv") - read_rgb(stills[0]) for name in ("absolute", "relative")
    )
    assert np.abs(relative[0]).max() == 0
    assert min(np.abs(relative[4]).max(), np.abs(absolute[0]).max()) > 5


def test_frames_without_a_face_are_left_alone_or_take_the_nearest_motion(predict, scene, stills, tmp_path):
    empty = np.random.default_rng(0).integers(100, 110, scene.shape, np.uint8)
    clip = write_clip(tmp_path / "clip.mkv", [scene, scene, empty, empty, empty], 2)
    result = predict(clip, stills[0], tmp_path / "a.mkv", "--driving-box", "0,0,32")
    assert "face in 3 frames" in result.err
    changed = (read_clip(tmp_path / "a.mkv") != read_clip(clip)).any((1, 2, 3))
    assert changed.tolist() == [True, True, False, False, False]
    assert predict(stills[0], clip, tmp_path / "b.mkv", "--box", "0,0,32").code == 0
    frames = read_clip(tmp_path / "b.mkv")
    assert len(frames) == 5
    assert np.abs(frames - frames[0]).max() <= 1


def test_a_longer_video_needs_no_more_memory(predictor, scene, tmp_path):
    model, peaks = predictor("warp"), []
    for count in (2, 16, 160):  # The first run pays for imports.
        clip = write_clip(tmp_path / f"{count}.mp4", [scene] * count)
        tracemalloc.start()
        footage = [Footage(clip, lambda _: [Box(45, 25, 40)]) for _ in range(2)]
        transfer(model.animator(Manner()), *footage, out=tmp_path / f"out-{count}.mp4")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 24 * scene.nbytes


@pytest.mark.shared
def test_speech_keeps_every_frame_its_sound_and_its_surroundings(predict, tmp_path):
    speech, out = DATA / "reenact/full/speech.mp4", tmp_path / "out.mp4"
    assert predict(speech, speech, out, kind="published").code == 0
    assert list(VideoReader(out).times()) == [Fraction(n, 25) for n in range(75)]
    assert sound(out) == sound(speech)
    change = np.abs(read_clip(out) - read_clip(speech))
    assert change[:, :, :50].mean() < 2 < 20 < change[:, 130:220, 130:220].mean()
    with av.open(out) as container:
        assert container.metadata["comment"] == SYNTHETIC_COMMENT


@pytest.mark.parametrize(
    ("out", "flags", "code", "message"),
    [
        ("out.mp4", ["--no-crop"], 2, "cannot be written as"),
        ("1.png", ["--no-crop", "--overwrite"], 1, "is an input"),
        ("2.png", ["--no-crop"], 1, "already exists"),
        ("out.png", ["--box", "1,2"], 2, "LEFT,TOP,SIDE"),
        ("out.png", ["--no-crop", "--box", "90,0,20"], 1, "does not fit"),
        ("out.png", ["--pose-box", "0,0,9"], 2, "needs --pose"),
        ("out.png", ["--detector", "missing.onnx"], 1, "missing.onnx"),
        ("out.png", ["--pose-face", "1"], 2, "needs --pose"),
        ("out.png", ["--no-crop", "--face", "1"], 2, "none to choose"),
        ("out.png", ["--pose-strength", "2.5"], 2, "from 0 to 2"),
        ("out.png", ["--expression-strength", "nan"], 2, "from 0 to 2"),
        ("out.png", ["--relative"], 2, "has no movement"),
        ("out.png", [], 1, "Found no face"),
    ],
)
def test_wrong_calls_write_nothing(predict, stills, tmp_path, out, flags, code, message):
    write_image(
        stills[0],
        np.zeros((32, 32, 3), np.uint8),
    )
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = predict(*stills[:2], tmp_path / out, *flags)
    assert (result.code, message in result.err) == (code, True), result.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_prepare_cuts_a_clip_for_each_face_and_lists_what_failed(cli, scene, model_files, tmp_path):
    write_clip(tmp_path / "raw/test/pair.mp4", [np.hstack([scene[:, :130], scene[:, :130]])] * 7, 10)
    (tmp_path / "raw/broken.mp4").write_bytes(b"not a video")
    result = cli("prepare", "reenact", tmp_path / "raw", "--out", tmp_path / "data", "--size", 64)
    assert result.code == 1
    assert "broken.mp4" in result.err
    clips = json.loads((tmp_path / "data/manifest.json").read_text())["clips"]
    assert [clip["file"] for clip in clips] == ["test/pair#001.mp4", "test/pair#002.mp4"]
    assert {read_clip(tmp_path / "data" / clip["file"]).shape for clip in clips} == {(7, 64, 64, 3)}
    scored = cli("eval", "reenact", "--model", model_files["warp"], "--data", tmp_path / "data", "--json")
    scores = json.loads(scored.out)
    assert scores["count"] == 12
    assert scores["scores"].keys() == {"psnr", "ssim", "l1", "pose_leak", "expression_leak"}
    assert scores["baselines"]["copy"]["psnr"] > 40
