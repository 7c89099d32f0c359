"""Each recipe's step on CUDA tensors that hold no data. A tensor on the wrong device fails, as it would on a GPU."""

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._pytree import tree_map_only

from calotype.engine.config.resolve import resolve
from calotype.engine.contract.context import Context
from calotype.engine.contract.registry import find_recipe
from calotype.engine.runtime.device import Runtime
from calotype.engine.runtime.memory import GIB, TensorCounter
from calotype.engine.step.batches import collate
from calotype.engine.step.update import stages

pytestmark = pytest.mark.skipif(not torch.backends.cuda.is_built(), reason="needs a CUDA build of PyTorch, but no GPU")

GPU = Runtime(torch.device("cuda", 0))
LARGE = [(name, "paper") for name in ("deblur", "depth", "font", "face", "reenact")] + [("deblur", "nafnet")]


@pytest.fixture(autouse=True)
def without_a_driver(monkeypatch):
    """Fake tensors have no values to count, and autograd would ask the driver for a stream."""
    monkeypatch.setattr(torch.Tensor, "nonzero", lambda mask: mask.new_zeros(500, mask.ndim, dtype=torch.long))
    monkeypatch.setattr(torch.autograd, "grad", lambda _, images, **__: (images.clone(),))


def on_gpu(tensor):
    return torch.empty_like(tensor, device=GPU.device)


def bytes_for_one_sample(recipe_type, preset):
    """What the forward pass keeps in float32, and four times the weights, as with gradients and Adam."""
    settings = resolve(recipe_type.settings_type, recipe_type.presets[preset], recipe_type.offline, {"batch_size": 1})
    data = recipe_type.made_up_data(settings)
    recipe, batch = recipe_type(recipe_type.model_type(settings, data.facts)), collate([data.train.example(0)])
    recipe.model.runtime = GPU
    with FakeTensorMode(allow_non_fake_inputs=True):
        for module in recipe.modules():
            for name, weight in module.named_parameters(recurse=False):
                module._parameters[name] = torch.nn.Parameter(on_gpu(weight), weight.requires_grad)
            for name, buffer in module.named_buffers(recurse=False):
                module._buffers[name] = on_gpu(buffer)
        context = Context(48, True, np.random.default_rng(0), GPU, slice(0, 1), 1, None)
        with TensorCounter() as counter:
            for _ in stages(recipe, tree_map_only(torch.Tensor, on_gpu, batch), context):
                pass
    return counter.usage.peak + 4 * sum(4 * weight.numel() for weight in recipe.parameters())


@pytest.mark.parametrize(("name", "preset"), LARGE)
def test_one_sample_of_each_large_preset_fits_8_gb(name, preset):
    needed = bytes_for_one_sample(find_recipe(name), preset) / GIB
    print(f"{name} {preset}: {needed:.2f} GiB")
    assert 0.05 < needed < 6


@pytest.mark.parametrize("name", ["deblur", "depth", "font", "face", "reenact"])
def test_small_keeps_to_the_device(name):
    assert bytes_for_one_sample(find_recipe(name), "small") > 0


def test_a_tensor_on_the_cpu_is_caught():
    class Careless(find_recipe("deblur")):
        def step(self, batch, context):
            return super().step(batch._replace(sharp=batch.sharp + torch.ones(3)), context)

    with pytest.raises(RuntimeError, match=r"cuda:0.*cpu"):
        bytes_for_one_sample(Careless, "tiny")
