"""The model that ships, on a real photograph and on made-up frames."""

import numpy as np
import pytest
from skimage.data import stereo_motorcycle

import calotype
from calotype.media.point_clouds import read_points
from calotype.recipes.depth.augmentation import draw_points
from calotype.recipes.depth.readings import rescale, resize
from calotype.recipes.depth.scoring import doubted_share, fill_linear, metrics
from calotype.recipes.depth.sensors import SENSORS
from tests.recipes.depth.frames import counts, save, scene_frame


@pytest.fixture(scope="module")
def model():
    return calotype.load("depth", device="cpu", precision="fp32")


@pytest.fixture(scope="module")
def motorcycle():
    colour, _, disparity = stereo_motorcycle()
    depth = np.nan_to_num(192 / (disparity + 31))[::2, ::2]
    return resize(colour, depth.shape), depth


@pytest.mark.parametrize("sensor", ["points", "outliers", "zones", "quarter", "lidar", "line"])
def test_it_beats_linear_interpolation(model, motorcycle, random, sensor):
    colour, truth = motorcycle
    readings = SENSORS[sensor](truth, 500, random)
    linear = fill_linear(rescale(readings, truth.shape))
    assert metrics(model.predict(colour, readings), truth)["rmse"] < metrics(linear, truth)["rmse"]


def test_it_doubts_the_pixels_that_are_wrong(model, motorcycle, random):
    colour, truth = motorcycle
    assert doubted_share(model.predict_with_confidence(colour, draw_points(truth, 2000, random)), truth) > 0.5


@pytest.mark.parametrize("points", [200, 96 * 128])
def test_wrong_readings_stay_unless_they_are_rejected(model, random, points):
    colour, truth = scene_frame(shape=(96, 128))
    readings, wrong = draw_points(truth, points, random), ([70, 80, 12], [30, 100, 102])
    readings[wrong] = 9, 1, 6
    assert model.predict(colour, readings)[wrong].tolist() == [9, 1, 6]
    cleaned = model.predict(colour, readings, reject_outliers=True)
    np.testing.assert_allclose(cleaned[wrong], truth[wrong], rtol=0.05)
    assert np.mean((cleaned == readings)[readings == truth]) > 0.97


def test_enlarged_edges_follow_the_colour_and_leave_no_sheets(cli, tmp_path):
    colour, truth = scene_frame(3, shape=(192, 256))
    save(tmp_path / "colour.png", colour)
    save(tmp_path / "small.png", counts(truth[4::8, 4::8]))
    (tmp_path / "intrinsics.txt").write_text("200 200 127.5 95.5")
    given = ["predict", "depth", "--color", tmp_path / "colour.png", "--depth", tmp_path / "small.png", "--out"]
    assert cli(*given, tmp_path / "dense.npy").code == cli(*given, tmp_path / "cloud.ply").code == 0
    on_box = np.load(tmp_path / "dense.npy") < 2.4
    assert np.count_nonzero(on_box != (truth < 2.4)) < 64  # Repeating each reading misplaces 384.
    depths = read_points(tmp_path / "cloud.ply")[:, 2]
    assert len(depths) > 0.95 * truth.size and np.count_nonzero((depths > 1.7) & (depths < 2.9)) < 5


@pytest.mark.slow
def test_it_exports(cli, tmp_path):
    result = cli("export", "depth", "--out", tmp_path / "depth.onnx")
    assert result.code == 0 and all(name in result.out for name in ("dense", "error", "trust"))
