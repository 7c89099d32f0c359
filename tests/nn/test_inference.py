import copy
import os
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn

from calotype.nn import packed
from calotype.nn.inference import convolve, derived, fast_inference
from calotype.nn.weight_forms import forms_of, keep_weights_ready
from calotype.nn.winograd import routing
from calotype.nn.winograd.convolution import Convolution

pytestmark = pytest.mark.skipif(not packed.IS_AVAILABLE, reason="it needs oneDNN on x86")

LAYERS = {
    "plain": lambda: nn.Conv2d(4, 6, 3, padding=1),
    "pointwise": lambda: nn.Conv2d(4, 6, 1),
    "strided": lambda: nn.Conv2d(4, 6, (5, 4), 2, bias=False),
    "same": lambda: nn.Conv2d(4, 6, (3, 5), padding="same"),
    "grouped": lambda: nn.Conv2d(4, 6, 3, groups=2),
    "reflected": lambda: nn.Conv2d(4, 6, 3, padding=1, padding_mode="reflect"),
    "transposed": lambda: nn.ConvTranspose2d(4, 6, 5, 2, 2, output_padding=1),
    "transposed in groups": lambda: nn.ConvTranspose2d(4, 6, 4, 2, 1, groups=2),
    "linear": lambda: nn.Sequential(nn.Flatten(0, 1), Contiguous(), nn.Linear(20, 7)),
}


class Contiguous(nn.Module):
    def forward(self, rows):
        return rows.contiguous()


def noise(*shape):
    return torch.randn(shape).to(memory_format=torch.channels_last)


def ready(layer):
    layer.to(memory_format=torch.channels_last).requires_grad_(False)
    keep_weights_ready(layer)
    return layer


def predict(run, *inputs, **options):
    with torch.no_grad(), fast_inference(inputs[0] if run is convolve else run):
        return run(*inputs, **options)


@pytest.fixture(params=["direct", "winograd"])
def made(request, monkeypatch):
    """Lists each form that is made of a weight, by either method."""
    forms, pack, kernels = [], packed.pack, Convolution.kernels
    monkeypatch.setattr(packed, "pack", lambda *given: forms.append("packed") or pack(*given))
    monkeypatch.setattr(Convolution, "kernels", lambda *given, **how: forms.append("points") or kernels(*given, **how))
    is_direct = request.param == "direct"
    monkeypatch.setattr(routing, "faster_convolution", lambda shape, *_, **__: not is_direct and Convolution(shape, 4))
    torch.manual_seed(0)
    return forms


@pytest.mark.parametrize("name", LAYERS)
def test_a_weight_is_prepared_once_and_serves_any_size(made, name):
    layer = ready(LAYERS[name]())
    for images in (noise(2, 4, 37, 20), noise(3, 4, 23, 20)):
        torch.testing.assert_close(predict(layer, images), layer(images), atol=1e-4, rtol=0)
    assert made
    made.clear()
    predict(layer, images)
    assert not made


@pytest.mark.parametrize("name", LAYERS)
def test_under_autocast_the_result_is_in_half_precision(made, name):
    layer, images = ready(LAYERS[name]()), noise(2, 4, 37, 20)
    with torch.autocast("cpu"):
        found = predict(layer, images)
    assert found.dtype == torch.bfloat16
    torch.testing.assert_close(found.float(), layer(images), atol=0.04, rtol=0)


@pytest.mark.parametrize("name", ["plain", "pointwise", "same", "reflected", "transposed"])
@pytest.mark.parametrize("relu", [False, True])
def test_the_relu_comes_before_the_sum_and_no_input_is_changed(made, name, relu):
    layer, images = ready(LAYERS[name]()), noise(2, 4, 9, 8)
    plus = torch.randn_like(layer(images))
    expected, before = (layer(images).relu() if relu else layer(images)) + plus, plus.clone()
    torch.testing.assert_close(predict(convolve, layer, images, relu=relu, plus=plus), expected, atol=1e-4, rtol=0)
    assert torch.equal(plus, before)


@pytest.mark.parametrize("relu", [False, True])
def test_in_training_it_is_the_plain_layers(relu):
    layer, images = nn.Conv2d(4, 4, 3, padding=1).double(), noise(1, 4, 5, 5).double().requires_grad_()
    assert torch.autograd.gradcheck(lambda images: convolve(layer, images, relu=relu, plus=images), images)


def test_a_float32_sum_stays_so_under_autocast():
    layer, images = ready(nn.Conv2d(4, 4, 3, padding=1)), noise(1, 4, 5, 5)
    with torch.autocast("cpu"):
        sums = convolve(layer, images, plus=images), predict(convolve, layer, images, plus=images)
    assert [each.dtype for each in sums] == [torch.float32] * 2


def test_a_layer_of_your_own_is_sped_up_too(made):
    class Doubled(nn.Module):
        def __init__(self):
            super().__init__()
            self.kernel = nn.Parameter(torch.randn(6, 4, 3, 3))

        def forward(self, images):
            return 2 * nn.functional.conv2d(images, weight=self.kernel, padding=1)

    layer, images = ready(Doubled()), noise(1, 4, 9, 9)
    torch.testing.assert_close(predict(layer, images), layer(images), atol=1e-3, rtol=0)
    assert made


def test_a_derived_weight_is_kept_until_its_source_changes():
    layer = ready(LAYERS["plain"]())
    with torch.no_grad(), fast_inference(layer):
        first, again = (derived(layer.weight, torch.neg) for _ in range(2))
        layer.weight.add_(1)
        assert first is again and torch.equal(derived(layer.weight, torch.neg), -layer.weight)


def test_few_forms_are_kept_however_many_sizes_come(made):
    layer = ready(LAYERS["plain"]())
    for side in (1, 2, 3, 4):
        predict(layer, noise(1, 4, side, side))
    assert 1 <= len(forms_of(layer.weight)._made) <= 2


def test_a_prediction_that_ends_leaves_another_its_speed(made):
    layer, images = ready(LAYERS["plain"]()), noise(1, 4, 9, 9)
    with torch.no_grad(), fast_inference(layer):
        ThreadPoolExecutor().submit(predict, layer, images).result()
        made.clear()
        layer.weight.add_(1)
        layer(images)
    assert made


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="PyTorch 2.16 has dropped it")
@pytest.mark.filterwarnings("ignore:.*torch.jit.script.*")
def test_a_scripted_layer_runs_as_it_is():
    layer, images = ready(LAYERS["plain"]()), noise(1, 4, 9, 9)
    assert torch.equal(predict(torch.jit.script(layer), images), layer(images))


def test_a_hook_is_still_called(made):
    layer = ready(LAYERS["plain"]())
    layer.register_forward_pre_hook(lambda _, inputs: 0 * inputs[0])
    assert torch.allclose(predict(convolve, layer, noise(1, 4, 5, 5))[0, :, 2, 2], layer.bias)


@pytest.mark.parametrize(
    "change",
    [
        lambda layer: layer.load_state_dict(LAYERS["plain"]().state_dict()),
        lambda layer: layer.weight.mul_(2),
        lambda layer: setattr(layer.weight, "data", 2 * layer.weight.data),
        lambda layer: layer.weight.data.mul_(2),
        lambda layer: layer.weight.data[2:4].zero_(),
    ],
)
def test_new_weights_take_effect(made, change):
    layer, images = ready(LAYERS["plain"]()), noise(1, 4, 9, 9)
    predict(layer, images)
    change(layer)
    torch.testing.assert_close(predict(layer, images), layer(images), atol=1e-4, rtol=0)


@pytest.mark.parametrize("outputs, part", [(128, (1,)), (128, (127,)), (16, (..., 1, 1)), (16, (slice(None), 5))])
def test_a_filter_a_tap_or_an_input_that_is_changed_through_data_takes_effect(made, outputs, part):
    layer, images = ready(nn.Conv2d(16, outputs, 3)), noise(1, 16, 9, 9)
    predict(layer, images)
    layer.weight.data[part].zero_()
    torch.testing.assert_close(predict(layer, images), layer(images), atol=1e-4, rtol=0)


def test_a_compiled_network_is_compiled_once():
    network, images, graphs = ready(nn.Sequential(LAYERS["plain"](), nn.ReLU())), noise(1, 4, 9, 9), []
    compiled = torch.compile(network, backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True)
    for _ in range(3):
        with torch.no_grad(), fast_inference(network):
            assert torch.equal(compiled(images), nn.functional.conv2d(images, *network.parameters(), 1, 1).relu())
    assert len(graphs) == 1


@pytest.mark.filterwarnings("ignore:.*torch.jit.script.*")
def test_a_forward_derivative_passes_through():
    layer, images, direction = ready(LAYERS["strided"]()), noise(1, 4, 9, 9), noise(1, 4, 9, 9)
    with torch.no_grad(), fast_inference(layer):
        _, slope = torch.func.jvp(layer, (images,), (direction,))
    torch.testing.assert_close(slope, layer(direction))


@pytest.mark.filterwarnings("ignore:.*nested tensors.*")
def test_nested_and_sparse_rows_are_left_to_pytorch():
    layer, rows = ready(nn.Linear(4, 6)), torch.randn(300, 4)
    torch.testing.assert_close(predict(layer, torch.nested.nested_tensor([rows, rows[:9]]))[0], layer(rows))
    torch.testing.assert_close(predict(layer, rows.to_sparse()), layer(rows))


def test_onednn_can_be_switched_off(made, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    predict(ready(LAYERS["plain"]()), noise(1, 4, 9, 9))
    assert not made


def test_bfloat16_works_where_onednn_is_limited_to_avx2():
    program = (
        "import torch; from tests.nn.test_inference import LAYERS, noise, predict, ready\n"
        "with torch.autocast('cpu'): print(predict(ready(LAYERS['plain']()), noise(1, 4, 9, 9)).dtype)"
    )
    limited = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert subprocess.check_output([sys.executable, "-c", program], env=limited, text=True) == "torch.bfloat16\n"


def test_a_network_made_in_inference_mode_predicts(made):
    with torch.inference_mode():
        layer, images = ready(LAYERS["plain"]()), noise(1, 4, 9, 9)
        torch.testing.assert_close(predict(layer, images), layer(images), atol=1e-4, rtol=0)


def test_a_network_can_still_be_copied_and_freed(made):
    layer, images = ready(LAYERS["plain"]()), noise(1, 4, 9, 9)
    expected, weight = predict(layer, images), weakref.ref(layer.weight)
    assert "forward" not in vars(layer)
    with fast_inference(layer):
        layer = pickle.loads(pickle.dumps(copy.deepcopy(layer)))
    assert weight() is None
    torch.testing.assert_close(predict(layer, images), expected, atol=1e-4, rtol=0)


def test_gradients_and_other_threads_are_left_to_pytorch(made):
    layer, images = ready(LAYERS["plain"]()), noise(1, 4, 9, 9)
    with fast_inference(layer):
        assert convolve(layer, images.clone().requires_grad_()).requires_grad
        ThreadPoolExecutor().submit(torch.no_grad()(convolve), layer, images).result()
    assert not made


def test_a_wrong_call_gets_pytorchs_own_error(made):
    with pytest.raises(RuntimeError, match="to have 4 channels"):
        predict(ready(LAYERS["plain"]()), noise(1, 3, 9, 9))
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        predict(ready(nn.Linear(4, 4)), torch.zeros(300, 3))
