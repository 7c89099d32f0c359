"""What holds for the universal network by construction, whatever its weights."""

import numpy as np
import pytest
import torch

from calotype.recipes.depth.networks.candidates import CELL, Candidates
from calotype.recipes.depth.prediction import DepthModel
from tests.recipes.depth.frames import scene_frame, settings


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    model = DepthModel(settings("universal", network__unet_widths=(8, 8, 8), network__blend_width=8), {})
    for parameter in model.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    return model


def batch(samples, share=0.02):
    torch.manual_seed(1)
    shape = (samples, 37, 42)
    return torch.randint(256, (*shape, 3), dtype=torch.uint8), (1 + torch.rand(shape)) * (torch.rand(shape) < share)


def test_the_first_candidate_is_the_nearest_reading():
    depth = torch.zeros(1, 1, 40, 64)
    depth[0, 0, [1, 9, 22, 38], [60, 2, 31, 17]] = torch.tensor([1.0, 2, 3, 4])
    near = Candidates.find(depth)
    centres = torch.cartesian_prod(torch.arange(10), torch.arange(16)) * CELL + 1.5
    expected = torch.cdist(centres, depth[0, 0].nonzero().float()).amin(1)
    torch.testing.assert_close(near.offset[..., 0].norm(dim=0).flatten() * CELL, expected, atol=0.15, rtol=0)


def test_candidates_reach_across_the_gap_between_scan_lines():
    depth = torch.zeros(1, 1, 64, 64)
    depth[..., 10, :], depth[..., 50, :] = 1, 2
    near = Candidates.find(depth)
    assert set(near.read(near.own_depth)[0, 0, 6, 8].tolist()) == {1, 2}


@pytest.mark.parametrize("scale", [0.01, 70])
def test_scale_does_not_matter(model, scale):
    colour, depth = batch(1)
    plain, scaled = model.network(colour, depth), model.network(colour, depth * scale)
    torch.testing.assert_close(scaled._replace(dense=scaled.dense / scale), plain, rtol=1e-3, atol=1e-4)


def test_samples_never_mix(model):
    colour, depth = batch(3)
    torch.testing.assert_close(model.network(colour, depth).dense[1:2], model.network(colour[1:2], depth[1:2]).dense)


@pytest.mark.parametrize("share", [0, 0.001, 1])
@pytest.mark.parametrize("known", [0, 1])
def test_every_weight_has_a_finite_gradient_however_few_the_readings(model, share, known):
    colour, depth = batch(2, share)
    losses = model.network.losses(colour, depth, torch.full_like(depth, 1.5 * known))
    gradients = torch.autograd.grad(sum(term.total for term in losses.values()), list(model.parameters()))
    assert all(gradient.isfinite().all() for gradient in gradients)


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (31, 45), (2, 5000), (701, 903)])
def test_any_size(model, shape):
    sparse = np.zeros(shape, np.float32)
    sparse[-1, -1] = 2
    dense, confidence = model.predict_with_confidence(np.zeros((*shape, 3), np.uint8), sparse)
    assert dense.shape == confidence.shape == shape and dense.dtype == confidence.dtype == np.float32
    np.testing.assert_allclose(dense, 2, rtol=0.1)
    assert (dense[-1, -1], confidence[-1, -1]) == (2, 1)


@pytest.mark.parametrize("shape", [(12, 16), (8, 8), (47, 63)])
def test_smaller_depth_gives_a_result_of_the_colours_size(model, shape):
    colour, truth = scene_frame()
    assert np.median(np.abs(model.predict(colour, scene_frame(shape=shape)[1]) / truth - 1)) < 0.05
