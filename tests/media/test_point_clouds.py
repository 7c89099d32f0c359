import numpy as np
import pytest

from calotype.errors import CalotypeError
from calotype.media import point_clouds
from calotype.media.calibration import read_calibration
from calotype.media.point_clouds import project, read_points, without_hidden, write_point_cloud

POINTS = np.float32([[1, 2, 3], [-0.5, 0, 40]])
CAMERA = np.array([[50.0, 0, 32], [0, 50, 24], [0, 0, 1]])
POSE = np.array([[0, -1, 0, 0.1], [0, 0, -1, -0.25], [1, 0, 0, 0.5]])


def ply(form, kind, body, count=2):
    properties = "".join(f"property {kind} {name}\n" for name in ("intensity", "x", "y", "z"))
    return f"ply\nformat {form} 1.0\ncomment scanned\nelement vertex {count}\n{properties}end_header\n".encode() + body


def text(matrix):
    return " ".join(map(str, np.ravel(matrix)))


def test_every_form_of_a_cloud_gives_its_points(tmp_path):
    rows = np.column_stack([[7, 7], POINTS])
    forms = {
        "text.ply": ply("ascii", "float", b"7 1 2 3\n7 -0.5 0 40\n"),
        "windows.PLY": ply("ascii", "float", b"7 1 2 3\n7 -0.5 0 40\n7 nan nan nan\n", 3).replace(b"\n", b"\r\n"),
        "little.ply": ply("binary_little_endian", "float", rows.astype("<f4").tobytes()),
        "big.ply": ply("binary_big_endian", "double", rows.astype(">f8").tobytes()),
        "kitti.bin": np.roll(rows, -1, 1).astype("<f4").tobytes() + bytes(16),
    }
    for name, content in forms.items():
        (tmp_path / name).write_bytes(content)
        assert np.array_equal(read_points(tmp_path / name), POINTS), name


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cut.ply", ply("binary_little_endian", "float", bytes(30))),
        ("short.ply", ply("ascii", "float", b"7 1 2 3\n")),
        ("boast.ply", ply("binary_little_endian", "float", bytes(32), 10**12)),
        ("endless.ply", b"ply\nformat ascii 1.0\nelement vertex 2\n"),
        ("empty.ply", b""),
        ("cut.bin", bytes(30)),
        ("nuscenes.pcd.bin", bytes(80)),
    ],
)
def test_a_bad_cloud_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(CalotypeError, match=f"{name} is cut off"):
        read_points(tmp_path / name)


def test_a_cloud_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(point_clouds, "MAX_CLOUD_BYTES", 16)
    (tmp_path / "large.bin").write_bytes(bytes(32))
    with pytest.raises(CalotypeError, match="over the limit"):
        read_points(tmp_path / "large.bin")


def test_a_written_cloud_projects_back_to_its_map(tmp_path):
    depth = np.random.default_rng(0).uniform(1, 5, (48, 64)).astype(np.float32)
    write_point_cloud(tmp_path / "cloud.ply", depth, np.zeros((48, 64, 3), np.uint8), CAMERA)
    points = read_points(tmp_path / "cloud.ply")
    behind_and_farther = np.concatenate([-points, 2 * points, points, 3 * points])
    assert np.array_equal(project(behind_and_farther, CAMERA @ np.eye(3, 4), depth.shape), depth)


def test_points_that_show_through_a_near_thing_are_dropped_and_no_others():
    ground = np.broadcast_to(200 / (np.arange(80, dtype=np.float32)[:, None] + 3), (80, 120))
    clean = np.zeros((80, 120), np.float32)
    clean[::5, ::2] = ground[::5, ::2]
    clean[10:51:5, 40:81:2] = 2
    striped = clean.copy()
    striped[12:50:5, 43:79:2] = 30
    assert np.array_equal(without_hidden(striped), clean)


def test_every_form_of_a_calibration_gives_one_projection(tmp_path):
    turn = np.array([[0.8, -0.6, 0], [0.6, 0.8, 0], [0, 0, 1]])
    shift = np.array([[0.06], [0], [0.01]])
    projection, rectified = text(np.hstack([CAMERA, CAMERA @ shift])), POSE - np.hstack([np.zeros((3, 3)), shift])
    unrectified, whole = turn.T @ rectified, np.vstack([POSE, [0, 0, 0, 1]])
    forms = {
        "object.txt": f"P2: {projection}\nR0_rect: {text(turn)}\nTr_velo_to_cam: {text(unrectified)}\n\n",
        "tracking.txt": f"P2: {projection}\r\nR_rect {text(turn)}\r\nTr_velo_cam {text(unrectified)}\r\n",
        "odometry.txt": f"P2: {projection}\nTr: {text(rectified)}",
        "calib_cam_to_cam.txt": f"calib_time: 09-Jan-2012 13:57:47\nR_rect_00: {text(turn)}\nP_rect_02: {projection}",
        "calib_velo_to_cam.txt": f"R: {text(unrectified[:, :3])}\nT: {text(unrectified[:, 3])}",
        "matrix.csv": "\n".join(",".join(map(str, row)) for row in whole),
        "columns.txt": text(whole.T),
    }
    for name, content in forms.items():
        (tmp_path / name).write_text(content)
    np.save(tmp_path / "matrix.npy", POSE)
    for path in [tmp_path, *tmp_path.iterdir()]:
        pose, intrinsics = read_calibration(path)
        np.testing.assert_allclose(pose, POSE, atol=1e-9, err_msg=path.name)
        assert intrinsics is None if path.stem in ("matrix", "columns") else np.array_equal(intrinsics, CAMERA)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text(CAMERA), "9 numbers"),
        (text(CAMERA @ POSE), "not a rotation"),
        (f"P2: {text(CAMERA @ POSE)}", "has no Tr_velo_to_cam"),
        (f"P2: 1 2 x\nTr: {text(POSE)}", "P2 should be 12 numbers"),
        (f"P2: {text(0 * POSE)}\nTr: {text(POSE)}", "no usable matrix"),
    ],
)
def test_a_bad_calibration_is_named(tmp_path, content, message):
    (tmp_path / "calib.txt").write_text(content)
    with pytest.raises(CalotypeError, match=f"calib.txt.* {message}|calib.txt {message}"):
        read_calibration(tmp_path / "calib.txt")
