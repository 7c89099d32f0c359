"""What replaces a slow kernel gives its values and gradients."""

import pytest
import torch
from torch.nn import functional

from calotype.nn import elementwise
from calotype.nn.augmentation import where_samples
from calotype.nn.inference import fast_inference
from calotype.nn.muon import muon_direction
from calotype.nn.sampling import bilinear
from calotype.nn.thin import thin_conv2d


def assert_same(ours, theirs, *inputs):
    inputs = [each.requires_grad_() for each in inputs]
    results = [[result := run(*inputs), *torch.autograd.grad(result.sin().sum(), inputs)] for run in (ours, theirs)]
    torch.testing.assert_close(*results, atol=2e-5, rtol=2e-5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (lambda x: elementwise.elu_(x.clone()), functional.elu),
        (lambda x: elementwise.elu_(x.contiguous().clone()), functional.elu),
        (lambda x: elementwise.log1p(x.abs()), lambda x: x.abs().log1p()),
        (elementwise.tanh, torch.tanh),
    ],
)
def test_elementwise_functions(ours, theirs, dtype):
    values = torch.linspace(-100, 100, 3 * 2**16, dtype=dtype).view(1, 256, 256, 3).movedim(3, 1)
    assert_same(ours, theirs, values)


@pytest.mark.parametrize(("outputs", "taps", "width"), [(1, 3, 32), (1, 1, 6), (3, 5, 8), (3, 3, 7), (20, 3, 4)])
def test_thin_convolution(outputs, taps, width):
    torch.manual_seed(0)
    inputs = torch.randn(2, 4, 8, width), torch.randn(outputs, 4, taps, taps), torch.randn(outputs)
    assert_same(thin_conv2d, lambda *given: functional.conv2d(*given, padding="same"), *(x.double() for x in inputs))


def sampled_in_prediction(*arguments):
    with torch.no_grad(), fast_inference(torch.nn.Identity()):
        return bilinear(*arguments)


@pytest.mark.parametrize("padding", ["zeros", "border"])
@pytest.mark.parametrize(("count", "height", "width"), [(1, 5, 9), (3, 8, 6), (3, 1, 1)])
def test_sampling_whole_pixels(padding, count, height, width):
    torch.manual_seed(0)
    maps, grid = torch.randn(count, 16, height, width), torch.randn(3, 7, 4, 2)
    grid[0, 0, :, 0] = torch.tensor([-1, 1, 1e6, -1e6])
    expected = functional.grid_sample(maps.expand(3, -1, -1, -1), grid, padding_mode=padding, align_corners=False)
    found = sampled_in_prediction(maps, grid, padding)
    assert found.is_contiguous(memory_format=torch.channels_last)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(bilinear(maps, grid, padding), expected)


def test_sampling_half_precision_gives_full():
    maps, grid = torch.randn(1, 16, 300, 300).bfloat16(), torch.randn(1, 4, 4, 2).bfloat16()
    torch.testing.assert_close(
        sampled_in_prediction(maps, grid), bilinear(maps.float(), grid.float()), atol=1e-3, rtol=0
    )


def test_sampling_at_a_place_that_is_no_number_spoils_only_that_pixel():
    found = sampled_in_prediction(torch.ones(1, 16, 4, 4), torch.tensor([[[[torch.nan, 0], [0, 0]]]]))
    assert found[..., 0].isnan().all() and (found[..., 1] == 1).all()


@pytest.mark.parametrize("rank", [2, 100])
@pytest.mark.parametrize("shape", [(24, 24, 3, 3), (40, 2, 2, 2), (32, 32), (6, 5, 7)])
def test_muon_takes_each_singular_value_through_five_quintics(shape, rank):
    torch.manual_seed(0)
    matrix = torch.randn(shape[0], rank) @ torch.randn(rank, torch.Size(shape[1:]).numel())
    left, values, right = torch.linalg.svd(matrix.double() / matrix.norm(), full_matrices=False)
    for _ in range(5):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    expected = 0.2 * max(matrix.shape) ** 0.5 * (left * values) @ right
    found = muon_direction({}, matrix.view(shape), (0.9, 0.99))
    torch.testing.assert_close(found, expected.float().view(shape), atol=1e-4, rtol=0)


def test_choosing_samples_is_exact():
    chosen, (first, second) = torch.tensor([True, False, True]), 1e3 * torch.randn(2, 3, 2, 5, 5)
    assert torch.equal(where_samples(chosen, first, second), torch.where(chosen[:, None, None, None], first, second))
