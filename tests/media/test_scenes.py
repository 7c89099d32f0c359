from fractions import Fraction

import numpy as np
import pytest
from skimage.data import astronaut

from calotype.media.video import Frame, VideoReader
from calotype.media.video.scenes import scenes
from tests.shared import DATA

PHOTO = astronaut()[::8, ::8]


def lengths(pictures):
    frames = [Frame(picture, Fraction(number, 25)) for number, picture in enumerate(pictures)]
    return [len(list(scene)) for scene in scenes(frames)]


def test_a_cut_splits_wherever_it_is():
    other = PHOTO[::-1]
    assert lengths([PHOTO] + [other] * 6 + [PHOTO] * 5 + [other]) == [1, 6, 5, 1]
    assert lengths([]) == []


def test_a_pan_with_repeated_frames_and_a_flash_are_no_cuts():
    assert lengths([np.roll(PHOTO, 5 * (number // 3), 1) for number in range(20)]) == [20]
    assert lengths([PHOTO] * 5 + [np.full_like(PHOTO, 255)] + [PHOTO] * 5) == [11]


@pytest.mark.shared
def test_people_who_are_framed_alike_are_told_apart_and_no_clip_is_split():
    clips = [[frame.pixels for frame in VideoReader(path)] for path in sorted((DATA / "reenact/clips/train").iterdir())]
    assert lengths([picture for clip in clips for picture in clip]) == [len(clip) for clip in clips]
