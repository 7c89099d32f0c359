import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from calotype.errors import CalotypeError
from calotype.recipes.depth import data
from calotype.recipes.depth.augmentation import View, draw_points
from calotype.recipes.depth.layouts import find_split, pair_frames
from tests.recipes.depth.frames import counts, save, scene_frame, settings, write_h5, write_scene


def names(samples, root):
    return [frame.depth.relative_to(root).as_posix() for frame in samples.frames]


def test_validation_holds_out_whole_scenes_and_never_the_test_split(tmp_path):
    for scene, count in {"train/a": 7, "train/b": 2, "train/c/left": 6, "Test/d": 1}.items():
        write_scene(tmp_path / scene, [scene_frame()] * count)
    found = data.training_data(tmp_path, settings("paper"))
    assert names(found.validation, tmp_path) == ["train/b/depth/0.png", "train/b/depth/1.png"]
    assert (len(found.train), found.skipped) == (13, [])
    assert found.facts["median_depth"] == pytest.approx(3.5, abs=0.05)
    assert names(data.test_data(tmp_path, settings()), tmp_path) == ["Test/d/depth/0.png"]


def test_a_lone_scene_validates_on_its_last_frames(tmp_path):
    write_scene(tmp_path, [scene_frame()] * 10)
    found = data.training_data(tmp_path, settings(validation_share=0.2))
    assert names(found.validation, tmp_path) == ["depth/8.png", "depth/9.png"]
    assert len(data.test_data(tmp_path, settings())) == 10


def test_training_frames_are_never_scored_in_place_of_a_missing_test_split(tmp_path):
    write_scene(tmp_path / "train" / "a", [scene_frame()])
    with pytest.raises(CalotypeError, match="has no test folder"):
        data.test_data(tmp_path, settings())


def test_each_camera_of_a_kitti_drive_counts(tmp_path, random):
    colour, depth = scene_frame()
    for drive, camera in [("train/a", "image_02"), ("train/a", "image_03"), ("val/b", "image_02")]:
        save(tmp_path / drive / camera / "data/5.png", colour)
        save(tmp_path / drive / "proj_depth/groundtruth" / camera / "5.png", counts(depth))
        save(tmp_path / drive / "proj_depth/velodyne_raw" / camera / "5.png", counts(draw_points(depth, 9, random)))
    found = data.training_data(tmp_path, settings())
    assert (len(found.train), len(found.validation), found.skipped) == (2, 1, [])
    assert np.count_nonzero(found.validation.example(0).sparse) == 9


def test_a_scan_without_truth_is_scored_on_the_lines_that_are_left_out(tmp_path):
    colour, depth = scene_frame(shape=(100, 400))
    save(tmp_path / "street/rgb/1.png", colour)
    save(tmp_path / "street/sparse/1.png", counts(depth))
    item = data.test_data(tmp_path, settings(evaluation__sensor="fewer-lines")).example(0)
    np.testing.assert_allclose(item.sparse + item.truth, depth)
    assert np.mean(item.sparse > 0) == pytest.approx(0.25, abs=0.02)


def test_a_stored_input_may_be_smaller_than_the_truth(tmp_path, random):
    write_scene(tmp_path, [scene_frame()])
    save(tmp_path / "sparse/0.png", counts(scene_frame(shape=(12, 16))[1]))
    frames = data.test_data(tmp_path, settings(data__short_side=None))
    assert frames.example(0).sparse.shape == (12, 16)
    item = frames.sample(0, random)
    assert item.sparse.shape == item.truth.shape and item.sparse.any()


def test_nyu_without_its_split_file_keeps_the_official_frames_for_testing(tmp_path):
    for name in ["train/a/1.h5", "train/a/2.h5", "train/a/3.h5", "train/b/1.h5", "val/official/1.h5"]:
        write_h5(tmp_path / name)
    found, test = data.training_data(tmp_path, settings("paper")), data.test_data(tmp_path, settings("paper"))
    assert names(found.validation, tmp_path) == ["train/b/1.h5"]
    assert names(test, tmp_path) == ["val/official/1.h5"]
    for item in (test.example(0), found.train.sample(0, np.random.default_rng(0))):
        assert item.colour.shape == (228, 304, 3)
        assert np.count_nonzero(item.sparse) == 500
        assert np.array_equal(item.sparse[item.sparse > 0], item.truth[item.sparse > 0])
    assert np.array_equal(test.example(0).sparse, test.example(0).sparse)


def split_text(**splits):
    return json.dumps({split: [{"filename": name} for name in names] for split, names in splits.items()})


def test_nyu_with_its_split_file(tmp_path):
    for name in "abcd":
        write_h5(tmp_path / "x" / f"{name}.h5")
    (tmp_path / "nyu.json").write_text(split_text(train=["x/a.h5", "x/gone.h5"], val=["x\\b.h5"], test=["x/c.h5"]))
    found = data.training_data(tmp_path, settings())
    assert (names(found.train, tmp_path), names(found.validation, tmp_path)) == (["x/a.h5"], ["x/b.h5"])
    assert [path.name for path, _ in found.skipped] == ["gone.h5"]
    assert names(data.test_data(tmp_path / "nyu.json", settings()), tmp_path) == ["x/c.h5"]


@pytest.mark.parametrize("name", ["../outside.h5", "/outside.h5"])
def test_a_split_file_cannot_lead_outside_its_folder(tmp_path, name):
    (tmp_path / "nyu.json").write_text(split_text(test=[name]))
    with pytest.raises(CalotypeError, match="leads outside"):
        find_split(tmp_path, "test")


@hypothesis_settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(place=st.integers(0, 70), byte=st.none() | st.integers(0, 255))
def test_a_cut_or_altered_split_file_gives_its_own_frames_or_our_error(tmp_path, place, byte):
    files = [tmp_path / "one.h5", tmp_path / "two.h5"]
    for file in files:
        file.touch()
    text = split_text(test=[file.name for file in files]).encode()
    altered = text[:place] if byte is None else text[:place] + bytes([byte]) + text[place + 1 :]
    (tmp_path / "split.json").write_bytes(altered)
    try:
        frames, skipped = find_split(tmp_path / "split.json", "test")
    except CalotypeError:
        return
    assert {frame.depth for frame in frames} <= set(files)
    assert len(frames) + len(skipped) == (2 if b'"test"' in altered.lower() else 0)


@pytest.mark.parametrize(
    ("folders", "pairs", "lone"),
    [
        (
            ("rgb", "depth"),
            {"1305031102.175304": "1305031102.160407", "1305031102.211214": "1305031102.226738"},
            "1305031102.500000",
        ),
        (
            ("image", "groundtruth_depth"),
            {"d_sync_image_05_image_02": "d_sync_groundtruth_depth_05_image_02"},
            "d_sync_image_06_image_02",
        ),
    ],
    ids=["TUM", "KITTI"],
)
def test_names_that_differ_are_paired(tmp_path, folders, pairs, lone):
    colour, depth = (tmp_path / name for name in folders)
    for folder, stems in [(colour, [*pairs, lone]), (depth, pairs.values())]:
        folder.mkdir()
        for stem in stems:
            (folder / f"{stem}.png").touch()
    found, skipped = pair_frames(colour, depth)
    assert {left.stem: right.stem for left, right in found} == pairs
    assert [path.stem for path, _ in skipped] == [lone]


@pytest.mark.parametrize("units", [256, 1000, 5000])
def test_units(tmp_path, units):
    write_scene(tmp_path, [scene_frame()], units)
    truth = data.test_data(tmp_path, settings(data__units=units)).example(0).truth
    np.testing.assert_allclose(truth, scene_frame()[1], atol=0.5001 / units)


def test_every_bad_frame_is_listed_before_training(tmp_path):
    scene, (colour, depth) = write_scene(tmp_path / "room", [scene_frame()] * 7), scene_frame()
    save(scene / "depth/0.png", counts(depth[:40]))
    save(scene / "depth/1.png", colour[..., 0])
    save(scene / "depth/2.png", counts(depth * 0))
    (scene / "depth/3.png").write_bytes((scene / "depth/3.png").read_bytes()[:60])
    (scene / "depth/4.png").unlink()
    save(tmp_path / "other/photos/0.png", colour)
    found = data.training_data(tmp_path, settings())
    reasons = {path.relative_to(tmp_path).as_posix(): reason for path, reason in found.skipped}
    expected = {
        "room/rgb/0.png": "64x40",
        "room/depth/1.png": "8 bits",
        "room/depth/2.png": "no depth at all",
        "room/depth/3.png": "cut off",
        "room/rgb/4.png": "no single file",
        "other/photos": "not in a scene",
    }
    assert reasons.keys() == expected.keys()
    assert all(expected[name] in reason for name, reason in reasons.items())
    assert len(found.train) + len(found.validation) == 2


def test_empty_folders_and_wrong_units_are_refused(tmp_path):
    with pytest.raises(CalotypeError, match=r"No usable training frames.*rgb/ and depth/"):
        data.training_data(tmp_path, settings())
    write_scene(tmp_path, [scene_frame()])
    with pytest.raises(CalotypeError, match=r"units are probably wrong\. Set data\.units"):
        data.training_data(tmp_path, settings(data__units=1))


def test_scoring_inputs(tmp_path, random):
    write_scene(tmp_path, [scene_frame()])
    stored = draw_points(scene_frame()[1], 30, random)
    save(tmp_path / "sparse/0.png", counts(stored))

    def example(**evaluation):
        return data.test_data(tmp_path, settings(evaluation=evaluation)).example(0)

    np.testing.assert_allclose(example().sparse, stored, atol=1e-6)
    assert np.count_nonzero(example(points=77).sparse) == 77
    holed = example(holes=1, hole_side=10)
    assert np.count_nonzero(holed.truth) == 100
    assert np.array_equal(holed.sparse == 0, holed.truth > 0)


def test_stored_sparse_maps_are_the_training_input(tmp_path, random):
    write_scene(tmp_path, [scene_frame()])
    save(tmp_path / "sparse/0.png", draw_points(np.full((48, 64), 7000, np.uint16), 30, random))
    plain = settings(data={"zoom": 1, "short_side": None, "depth_scale": (1, 1)})
    assert np.unique(data.training_data(tmp_path, plain).train.sample(0, random).sparse).tolist() == [0, 7]


@pytest.mark.parametrize("short_side", [30, 60, 100])
def test_a_view_keeps_colour_depth_and_points_aligned_and_blends_no_depth(short_side, random):
    colour, depth = scene_frame(shape=(60, 80))
    depth = np.where(depth == 1.5, depth, np.float32(4))
    for _ in range(5):
        view = View(depth.shape, settings(size=64, data__short_side=short_side, data__rotation=30), random)
        seen, factor = view.depth(depth), view.depth_factor
        assert set(np.unique(seen)) <= {0, 1.5 * factor, 4 * factor}
        assert np.mean((view.colour(colour)[..., 0] > 164) != (seen == 1.5 * factor)) < 0.005
        points = view.points(draw_points(depth, 200, random))
        assert np.mean(points[points > 0] == seen[points > 0]) > 0.85


def test_zooming_in_brings_the_scene_nearer(random):
    view = View((480, 640), settings("paper"), random)
    assert view.scale > 0.5
    assert view.depth_factor == pytest.approx(0.5 / view.scale)


@pytest.mark.parametrize("shape", [(240, 320), (10, 700)])
def test_previews_share_one_shape_and_scale_depth_as_training_does(tmp_path, shape):
    write_scene(tmp_path, [scene_frame(shape=shape), scene_frame()])
    previews = data.test_data(tmp_path, settings("small", data__depth_scale=(2, 8))).previews()
    assert [item.truth.shape for item in previews] == [(240, 288)] * 2
    assert previews[1].truth[previews[1].truth > 0].min() == pytest.approx(4 * 1.5)


@pytest.mark.parametrize(("scale", "warned"), [(1, True), (8, False)])
def test_data_that_misses_the_planes_draws_a_warning_until_it_is_scaled(tmp_path, monkeypatch, scale, warned):
    warnings = []
    monkeypatch.setattr(data.log, "warning", lambda message, *values: warnings.append(message % values))
    write_scene(tmp_path, [(scene_frame()[0], np.full((48, 64), 0.4))])
    found = data.training_data(tmp_path, settings(data__depth_scale=(scale, scale)))
    assert found.facts["median_depth"] == pytest.approx(0.4 * scale)
    assert any("network.max_depth" in message for message in warnings) == warned
