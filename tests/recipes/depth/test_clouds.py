"""Point clouds into and out of `predict depth`."""

import numpy as np
import pytest

from calotype.media.depth import read_depth
from calotype.media.point_clouds import read_points
from calotype.recipes.depth.augmentation import draw_points
from tests.recipes.depth.frames import counts, save, scene_frame

KITTI = "P2: 50 0 31.5 0 0 50 23.5 0 0 0 1 0\nTr: 0 -1 0 0 0 0 -1 0 1 0 0 -0.5\n"


@pytest.fixture
def predict(cli, tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "rgb/0.png", scene_frame()[0])
    (tmp_path / "calib.txt").write_text(KITTI)
    (tmp_path / "camera.txt").write_text("50 50 31.5 23.5")

    def run(*flags, color="rgb/0.png"):
        result = cli("predict", "depth", "--model", tiny_model, "--color", color, *flags)
        return result.code, " ".join(result.err.split())

    return run


def save_scan(path, sparse):
    rows, columns = np.nonzero(sparse)
    depth = sparse[rows, columns]
    path.parent.mkdir(exist_ok=True)
    np.float32([depth + 0.5, (31.5 - columns) / 50 * depth, (23.5 - rows) / 50 * depth, 0 * depth]).T.tofile(path)


def test_a_folder_of_scans_is_projected_and_completed(predict, tmp_path, random):
    sparse = draw_points(scene_frame()[1], 200, random)
    save_scan(tmp_path / "velodyne/0.bin", sparse)
    code, said = predict("--depth", "velodyne", "--calibration", "calib.txt", "--out", "out", color="rgb")
    dense = read_depth(tmp_path / "out/0.png", 1000)
    assert code == 0 and "not used" not in said and dense.all()
    np.testing.assert_allclose(dense[sparse > 0], sparse[sparse > 0], atol=1e-3)


def test_a_scan_that_cannot_be_placed_is_refused(predict, tmp_path):
    save_scan(tmp_path / "scan.bin", scene_frame()[1])
    save_scan(tmp_path / "millimetres.bin", scene_frame()[1] * 1000)
    (tmp_path / "backwards.txt").write_text("0 1 0 0\n0 0 -1 0\n-1 0 0 0")
    for flags, message in [
        (["scan.bin", "--intrinsics", "camera.txt"], "--calibration"),
        (["scan.bin", "--calibration", "backwards.txt"], "--intrinsics"),
        (["scan.bin", "--calibration", "backwards.txt", "--intrinsics", "camera.txt"], "None of the 3,072 points"),
        (["millimetres.bin", "--calibration", "calib.txt"], "in metres"),
    ]:
        code, said = predict("--depth", *flags, "--out", "out.png")
        assert code and message in said
    assert not (tmp_path / "out.png").exists()


def test_confidence_filters_the_cloud(predict, tmp_path, random):
    save(tmp_path / "points.png", counts(draw_points(scene_frame()[1], 30, random)))
    given = ["--depth", "points.png", "--intrinsics", "camera.txt"]
    predict(*given, "--out", "some.ply", "--min-confidence", 0.6, "--confidence", "sure.npy")
    sure = np.count_nonzero(np.load(tmp_path / "sure.npy") >= 0.6)
    assert 0.5 * 48 * 64 < len(read_points(tmp_path / "some.ply")) == sure < 48 * 64


@pytest.mark.parametrize(
    ("camera", "half_width", "warning"),
    [("50 50 31.5 23.5", 1.26, None), ("500 500 320 240", 1.26, "scaled to fit"), ("50 50 63 23.5", 0, "cropped")],
)
def test_intrinsics_for_another_size_are_noticed(predict, tmp_path, camera, half_width, warning):
    save(tmp_path / "wall.png", counts(np.full((24, 32), 2)))
    (tmp_path / "camera.txt").write_text(camera)
    _, said = predict("--depth", "wall.png", "--intrinsics", "camera.txt", "--out", "wall.ply")
    assert read_points(tmp_path / "wall.ply")[:, 0].max() == pytest.approx(half_width, abs=0.01)
    assert all(word in said for word in ("camera.txt", "64x48", warning)) if warning else "camera.txt" not in said
