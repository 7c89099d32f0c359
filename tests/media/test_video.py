from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from calotype.errors import CalotypeError, UsageError
from calotype.media.video import VideoReader, VideoWriter, frames_at
from tests.media.samples import BEEP_AT, frame_number, gradient, grey_frames, hear, make_clip, psnr

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning")

NTSC = Fraction(30000, 1001)


def copy(source, target):
    with VideoReader(source) as reader, VideoWriter(target, like=reader) as writer:
        for frame in reader:
            writer.write(frame.pixels)
    return target


def assert_whole(path, rate):
    reader = VideoReader(path)
    assert reader.rate == rate
    assert [(frame_number(pixels), time) for pixels, time in reader] == [(i, i / Fraction(rate)) for i in range(12)]


SOURCES = {
    "late start.mp4": {"sound": "aac", "start": 3},
    "camcorder.ts": {"sound": "ac3", "start": 100},
    "broadcast.ts": {"sound": "aac", "start": 2, "sound_lead": 0.5},
    "disc.mpg": {"codec": "mpeg2video", "sound": "mp2", "start": 1},
    "old camera.avi": {"codec": "mjpeg", "pixels": "yuvj420p", "sound": "pcm_s16le"},
    "reordered.avi": {"codec": "mpeg4", "max_b_frames": 2, "sound": "pcm_u8"},
    "h264.avi": {"sound": "pcm_s16le"},
    "editor.mov": {"codec": "prores_ks", "pixels": "yuv422p10le", "sound": "pcm_s24le", "rate": NTSC},
    "browser.webm": {"codec": "libvpx", "sound": "libopus", "rate": NTSC},
    "12:30 100%d.mkv": {"sound": "flac", "rate": NTSC},
}


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm"])
@pytest.mark.parametrize("name", SOURCES)
def test_timing_and_sound_survive_any_pair_of_containers(tmp_path, name, suffix):
    source = make_clip(tmp_path / name, **SOURCES[name])
    rate = SOURCES[name].get("rate", 25)
    assert_whole(source, rate)
    assert_whole(result := copy(source, tmp_path / f"out{suffix}"), rate)
    assert hear(result)["beep_at"] == pytest.approx(BEEP_AT, abs=0.03)
    assert hear(result)["duration"] == pytest.approx(hear(source)["duration"], abs=0.06)


def test_a_bare_stream_without_times(tmp_path):
    assert_whole(make_clip(tmp_path / "camera.h264"), 25)


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    def add_titles(stream):
        stream.metadata["title"] = stream.container.metadata["title"] = "cafe"

    path = make_clip(tmp_path / "old.avi", sound="mp2", adjust=add_titles)
    assert path.read_bytes().count(b"cafe") == 2
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    assert_whole(copy(path, tmp_path / "out.mkv"), 25)


def test_joined_recordings_play_on(tmp_path):
    part = make_clip(tmp_path / "part.ts", grey_frames() * 4, start=5).read_bytes()
    (tmp_path / "joined.ts").write_bytes(part * 2)
    assert list(VideoReader(tmp_path / "joined.ts").times()) == [Fraction(index, 25) for index in range(96)]


def test_an_animated_gif_is_a_clip_whose_last_frame_is_held(tmp_path):
    first, *others = map(Image.fromarray, grey_frames(3))
    first.save(tmp_path / "loop.gif", save_all=True, append_images=others, duration=[100, 300, 2000])
    with av.open(copy(tmp_path / "loop.gif", tmp_path / "out.mp4")) as container:
        assert [frame.time for frame in container.decode(video=0)] == [0, 0.1, 0.4]
        assert container.duration == 2_400_000


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_the_display_matrix_is_obeyed(tmp_path, turns, mirrored):
    stored = gradient()
    path = make_clip(
        tmp_path / "phone.mp4", [stored], adjust=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored)
    )
    shown = np.rot90(stored, turns)[:, :: -1 if mirrored else 1]
    reader = VideoReader(path)
    assert (reader.height, reader.width) == shown.shape[:2] and psnr(next(iter(reader)).pixels, shown) > 30


def test_oblong_pixels_are_stretched(tmp_path):
    reader = VideoReader(make_clip(tmp_path / "wide.mp4", [gradient()], sample_aspect_ratio=Fraction(4, 3)))
    assert (reader.width, reader.height) == (64, 32) and psnr(next(iter(reader)).pixels, gradient(32, 64)) > 30


def test_interlaced_frames_lose_their_combing(tmp_path):
    frames = grey_frames(height=64)
    for frame in frames:
        frame[1::2] += 8
    path = make_clip(tmp_path / "tape.mp4", frames, options={"x264-params": "tff=1", "crf": "4"})
    shown = list(VideoReader(path))
    assert [frame.time for frame in shown] == [Fraction(index, 25) for index in range(12)]
    assert abs(shown[5].pixels[1::2].mean() - shown[5].pixels[::2].mean()) < 2


def test_untagged_hd_is_taken_for_bt709_and_smaller_video_for_bt601(tmp_path):
    for width, matrix in ((1280, "ITU709"), (640, "ITU601")):
        red = np.full((16, width, 3), (200, 40, 40), np.uint8)
        path = make_clip(tmp_path / f"{width}.mp4", [red], matrix=matrix)
        assert psnr(next(iter(VideoReader(path))).pixels, red) > 40


# The levels of black, the 26 cd/m2 of mid grey, paper white, and a highlight, by ITU-R BT.2408.
@pytest.mark.parametrize(("transfer", "levels"), [(16, [0, 97, 148, 192]), (18, [0, 97, 191, 255])])
def test_hdr_is_tone_mapped_with_a_warning(tmp_path, caplog, transfer, levels):
    steps = np.uint8(levels).repeat(16)[None, :, None].repeat(16, 0).repeat(3, 2)
    tags = {"color_trc": transfer, "color_primaries": 9, "colorspace": 9}
    reader = VideoReader(make_clip(tmp_path / "hdr.mp4", [steps], pixels="yuv420p10le", **tags))
    assert next(iter(reader)).pixels[8, 8::16, 1] == pytest.approx([0, 100, 225, 249], abs=3)
    assert "is HDR" in caplog.text


def test_display_p3_video_is_converted(tmp_path):
    orange = np.full((16, 16, 3), (200, 100, 50), np.uint8)
    reader = VideoReader(make_clip(tmp_path / "p3.mp4", [orange], color_primaries=12))
    assert next(iter(reader)).pixels[8, 8] == pytest.approx([215, 93, 31], abs=4)


def test_transparent_video_is_laid_on_white(tmp_path):
    path = make_clip(tmp_path / "title.mov", [np.zeros((16, 16, 4), np.uint8)], codec="png", pixels="rgba")
    assert (next(iter(VideoReader(path))).pixels == 255).all()


def test_cover_art_is_not_a_moving_picture(tmp_path):
    def cover(stream):
        stream.disposition = av.stream.Disposition.attached_pic

    path = make_clip(tmp_path / "song.mp4", [gradient()], codec="png", pixels="rgb24", sound="aac", adjust=cover)
    with pytest.raises(CalotypeError, match="no moving picture"):
        VideoReader(path)


@pytest.mark.parametrize("name", ["plain.mp4", "web.mp4", "clip.mkv", "clip.avi"])
@pytest.mark.parametrize("kept", [0, 0.5, 0.95])
def test_a_cut_off_clip_is_refused_before_any_work(tmp_path, name, kept):
    path = make_clip(tmp_path / name, muxer={"movflags": "+faststart"} if name == "web.mp4" else None)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(CalotypeError, match=f"{name} is (empty or cut off|damaged)"):
        VideoReader(path)


def test_a_playlist_cannot_lead_to_other_files(tmp_path):
    make_clip(tmp_path / "private.mp4")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    with pytest.raises(CalotypeError, match="not in a known video format"):
        VideoReader(tmp_path / "list.mp4")


def test_limits_on_frames_and_their_size(tmp_path, monkeypatch):
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W12000 H12000 F25:1 C420\nFRAME\n")
    with pytest.raises(CalotypeError, match="limit of 100 megapixels"):
        VideoReader(tmp_path / "huge.y4m")
    monkeypatch.setattr("calotype.media.video.decoding.MAX_FRAMES", 5)
    for name in ("counted.mp4", "uncounted.mkv"):
        with pytest.raises(CalotypeError, match="limit of 5 frames"):
            list(VideoReader(make_clip(tmp_path / name)))


def test_frames_are_matched_by_time_and_the_last_is_held(tmp_path):
    reader = VideoReader(make_clip(tmp_path / "source.mp4", rate=10))
    times = [Fraction(index, 4) for index in range(7)]
    assert list(map(frame_number, frames_at(reader, times))) == [0, 2, 5, 7, 10, 11, 11]


def test_mkv_is_lossless_at_any_size_and_others_pad_and_say_so(tmp_path, caplog):
    noise = np.random.default_rng(0).integers(0, 256, (15, 21, 3), np.uint8)
    for name in ("out.mkv", "out.mp4"):
        assert not caplog.text
        with VideoWriter(tmp_path / name, rate=NTSC, synthetic=True) as writer:
            writer.write(noise)
        assert b"trainedAlgorithmicMedia" in (tmp_path / name).read_bytes()
    assert np.array_equal(next(iter(VideoReader(tmp_path / "out.mkv"))).pixels, noise)
    assert "padded to 22x16" in caplog.text and VideoReader(tmp_path / "out.mp4").width == 22


def test_an_interrupted_or_empty_clip_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.mp4").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), VideoWriter(path) as writer:
        for frame in grey_frames() * 5:
            writer.write(frame)
        raise KeyboardInterrupt
    with pytest.raises(CalotypeError, match="no frame"), VideoWriter(path):
        pass
    with pytest.raises(UsageError, match=r"\.mp4"):
        VideoWriter(tmp_path / "out.avi")
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"
