import numpy as np
import pytest
import torch
from PIL import Image

from calotype.errors import UsageError
from calotype.nn.pictures import signed_from_pixels
from calotype.recipes.reenact.moves import head_move, positions

kinds = pytest.mark.parametrize("kind", ["published", "warp"])


def difference(first, second):
    return np.abs(np.asarray(first, int) - second).max()


@kinds
def test_a_clip_gives_what_its_frames_give_one_by_one(kind, predictor, faces):
    model, (source, *frames) = predictor(kind), faces(7)
    whole = model.predict(source, np.stack(frames))
    assert whole.shape == (6, 32, 32, 3)
    assert difference(whole, np.stack([model.predict(source, frame) for frame in frames])) <= 1
    assert difference(whole[0], whole[5]) > 1


def test_large_frames_are_drawn_one_at_a_time_to_the_same_effect(predictor, faces):
    model, (source, *frames) = predictor("published"), faces(7)
    in_batches = model.predict(source, np.stack(frames), relative=True)
    assert model.generator.frames_per_batch() == 4
    model.generator.largest_map = 64 * 256**2  # As at the published size.
    assert model.generator.frames_per_batch() == 1
    assert difference(model.predict(source, np.stack(frames), relative=True), in_batches) <= 1


@kinds
def test_folding_changes_nothing_and_bfloat16_little(kind, predictor, faces):
    plain = predictor(kind, optimized=False).predict(*faces(2))
    assert difference(predictor(kind).predict(*faces(2)), plain) <= 1
    assert difference(predictor(kind, precision="bf16").predict(*faces(2)), plain) <= 12


@kinds
def test_the_result_has_the_size_and_type_of_the_source(kind, predictor, faces):
    source, driver = faces(2, 50)
    result = predictor(kind).predict(Image.fromarray(source[:45]), driver)
    assert isinstance(result, Image.Image)
    assert result.size == (50, 45)


def test_each_driver_lends_only_its_own_part(predictor, faces):
    model, (source, driver) = predictor("warp"), faces(2)
    expression, pose = (model.predict(source, driver, mode=mode) for mode in ("expression", "pose"))
    assert difference(model.predict(source, driver, pose=source), expression) <= 1
    assert difference(model.predict(source, source, pose=driver), pose) <= 1
    assert difference(expression, pose) > 1


def test_a_warp_driven_by_its_source_keeps_every_pixel_of_a_larger_picture(predictor, faces):
    model = predictor("warp")
    (source,) = faces(1, 96)
    portrait = model.encode(source[None])
    motion = portrait.motion.clone()
    assert difference(model.transfer(portrait, motion, motion, mode="both")[0], source) == 0


def test_a_warp_follows_its_points_exactly_when_they_move_as_one(predictor):
    networks = predictor("warp").generator
    grid, move = positions(torch.zeros(1), 32, 32), torch.tensor([[0.5, -0.3, 0.8, 0.4]])
    # A picture of its own coordinates shows where each pixel was read.
    (portrait,) = networks.encode(torch.cat([grid, grid[..., :1]], -1).permute(2, 0, 1)[None])
    points, expression = networks.split(portrait.motion)
    portrait.own = torch.cat([head_move(points, move).flatten(1), expression], 1)
    portrait.expression = portrait.own
    read = portrait.with_pose(portrait.motion).image[0, :2].permute(1, 2, 0)
    torch.testing.assert_close(read[8:-8, 8:-8], head_move(grid, move)[0, 8:-8, 8:-8], atol=0.01, rtol=0)


@kinds
def test_the_graph_computes_the_three_modes(kind, predictor, faces):
    model, (source, driver) = predictor(kind), faces(2)
    graph = model.graph()
    outputs = graph.module(torch.tensor(source[None]), torch.tensor(driver[None]))
    for mode, output in zip(graph.outputs, outputs, strict=True):
        assert difference((255 * output[0]).round(), model.predict(source, driver, mode=mode)) <= 1


@kinds
def test_a_changed_portrait_knows_its_motion(kind, predictor, faces):
    networks = predictor(kind).generator
    source, driver = networks.encode(*signed_from_pixels(torch.tensor(np.stack(faces(2)))).split(1))
    result = source.with_expression(driver.motion).with_pose(driver.motion)
    expected = driver.motion if kind == "warp" else networks.encode(result.image)[0].motion
    torch.testing.assert_close(result.motion, expected)


def test_wrong_calls(predictor, faces):
    model, frames = predictor("published"), np.stack(faces(3))
    with pytest.raises(UsageError, match="Unknown mode 'exp'"):
        model.predict(frames[0], frames[1], mode="exp")
    with pytest.raises(UsageError, match="takes one driver"):
        model.predict(*frames, mode="pose")
    with pytest.raises(UsageError, match="3 frames, but `pose` has 2"):
        model.predict(frames[0], frames, frames[:2])
    with pytest.raises(UsageError, match="at least one frame"):
        model.predict(frames[0], frames[:0])
