"""Files as users bring them, through the command line and the default model."""

import json

import numpy as np
import pytest

from calotype.media.depth import read_depth, write_depth
from calotype.media.images import write_image
from calotype.media.point_clouds import read_points
from tests.shared import DATA

pytestmark = pytest.mark.shared

FILES = DATA / "inputs-more"


@pytest.fixture
def predict(cli, tmp_path):
    def run(kind, colour, depth, *flags, out="out.npy"):
        inputs = ["--color", FILES / kind / colour, "--depth", FILES / kind / depth]
        result = cli("predict", "depth", *inputs, "--out", tmp_path / out, *flags)
        assert result.code == 0
        return tmp_path / out, " ".join(result.err.split())

    return run


@pytest.mark.parametrize(
    "files", [("depth-65535", "color.jpg", "depth.png"), ("depth-render-background", "color.png", "depth.npy")]
)
def test_marks_for_no_reading_are_filled(predict, files):
    dense = np.load(predict(*files)[0])
    assert dense.min() > 0.5 and dense.max() < 11


def test_a_camera_for_another_size_is_named_and_scaled(predict):
    camera = FILES / "intrinsics-other-size/camera_matrix.csv"
    cloud, said = predict("intrinsics-other-size", "color.jpg", "depth.png", "--intrinsics", camera, out="out.ply")
    across = read_points(cloud)[:, 0]
    assert (across.min(), across.max()) == pytest.approx((-1.33, 1.32), abs=0.02)
    assert "256x192" in said and "camera_matrix.csv" in said


def test_a_phones_pair(predict):
    dense = np.load(predict("depth-smaller-than-colour", "color.jpg", "depth.png")[0])
    on_box = np.abs(read_depth(FILES / "depth-smaller-than-colour/depth.png", 1000) - 1.2) < 0.001
    rows, columns = (7.5 * (np.argwhere(on_box) + 0.5)).astype(int).T
    assert dense.shape == (1440, 1920)
    assert np.mean(np.abs(dense[rows, columns] - 1.2) < 0.01) > 0.95


def test_a_folder_of_pfm_files(predict):
    first, _ = sorted(predict("depth-pfm-folder", "rgb", "depth", out="out")[0].iterdir())
    assert read_depth(first, 1000)[0, 0] == 3


@pytest.mark.parametrize("depth", ["depth.exr", "depth.npz"])
def test_exr_and_npz(predict, depth):
    assert np.load(predict("depth-exr-npz", "color.jpg", depth)[0])[0, 0] == 3


def test_kittis_drives(cli, tmp_path):
    flags = ["--preset", "tiny", "--set", "data.units=256", "--out", tmp_path / "out", "--dry-run"]
    result = cli("train", "depth", "--data", FILES / "kitti-tree/data", *flags)
    assert "4 training and 2 validation samples" in " ".join((result.out + result.err).split())


@pytest.mark.parametrize(
    "names", [("{}.color.png", "{}.depth.png"), ("rgb_{}.png", "depth_{}.png"), ("{}.jpg", "{}.png")]
)
def test_colour_and_depth_in_one_folder(names, cli, tmp_path):
    folder, out, depth = tmp_path / "frames", tmp_path / "out", np.zeros((48, 64), np.float32)
    for number in (1, 2, 3):
        depth[::4, ::4] = number
        write_image(folder / names[0].format(number), np.zeros((48, 64, 3), np.uint8))
        write_depth(folder / names[1].format(number), depth, 1000)
    command = "predict", "depth", "--color", folder, "--depth", folder, "--out", out
    assert cli(*command).code == 0
    assert [read_depth(path, 1000).mean() for path in sorted(out.iterdir())] == pytest.approx([1, 2, 3], rel=0.05)
    assert "3 of 3 results exist" in cli(*command, "--skip-existing").err
    assert json.loads(cli("eval", "depth", "--data", folder, "--points", 20, "--json").out)["count"] == 3
