"""The parts of the default model that need no face."""

import numpy as np
import pytest

from calotype.recipes.reenact.puppet import face, retargeting
from calotype.recipes.reenact.puppet.cutout import cut_out, filled
from calotype.recipes.reenact.puppet.drawing import Window, draw_triangles
from calotype.recipes.reenact.puppet.retargeting import Rest, eased, retarget, steadied


def test_triangles_blend_their_corners_without_gaps_and_the_last_is_in_front():
    places = np.array([2 + 2j, 18 + 2j, 18 + 14j, 2 + 14j, 6 + 6j, 12 + 6j, 6 + 12j])
    values = np.where(np.arange(7) < 4, places.real + 2 * places.imag, -1.0)[None]
    window = Window(0, 0, 20, 16)
    (square,) = draw_triangles(places, values, np.array([[0, 1, 2], [0, 3, 2]]), window, 1).values
    expected = np.pad((window.places().real + 2 * window.places().imag)[2:14, 2:18], 2)
    np.testing.assert_allclose(square, expected, atol=1e-4)
    (covered,) = draw_triangles(places, values, np.array([[0, 1, 2], [0, 3, 2], [4, 5, 6]]), window, 1).values
    assert (covered[7, 7], covered[11, 11]) == (-1, square[11, 11])


def test_colour_corrects_a_rough_guess_and_the_hole_takes_the_backgrounds_colour():
    y, x = np.mgrid[-20:20, -20:20]
    person = (np.abs(x) < 13) & (np.abs(y) < 7)
    colours = np.where(person, np.reshape([150, 90, 60], (3, 1, 1)), np.reshape([40, 90, 200], (3, 1, 1)))
    odds = np.where(np.hypot(x, y) < 3, np.inf, (10 - np.hypot(x, y)) / 4)
    np.testing.assert_array_equal(cut_out(colours.astype(np.float32), odds), person)
    np.testing.assert_allclose(filled(colours.astype(np.float32), person)[:, 20, 20], [40, 90, 200], atol=1)


def motion(**changes):
    values = np.zeros(face.LENGTH)
    usual = {"ZOOM": np.log(80), "ROOM": 1, "WIDTH": 0.29, "CORNERS": 0.01, "LIDS": 0.1}
    for name, value in (usual | changes).items():
        values[getattr(face, name)] = value
    return values


def driven(source, clip, *, relative=False):
    rest = Rest.of(np.stack(clip), relative=relative)
    return np.stack([retarget(source, frame, rest) for frame in clip])


def test_a_drivers_own_looks_are_not_transferred():
    source, other = motion(), motion(JAW=0.2, THICKNESS=0.1, INNER_BROWS=0.05, LIDS=0.14, POSITION=300, PITCH=0.1)
    np.testing.assert_allclose(driven(source, [other] * 3), [source] * 3, atol=1e-9)


@pytest.mark.parametrize(("own", "theirs"), [(0.07, 0.14), (0.14, 0.09)])
def test_a_blink_closes_eyes_of_any_size(own, theirs):
    clip = [motion(LIDS=gap) for gap in (theirs, theirs, 0.02)]
    assert driven(motion(LIDS=own), clip)[:, face.LIDS.start].tolist() == pytest.approx([own, own, 0])


def test_the_mouth_is_as_open_as_the_drivers_unless_motion_is_relative():
    source, clip = motion(GAP=0.1), [motion(GAP=0.02), motion(GAP=0.07)]
    assert driven(source, clip)[:, face.GAP].tolist() == pytest.approx([0.02, 0.07])
    assert driven(source, clip, relative=True)[:, face.GAP].tolist() == pytest.approx([0.1, 0.156])


def test_a_turned_source_still_follows_small_turns_but_never_comes_all_the_way():
    source, clip = motion(YAW=np.radians(45)), [motion(YAW=np.radians(yaw)) for yaw in (-2, 2)]
    changes = np.degrees([eased(source, wanted)[face.YAW] for wanted in driven(source, clip)])
    assert changes[1] - changes[0] == pytest.approx(4, abs=0.1)
    assert changes.min() > -12
    assert retargeting.is_out_of_reach(source, clip[0])
    assert not retargeting.is_out_of_reach(motion(), motion(YAW=np.radians(25)))


def test_trembling_is_damped_and_a_blink_is_not():
    assert steadied(motion(), motion(LIDS=0.101))[face.LIDS] == pytest.approx(0.1, abs=1e-4)
    assert steadied(motion(), motion(LIDS=0.02))[face.LIDS] == pytest.approx(0.02, abs=1e-3)
