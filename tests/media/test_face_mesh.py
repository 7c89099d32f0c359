import numpy as np
import pytest
from PIL import Image
from skimage.data import astronaut

from calotype.media.faces import landmarks
from calotype.media.faces.boxes import Box
from calotype.media.faces.landmarks import Placement
from calotype.media.faces.mesh import Follower, face_mesh

pytestmark = pytest.mark.shared

PHOTO = astronaut()[:256, 96:352]


@pytest.fixture(scope="module")
def points():
    return face_mesh().find(PHOTO)


def test_the_network_gives_what_googles_runtime_gives():
    """The figures are LiteRT 2.4's, from the same file and crop."""
    points, logits = face_mesh().network(np.ascontiguousarray(PHOTO[None]))
    np.testing.assert_allclose(
        points[0, [1, 152, 468]],
        [[129.589, 133.617, -23.354], [129.731, 191.511, 17.119], [102.732, 101.983, 1.419]],
        atol=0.01,
    )
    assert logits[0] == pytest.approx(-3.635, abs=0.01)


def test_irises_are_dark_and_teeth_bright(points):
    def level(point):
        return PHOTO[int(point[1]), int(point[0])].mean()

    assert max(level(iris) for iris in points[landmarks.IRISES]) < 100
    assert level(points[landmarks.LIPS_INNER].mean(0)) > 170


@pytest.mark.parametrize(("tilt", "zoom"), [(50, 1), (-35, 1), (0, 6), (20, 6), (0, 0.4)])
def test_the_points_turn_and_grow_with_the_picture(points, tilt, zoom):
    side = round(256 * zoom)
    found = face_mesh().find(np.array(Image.fromarray(PHOTO).rotate(tilt).resize((side, side))))
    expected = (points[:, 0] + 1j * points[:, 1] - 128 - 128j) * np.exp(-1j * np.radians(tilt)) + 128 + 128j
    assert np.abs((found[:, 0] + 1j * found[:, 1]) * 256 / side - expected).mean() < 1.5


def test_a_rough_box_chooses_the_face(points):
    pair = np.hstack([PHOTO, PHOTO])
    for shift in (0, 256):
        found = face_mesh().find(pair, Box(60 + shift, 40, 160))
        assert np.abs(found[:, 0] - points[:, 0] - shift).mean() < 1


def test_a_follower_keeps_up_loses_and_finds_again(points):
    shifts, blank = [0, 0, 6, 40, None, -30], np.full_like(PHOTO, 90)
    frames = [(blank if shift is None else np.roll(PHOTO, shift, 1), None) for shift in shifts]
    follower = Follower(face_mesh())
    track = follower([(blank, None), *frames[:3]]) + follower(frames[3:])
    assert [found is None for found in track] == [True] + [shift is None for shift in shifts]
    np.testing.assert_allclose(track[1], track[2], atol=1e-3)
    for shift, found in zip(shifts, track[1:], strict=True):
        assert shift is None or np.abs(found[:, 0] - points[:, 0] - shift).mean() < 1


def test_the_typical_face_lies_on_a_real_one(points):
    mesh = face_mesh()
    assert (mesh.typical.shape, mesh.triangles.shape) == ((468, 3), (898, 3))
    placement = Placement.fit(mesh.typical, points)
    assert np.linalg.det(placement.rotation) == pytest.approx(1)
    assert np.linalg.norm(placement.undo(points)[:468] - mesh.typical, axis=1).mean() < 0.1
    np.testing.assert_allclose(placement.apply(placement.undo(points)), points, atol=1e-9)
