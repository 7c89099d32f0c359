from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from calotype.engine.runtime.cpu_kernels import fast_convolutions
from calotype.engine.runtime.device import Runtime
from calotype.nn import packed
from calotype.nn.convolution_shapes import Shape
from calotype.nn.winograd import convolution, routing
from calotype.nn.winograd.choice import faster_convolution
from calotype.nn.winograd.convolution import Convolution

pytestmark = pytest.mark.skipif(not packed.IS_AVAILABLE, reason="it needs oneDNN on x86")


def noise(*shape):
    return torch.randn(shape).to(memory_format=torch.channels_last)


def pair(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def assert_near(found, expected):
    for ours, exact in zip(found, expected, strict=True):
        torch.testing.assert_close(ours.double(), exact.double(), rtol=0, atol=1e-4 * exact.abs().max().item())


@pytest.fixture
def calls(monkeypatch):
    """Sends every convolution that can go to Winograd's method, and lists what it was asked for."""
    asked = []

    class Watched(Convolution):
        def __getattribute__(self, name):
            if name in ("forward", "transposed", "weight_gradient"):
                asked.append(name)
            return super().__getattribute__(name)

        def unpacked(self, *given, transposed):
            asked.append("transposed" if transposed else "forward")
            return super().unpacked(*given, transposed=transposed)

    monkeypatch.setattr(routing, "faster_convolution", lambda shape, *_, **__: Watched(shape, 4))
    torch.manual_seed(0)
    return asked


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.integers(1, 3), pair(1, 23), pair(1, 9), pair(1, 3), pair(0, 5), st.integers(1, 6), st.integers(1, 9))
def test_any_shape_in_any_strips_equals_the_direct_sums(count, sides, kernel, stride, padding, block, strip):
    shape = Shape((count, 3, *sides), (2, 3, *kernel), stride, padding)
    assume(min(shape.outputs) > 0)
    torch.manual_seed(0)
    images, weight, gradient, bias = noise(*shape.images), noise(*shape.weight), noise(*shape.outputs), torch.randn(2)
    leaves = [each.double().requires_grad_() for each in (images, weight)]
    exact = functional.conv2d(*leaves, bias.double(), stride, padding)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(convolution, "_NUMBERS_PER_STRIP", 64 * strip)
        patch.setattr(convolution, "_KERNEL_NUMBERS_PER_PART", 10**strip)
        ours = Convolution(shape, block)
    found = (
        ours.forward(images, ours.kernels(weight), bias),
        ours.transposed(gradient, ours.kernels(weight, transposed=True)),
        ours.unpacked(images, weight, bias, transposed=False),
        ours.unpacked(gradient, weight, None, transposed=True),
        ours.weight_gradient(images, gradient),
    )
    of_images, of_weight = torch.autograd.grad(exact, leaves, gradient.double())
    for result, expected in zip(found, [exact, of_images, exact, of_images, of_weight], strict=True):
        torch.testing.assert_close(result.double(), expected, rtol=0, atol=1e-3)


LAYERS = {
    "plain": lambda: nn.Conv2d(4, 6, 3, padding=1),
    "strided": lambda: nn.Conv2d(4, 6, (5, 4), 2, bias=False),
    "transposed": lambda: nn.ConvTranspose2d(4, 6, 5, 2, 2, output_padding=1),
    "reflected": lambda: nn.Conv2d(4, 6, 3, padding=1, padding_mode="reflect"),
}


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("packs", [False, True])
def test_layers_differentiate_twice_as_in_pytorch(calls, name, packs, monkeypatch):
    monkeypatch.setattr(routing, "HAS_AVX512", packs)
    layer, images = LAYERS[name]().to(memory_format=torch.channels_last), noise(2, 4, 13, 10).requires_grad_()

    def run():
        result = layer(images)
        (slope,) = torch.autograd.grad(result.sin().sum(), images, create_graph=True)
        return result, slope, *torch.autograd.grad(slope.square().sum(), [images, *layer.parameters()])

    expected = run()
    assert not calls
    with fast_convolutions():
        found = run()
    assert set(calls) == {"forward", "transposed", "weight_gradient"}
    assert found[0].is_contiguous(memory_format=torch.channels_last)
    assert_near(found, expected)


def test_only_the_gradients_asked_for_are_computed(calls):
    layer, images = LAYERS["plain"](), noise(2, 4, 8, 8).requires_grad_()
    with fast_convolutions():
        layer(images).sum().backward(inputs=[images])
        assert calls == ["forward", "transposed"]
        layer(images).sum().backward(inputs=[layer.bias])
    assert calls == ["forward", "transposed", "forward"]
    assert layer.weight.grad is None
    assert layer.bias.grad.tolist() == [128] * 6


@pytest.mark.parametrize("of_weight", [False, True])
def test_each_gradient_may_come_from_either_method(monkeypatch, of_weight):
    def choose(shape, _, for_weight_gradient=False):
        return Convolution(shape, 4) if for_weight_gradient == of_weight else None

    monkeypatch.setattr(routing, "faster_convolution", choose)
    shape = Shape((1, 32, 16, 40), (32, 32, 3, 1), (1, 1), (1, 0))
    torch.manual_seed(0)
    leaves = [each.requires_grad_() for each in (noise(*shape.images), noise(*shape.weight), torch.randn(32))]
    result, gradient = functional.conv2d(*leaves, padding=shape.padding), noise(*shape.outputs)
    expected = torch.autograd.grad(result, leaves, gradient, retain_graph=True)
    with fast_convolutions():
        assert_near(torch.autograd.grad(result, leaves, gradient), expected)


def test_a_gradient_taken_under_autocast_keeps_its_precision(calls):
    images = noise(2, 4, 8, 8).requires_grad_()
    total = LAYERS["plain"]()(images).sum()
    expected = torch.autograd.grad(total, images, retain_graph=True)
    with fast_convolutions(), torch.autocast("cpu"):
        assert_near(torch.autograd.grad(total, images), expected)


@pytest.mark.parametrize(
    "run",
    [
        lambda: functional.conv2d(noise(1, 4, 9, 9), noise(4, 2, 3, 3), groups=2),
        lambda: functional.conv2d(noise(1, 4, 9, 9), noise(4, 4, 3, 3), dilation=2),
        lambda: functional.conv2d(noise(1, 4, 9, 9).double(), noise(4, 4, 3, 3).double()),
        lambda: functional.conv2d(noise(0, 4, 9, 9), noise(4, 4, 3, 3)),
        lambda: functional.conv2d(torch.randn(1, 4, 9, 9), torch.randn(4, 4, 3, 3)),
        lambda: functional.conv2d(noise(1, 4, 9, 9).mT, torch.randn(4, 4, 3, 3)),
        lambda: functional.conv2d(torch.randn(9, 9, 4).permute(2, 0, 1)[None], torch.randn(4, 4, 3, 3)),
        lambda: functional.conv1d(torch.randn(1, 4, 9), torch.randn(4, 4, 3)),
        lambda: functional.conv3d(torch.randn(1, 4, 5, 5, 5), torch.randn(4, 4, 3, 3, 3)),
        lambda: ThreadPoolExecutor().submit(functional.conv2d, noise(1, 4, 9, 9), noise(4, 4, 3, 3)).result(),
    ],
    ids=[
        "groups",
        "dilation",
        "float64",
        "empty",
        "channels first",
        "sideways",
        "lone image",
        "1D",
        "3D",
        "another thread",
    ],
)
def test_other_convolutions_are_left_to_pytorch(calls, run):
    with fast_convolutions():
        assert run().shape[1] == 4
    assert not calls


@pytest.mark.parametrize(
    ("weight", "bias", "options", "message"),
    [
        ((4, 3, 3, 3), 4, {}, "to have 3 channels"),
        ((4, 4, 3, 3), 1, {}, "expected bias"),
        ((4, 4, 11, 3), 4, {}, "Kernel size can't be greater"),
        ((4, 4, 3, 3), 4, {"stride": 0}, "stride"),
        ((4, 4, 3, 3), 4, {"padding": -1}, "negative padding"),
    ],
)
def test_a_wrong_call_gets_pytorchs_own_error(calls, weight, bias, options, message):
    with fast_convolutions(), pytest.raises(RuntimeError, match=message):
        functional.conv2d(noise(1, 4, 9, 9), noise(*weight), torch.zeros(bias), **options)


@pytest.mark.parametrize(
    ("images", "weight", "faster"),
    [
        ((1, 64, 256, 256), (64, 64, 5, 5), True),
        ((2, 512, 32, 32), (512, 512, 3, 3), True),
        ((1, 512, 4, 4), (512, 512, 3, 3), False),
        ((1, 3, 256, 256), (64, 3, 3, 3), False),
        ((8, 256, 64, 64), (256, 256, 1, 1), False),
    ],
)
def test_wide_layers_on_large_maps_are_chosen(images, weight, faster):
    assert bool(faster_convolution(Shape(images, weight, (1, 1), (1, 1)), threads=1)) == faster


def test_with_fresh_kernels_it_must_gain_more():
    deep = Shape((2, 512, 8, 8), (512, 512, 3, 3), (1, 1), (1, 1))
    assert faster_convolution(deep, 1, is_ready=True) and not faster_convolution(deep, 1)


def test_torch_compile_does_not_trace_the_kernels(calls):
    layer, images, graphs = LAYERS["plain"](), noise(1, 4, 8, 8), []
    unseen = torch.compiler.disable(layer.forward, recursive=False)

    def record(graph, _):
        graphs.append(graph.code)
        return graph

    with fast_convolutions():
        torch.compile(lambda images: unseen(images).sin(), backend=record)(images)
    assert calls == ["forward"]
    assert "sin" in "".join(graphs) and "embedding_bag" not in "".join(graphs)


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="PyTorch 2.16 has dropped it")
@pytest.mark.filterwarnings("ignore:.*torch.jit.trace.*")
def test_jit_tracing_sees_a_plain_convolution(calls):
    with fast_convolutions():
        traced = torch.jit.trace(LAYERS["plain"](), noise(1, 4, 8, 8), check_trace=False)
    assert not calls and "convolution" in str(traced.graph)


def test_only_an_optimized_runtime_uses_our_kernels(calls):
    for optimized, expected in ((False, []), (True, ["forward"])):
        with Runtime(optimized=optimized).fast_cpu_kernels():
            LAYERS["plain"]()(noise(1, 4, 8, 8))
        assert calls == expected
