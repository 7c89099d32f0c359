import json

import numpy as np
import pytest
import torch
from PIL import Image

import calotype
from calotype.errors import CalotypeError
from calotype.recipes.depth import prediction, scoring
from calotype.recipes.depth.augmentation import draw_points
from calotype.recipes.depth.data import Item
from calotype.recipes.depth.networks import fitting
from calotype.recipes.depth.scoring import fill_linear, fill_nearest, metrics
from tests.recipes.depth.frames import counts, save, scene_frame, write_scene


@pytest.fixture(scope="module")
def model(tiny_model):
    return calotype.load(tiny_model, device="cpu", precision="fp32")


@pytest.fixture
def seen(model):
    """The depth maps that reach the network."""
    inputs = []
    with model.network.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[1][0].numpy())):
        yield inputs


@pytest.fixture
def predict(cli, tiny_model, tmp_path, random):
    colour, depth = scene_frame()
    save(tmp_path / "photo.png", colour)
    save(tmp_path / "points.png", counts(draw_points(depth, 20, random)))

    def run(out, *flags, color="photo.png", depth="points.png"):
        inputs = ["--color", tmp_path / color, "--depth", tmp_path / depth]
        return cli("predict", "depth", *inputs, "--model", tiny_model, "--out", tmp_path / out, *flags)

    return run


def pixels(path):
    return np.array(Image.open(path))


def test_dense_input_is_thinned_and_its_measurements_are_kept(model, seen):
    colour, truth = scene_frame(shape=(96, 128))
    holed = truth.copy()
    holed[60:80, 80:100], holed[0, :3] = 0, (np.nan, np.inf, -1)
    dense = model.predict(colour, holed)
    assert np.count_nonzero(seen[0]) == round(500 * 96 * 128 / (228 * 304))
    assert np.array_equal(dense[holed == truth], truth[holed == truth])
    np.testing.assert_allclose(dense, truth, atol=0.06)
    model.predict(colour, truth * 5, raw=True)
    np.testing.assert_array_equal(seen[1], truth * 5)


@pytest.mark.parametrize("scale", [0.05, 20])
def test_depth_out_of_range_is_scaled_there_and_back(model, seen, random, scale):
    colour, truth = scene_frame()
    sparse = draw_points(truth, 20, random)
    dense = model.predict(colour, sparse * scale)
    assert np.median(seen[0][sparse > 0]) == pytest.approx(model.facts["median_depth"], rel=1e-4)
    np.testing.assert_allclose(dense / scale, model.predict(colour, sparse), rtol=0.01)


def test_a_stray_far_reading_does_not_squeeze_the_rest():
    depth = np.full(500, 3.0)
    depth[0] = 65.535
    assert fitting.range_factor(depth, 2.7, 10) == 1


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (29, 29), (31, 45), (701, 903)])
def test_any_size(model, shape):
    sparse = np.zeros(shape, np.float32)
    sparse[-1, -1] = 2
    dense = model.predict(np.zeros((*shape, 3), np.uint8), sparse)
    np.testing.assert_allclose(dense, np.full(shape, 2), rtol=1e-5)


@pytest.mark.parametrize(
    ("shape", "points", "factor"),
    [((240, 320), 50, 1), ((480, 640), 500, 2), ((480, 640), 5000, 1), ((1080, 1920), 10**6, 2)],
)
def test_frames_shrink_until_their_points_are_as_close_as_in_training(shape, points, factor):
    depth = np.zeros(shape, np.float32)
    depth.flat[:points] = 1
    assert fitting.shrink_factor(depth, 500) == factor


def test_shrinking_never_blends_depth():
    depth = np.float32([[1, 1, 1, 0, 0, 0, 7], [1, 5, 1, 0, 0, 0, 0], [1, 1, 1, 0, 0, 3, 0]])
    assert fitting.shrink(np.zeros((3, 7, 3), np.uint8), depth, 3)[1].tolist() == [[5, 3, 7]]


def test_raw_tiles_join_up(model, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_PIXELS", 1000)
    monkeypatch.setattr(prediction, "_TILE", 64)
    monkeypatch.setattr(prediction, "_TILE_MARGIN", 32)
    monkeypatch.setattr(model.network, "forward", lambda colour, depth: depth + colour[..., 0])
    depth = torch.rand(130, 70, generator=torch.Generator().manual_seed(0)).numpy() + 1
    colour = scene_frame(shape=depth.shape)[0]
    assert np.array_equal(model.predict(colour, depth, raw=True), depth + colour[..., 0])


def test_python_takes_pillow_images_and_integer_units(model, random):
    colour, truth = scene_frame()
    sparse = draw_points(truth, 20, random)
    found = model.predict(Image.fromarray(colour), Image.fromarray(counts(sparse, 5000)), units=5000)
    np.testing.assert_allclose(found, model.predict(colour, sparse), atol=1e-4)
    for depth, message in [
        (sparse * 0, "no depth"),
        (sparse[1:], "64x47"),
        (colour[..., 0], "8 bits"),
        (sparse * 1000, "units"),
    ]:
        with pytest.raises(CalotypeError, match=message):
            model.predict(colour, depth)


def test_the_three_formats_hold_one_result(predict, tmp_path):
    (tmp_path / "camera.txt").write_text("50 0 32\n0 40 24\n0 0 1\n")
    for out in ("dense.png", "dense.npy", "dense.ply"):
        result = predict(out, "--units", 500, "--intrinsics", tmp_path / "camera.txt")
        assert result.code == 0 and ("--intrinsics is not used" in result.err) == (out != "dense.ply")
    png, metres, points = (
        pixels(tmp_path / "dense.png"),
        np.load(tmp_path / "dense.npy"),
        pixels(tmp_path / "points.png"),
    )
    assert png.dtype == np.uint16 and png.all()
    assert np.array_equal(png[points > 0], points[points > 0])
    np.testing.assert_allclose(png / 500, metres, atol=1.01e-3)
    body = (tmp_path / "dense.ply").read_bytes().partition(b"end_header\n")[2]
    cloud = np.frombuffer(body, [("xyz", "<f4", 3), ("rgb", "u1", 3)]).reshape(48, 64)
    np.testing.assert_allclose(cloud["xyz"][4, 42], np.multiply([0.2, -0.5, 1], metres[4, 42]), rtol=1e-6)
    assert np.array_equal(cloud["rgb"], scene_frame()[0])


def test_metres_in_are_not_rounded_to_whole_metres_out(predict, tmp_path):
    np.save(tmp_path / "metres.npy", scene_frame()[1])
    assert "millimetres" in predict("dense.png", "--units", 1, depth="metres.npy").err
    assert np.array_equal(pixels(tmp_path / "dense.png"), counts(scene_frame()[1]))


def test_a_folder_goes_on_past_bad_frames(predict, tmp_path):
    write_scene(tmp_path, [scene_frame(seed) for seed in range(4)])
    save(tmp_path / "depth/1.png", np.zeros((48, 64), np.uint16))
    (tmp_path / "rgb/2.png").unlink()
    result = predict("out", "--preview", tmp_path / "views", color="rgb", depth="depth")
    assert result.code == 1
    assert "no depth at all" in result.err and "has no colour image" in result.err
    for folder in ("out", "views"):
        assert sorted(path.name for path in (tmp_path / folder).iterdir()) == ["0.png", "3.png"]
    assert np.array_equal(pixels(tmp_path / "out/3.png"), counts(scene_frame(3)[1]))
    assert pixels(tmp_path / "views/3.png").shape == (48, 64, 3)


@pytest.mark.parametrize(
    ("depth", "message"),
    [
        (np.zeros((48, 64), np.uint16), "no depth at all"),
        (np.full((24, 40), 2000, np.uint16), "is 40x24"),
        (np.full((96, 128), 2000, np.uint16), "is 128x96"),
        (np.full((48, 64), 200, np.uint8), "8 bits"),
        (np.full((48, 64), 3, np.uint16), "Set --units"),
    ],
)
def test_bad_depth_is_named(predict, tmp_path, depth, message):
    save(tmp_path / "bad.png", depth)
    result = predict("dense.png", depth="bad.png")
    assert result.code == 1
    assert message in " ".join(result.err.split()) and "bad.png" in result.err
    assert not (tmp_path / "dense.png").exists()


def test_wrong_calls_write_nothing(predict, tmp_path):
    (tmp_path / "old.png").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments, message in [
        (["photo.png", "--overwrite"], "is an input"),
        (["points.png", "--overwrite"], "is an input"),
        (["old.png"], "already exists"),
        (["new.png", "--preview", tmp_path / "old.png"], "already exists"),
        (["new.png", "--preview", tmp_path / "new.png"], "would both write"),
        (["new.jpg"], ".png .npy .ply"),
        (["new.obj"], ".png .npy .ply"),
        (["new.ply"], "--intrinsics"),
        (["new.png", "--units", "0"], "above 0"),
        (["new.png", "--confidence", tmp_path / "new.png"], "would both write"),
        (["new.png", "--confidence", tmp_path / "sure.jpg"], ".png .npy"),
        (["new.ply", "--min-confidence", "50"], "from 0 to 1"),
    ]:
        result = predict(*arguments)
        assert result.code and message in " ".join(result.err.split())
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_eval_scores_only_the_holes_beside_both_baselines(cli, tiny_model, tmp_path):
    ramp = np.broadcast_to(np.linspace(2, 3, 101), (80, 101))
    write_scene(tmp_path, [(np.zeros((80, 101, 3), np.uint8), ramp)], units=5000)
    flags = ["--holes", 1, "--units", 5000, "--json"]
    result = json.loads(cli("eval", "depth", "--model", tiny_model, "--data", tmp_path, *flags).out)
    assert list(result["scores"]) == ["rmse", "mae", "irmse", "imae", "rel", "delta1", "delta2", "delta3", "doubted"]
    assert result["count"] == 1
    assert result["baselines"]["linear"]["rmse"] == pytest.approx(0, abs=1e-5)
    assert 0.01 < result["baselines"]["nearest"]["rmse"] < 0.12
    raw = json.loads(cli("eval", "depth", "--model", tiny_model, "--data", tmp_path, *flags, "--raw").out)
    assert raw["baselines"] == result["baselines"] and raw["scores"] != result["scores"]


def test_each_frames_baselines_are_worked_out_once(model, monkeypatch):
    filled = []
    monkeypatch.setattr(scoring, "fill_linear", lambda sparse: filled.append(sparse) or sparse)
    scorer, colour = scoring.DepthScorer(model, None, in_training=True), torch.zeros(1, 32, 32, 3, dtype=torch.uint8)
    batches = [Item(colour, torch.full((1, 32, 32), 2.0), torch.full((1, 32, 32), true)) for true in (3.0, 5.0, 3.0)]
    assert [scorer.measure(batch)["linear/mae"].item() for batch in batches] == [1, 3, 1]
    assert len(filled) == 2


def test_a_model_that_knows_scattered_points_says_when_it_gets_others(model, predict, tmp_path, random):
    colour, truth = scene_frame(shape=(228, 304))
    save(tmp_path / "large.png", colour)
    inputs = {"usual": draw_points(truth, 500, random) * 0.3, "few": draw_points(truth, 86, random)}
    inputs["line"] = truth * (np.arange(228) == 100)[:, None]
    for name, sparse in inputs.items():
        np.save(tmp_path / f"{name}.npy", sparse)
        said = " ".join(predict(f"{name}.png", color="large.png", depth=f"{name}.npy").err.split())
        assert ("leave out --model" in said) == (name != "usual")
        assert "range" not in said and "metres" not in said


def test_dense_input_is_not_returned_in_silence(predict, tmp_path):
    save(tmp_path / "whole.png", counts(scene_frame()[1]))
    assert "has no holes" in predict("same.png", depth="whole.png").err


def test_a_model_without_trust_rejects_lone_readings(model, random):
    colour, truth = scene_frame()
    sparse = draw_points(truth, 300, random)
    sparse[40, 50] = 9
    assert model.predict(colour, sparse)[40, 50] == 9
    assert model.predict(colour, sparse, reject_outliers=True)[40, 50] == pytest.approx(truth[40, 50], rel=0.05)


def test_the_doubted_share_by_hand():
    truth, dense, confidence = np.ones((3, 4, 5))
    dense[0, :3], confidence[0, 1:3] = (2, 3, 1), 0
    assert scoring.doubted_share(prediction.Completion(dense, confidence), truth) == pytest.approx(4 / 5)


def test_metrics_by_hand():
    found = metrics(np.float32([2, 0, 3, 9]), np.float32([2, 1, 2, 0]))
    expected = [(2 / 3) ** 0.5, 2 / 3, (37 / 108) ** 0.5, 7 / 18, 1 / 2, 1 / 3, 2 / 3, 2 / 3]
    assert list(found.values()) == pytest.approx(expected)


def test_baselines_cope_with_points_on_one_line():
    sparse = np.float32([[1, 0, 0, 4], [0, 0, 0, 0]])
    assert fill_linear(sparse).tolist() == fill_nearest(sparse).tolist() == [[1, 1, 4, 4]] * 2
