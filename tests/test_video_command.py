"""One whole command on a video, which CI also runs with the newest and the oldest Python and packages."""

from calotype.media.video import VideoReader
from tests.media.samples import BEEP_AT, frame_number, grey_frames, hear, make_clip
from tests.runs import CALOTYPE, finish, started


def test_the_default_model_keeps_a_videos_frames_and_sound(tmp_path):
    clip = make_clip(tmp_path / "in.mp4", grey_frames(8, 48, 64), sound="aac")
    with started(*CALOTYPE, "predict", "deblur", clip, "--out", tmp_path / "out.mp4") as command:
        assert "in 8 of 8 frames" in finish(command)
    assert [frame_number(frame.pixels) for frame in VideoReader(tmp_path / "out.mp4")] == list(range(8))
    assert abs(hear(tmp_path / "out.mp4")["beep_at"] - BEEP_AT) < 0.03
