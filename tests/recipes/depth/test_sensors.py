import json

import numpy as np
import pytest

from calotype.recipes.depth import data, sensors
from calotype.recipes.depth.readings import rescale
from calotype.recipes.depth.scenes.materials import Palette
from calotype.recipes.depth.scenes.places import Place
from calotype.recipes.depth.scenes.rendering import _Camera
from calotype.recipes.depth.scenes.solids import Box, Cylinder, Ellipsoid
from calotype.recipes.depth.sensors import SENSORS
from tests.recipes.depth.frames import save, scene_frame, settings, write_scene


@pytest.mark.parametrize(
    ("name", "shape", "count"),
    [
        ("points", (48, 64), 100),
        ("outliers", (48, 64), 100),
        ("zones", (8, 8), 64),
        ("quarter", (12, 16), 192),
        ("lidar", (48, 64), 16 * 32),
        ("line", (48, 64), 64),
    ],
)
def test_what_each_sensor_reads(random, name, shape, count):
    truth = scene_frame()[1]
    readings = SENSORS[name](truth, 100, random)
    assert (readings.shape, readings.dtype, np.count_nonzero(readings)) == (shape, np.float32, count)
    placed = rescale(readings, truth.shape)
    exact = np.isclose(placed, truth, rtol=0.03 if shape != truth.shape else 0)
    assert np.count_nonzero(exact) == count - 5 * (name == "outliers")


def test_a_zone_is_the_median_of_its_readings_and_never_a_blend():
    assert sensors.zones(np.float32([[0, 0, 1, 9, 0, 0], [0, 4, 9, 1, 0, 0]]), (1, 3)).tolist() == [[4, 1, 0]]


def test_any_sensor_and_any_flaws_give_usable_maps_and_leave_the_truth_alone(random):
    truth = scene_frame()[1].copy()
    truth.flags.writeable = False
    for _ in range(100):
        flawed = sensors.with_flaws(truth, random)
        readings = SENSORS["any"](truth, 0, random)
        for depth in (flawed, readings):
            assert (depth.shape, depth.dtype) == (truth.shape, np.float32)
            assert depth.any() and np.isfinite(depth).all() and depth.min() >= 0
        assert np.median(np.abs(flawed / truth - 1)[flawed > 0]) < 0.05


def test_eval_simulates_a_sensor_for_the_model_and_the_baselines_alike(cli, tiny_model, tmp_path):
    write_scene(tmp_path, [scene_frame()])
    command = ["eval", "depth", "--model", tiny_model, "--data", tmp_path, "--json", "--sensor"]
    zones, line = (json.loads(cli(*command, name).out) for name in ("zones", "line"))
    assert zones["baselines"]["nearest"]["rmse"] < line["baselines"]["nearest"]["rmse"]
    assert zones["scores"]["rmse"] < line["scores"]["rmse"]
    assert "'zones'" in cli(*command, "sonar").err
    assert "not for zones" in " ".join(cli(*command, "zones", "--points", 9).err.split())


@pytest.mark.parametrize(("shape", "beside"), [(Box, 3), (Cylinder, 3.0481), (Ellipsoid, 3.0481)])
def test_rays_meet_each_solid_where_geometry_says(random, shape, beside):
    material = Palette([scene_frame()[0]], random).material()
    place = Place([shape.standing((0, -1, 4), (2, 2, 2), material)], np.zeros(3), np.eye(3), np.ones(3))
    depth, _ = _Camera(place, (41, 41), focal_length=20).cast(np.zeros((41, 41)))
    assert depth[20, [20, 22, 40]] == pytest.approx([3, beside, 0], abs=1e-3)


def test_prepared_scenes_are_seeded_and_train(cli, tmp_path):
    save(tmp_path / "photos/a.png", scene_frame()[0])
    (tmp_path / "photos/broken.jpg").write_text("no picture")
    made = {}
    for name, seed in [("first", 0), ("again", 0), ("other", 1)]:
        result = cli("prepare", "depth", tmp_path / "photos", "--scenes", 2, "--seed", seed, "--out", tmp_path / name)
        assert result.code == 0 and "broken.jpg" in result.err
        made[name] = [path.read_bytes() for path in sorted((tmp_path / name).glob("*/*/*"))]
    assert made["first"] == made["again"] and len({*made["first"], *made["other"]}) == 16
    found = data.training_data(tmp_path / "first", settings("universal"))
    assert (len(found.train), len(found.validation), found.skipped) == (2, 1, [])
    flags = ["--preset", "universal", "--steps", 2, "--batch-size", 1, "--size", 32, "--workers", 0]
    assert cli("train", "depth", "--data", tmp_path / "first", "--out", tmp_path / "run", *flags).code == 0


def test_scenes_need_photos(cli, tmp_path):
    result = cli("prepare", "depth", "--out", tmp_path / "scenes")
    assert result.code == 1 and "photos" in result.err and not list(tmp_path.iterdir())
