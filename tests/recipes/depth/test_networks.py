import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from calotype.engine.runtime.device import Runtime
from calotype.engine.step.update import Updater
from calotype.recipes.depth.data import Item
from calotype.recipes.depth.networks import KINDS
from calotype.recipes.depth.networks.costdcnet import CostDCNet
from calotype.recipes.depth.networks.neighbours import Neighbours
from calotype.recipes.depth.networks.sparse import SparseConvolution, find_sites
from calotype.recipes.depth.prediction import DepthModel
from calotype.recipes.depth.training import Depth
from tests.recipes.depth.frames import settings

both_readouts = pytest.mark.parametrize("kind", ["published", "blend"])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def sparse_depth(*shape, share=0.05):
    return (1 + 3 * torch.rand(shape)) * (torch.rand(shape) < share)


def colours(*shape):
    return torch.randint(256, (*shape, 3), dtype=torch.uint8)


@pytest.mark.parametrize("stride", [1, 2])
def test_a_sparse_convolution_equals_a_dense_one_at_its_sites(stride):
    sites, rows = find_sites(sparse_depth(2, 9, 12, share=0.5), 6, 0.7)
    centres, layer = sites.halved() if stride == 2 else sites, SparseConvolution(1, 5)
    kernel = layer.kernel.view(3, 3, 3, 1, 5).permute(4, 3, 2, 1, 0)
    dense = functional.conv3d(sites.dense(rows), kernel, stride=(1, stride, stride), padding=1)
    expected = dense.movedim(1, 4)[centres.cells.unbind(1)]
    torch.testing.assert_close(layer.convolve(rows, sites.neighbours(centres, stride)), expected)


@both_readouts
@pytest.mark.parametrize("points", [0, 1, 2])
def test_every_norm_runs_once_and_every_weight_has_a_gradient_however_few_the_points(kind, points):
    network, calls = KINDS[kind](settings().network), []
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d)]
    for norm in norms:
        norm.register_forward_hook(lambda module, *_: calls.append(module))
    depth = torch.zeros(1, 29, 29)
    depth[0, 5, 5 : 5 + points] = 2
    network(colours(1, 29, 29), depth).sum().backward()
    assert sorted(map(id, calls)) == sorted(map(id, norms))
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())
    assert all(buffer.isfinite().all() for buffer in network.buffers())


@both_readouts
def test_samples_never_mix(kind):
    network = KINDS[kind](settings().network).eval()
    colour, depth = colours(3, 37, 42), sparse_depth(3, 37, 42, share=0.01)
    torch.testing.assert_close(network(colour, depth)[1:2], network(colour[1:2], depth[1:2]))


def test_neighbours_are_the_nearest_measurements():
    depth = sparse_depth(1, 32, 48, share=0.02)
    near = Neighbours.find(depth, 5)
    expected = torch.cdist(near.centres, depth[0].nonzero().float()).topk(5, largest=False).values
    torch.testing.assert_close(near.offset[0].norm(dim=-1), expected, rtol=0, atol=0.04)
    assert near.at_points(depth[:, None]).min() >= 1


@pytest.mark.parametrize("share", [0.002, 0.02, 1])
def test_a_blend_of_equal_measurements_is_that_depth_even_past_the_last_plane(share):
    depth = (sparse_depth(1, 33, 47, share=share) > 0) * 12.0
    dense = KINDS["blend"](settings().network).eval()(colours(1, 33, 47), depth)
    torch.testing.assert_close(dense, torch.full_like(depth, 12))


def test_the_loss_covers_only_pixels_with_a_true_depth():
    model = DepthModel(settings(batch_size=2, loss__l1=2, loss__mse=3), {"median_depth": 2.0})
    sparse, truth = torch.zeros(2, 2, 32, 32)
    sparse[:, 3, 3] = 2  # One point makes a prediction of 2 everywhere.
    truth[0, 0, :3], truth[1, 0, 0] = 3, 5
    losses = Updater(Depth(model), Runtime()).update([Item(colours(2, 32, 32), sparse, truth)], step=1).losses
    assert losses["generator/l1"] == pytest.approx(2 * np.mean([1, 1, 1, 3]))
    assert losses["generator/mse"] == pytest.approx(3 * np.mean([1, 1, 1, 9]))


def test_the_published_sizes():
    network = CostDCNet(settings("paper").network)
    parts = network.image_encoder, network.point_encoder, network.unet
    needless_biases = 5 * (64 + 96 + 128)
    sizes = [sum(parameter.numel() for parameter in part.parameters()) for part in parts]
    assert sizes == [1_031_664 - needless_biases, 359_872, 508_624]
