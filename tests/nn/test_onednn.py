import ctypes
import platform

import pytest
import torch

from calotype.engine.runtime.cpu_kernels import fast_convolutions

M_PERTURB = -6


@pytest.fixture
def nan_in_fresh_memory():
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_PERTURB, 256)  # New blocks are filled with the complement of its low byte.
    yield
    mallopt(M_PERTURB, 0)


@pytest.mark.parametrize(
    ("sides", "kernel", "stride"),
    [((1, 1), 3, 4), ((3, 3), 5, 4), ((8, 1), 3, 2), ((2, 4, 9), 3, 1), ((4, 1, 7), 3, 2)],
)
def test_bfloat16_weight_gradients_of_small_maps_are_right(nan_in_fresh_memory, sides, kernel, stride):
    torch.manual_seed(0)
    axes = len(sides)
    images, weight = torch.randn(2, 16, *sides).bfloat16(), torch.randn(16, 16, *[kernel] * axes).bfloat16()

    def gradient(dtype):
        leaf = weight.detach().to(dtype).requires_grad_()
        layout = [stride] * axes, [kernel // 2] * axes, [1] * axes, False, [0] * axes, 1
        torch.convolution(images.to(dtype), leaf, None, *layout).sum().backward()
        return leaf.grad.double()

    with fast_convolutions():
        torch.testing.assert_close(gradient(torch.bfloat16), gradient(torch.float64), rtol=0.01, atol=0.01)
