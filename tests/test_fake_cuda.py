"""Each recipe's step on CUDA tensors that hold no data. A tensor on the wrong device fails, as it would on a GPU."""

from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.nn.modules.module import register_module_forward_hook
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
RECIPES = "deblur", "depth", "font", "face", "reenact"
IN_HALF = [
    (name, preset, "bf16") for name in RECIPES for preset in find_recipe(name).presets if preset not in ("demo", "tiny")
]
IN_FULL = [(name, preset, "fp32") for name, preset, _ in IN_HALF if preset in ("paper", "nafnet")]


@pytest.fixture(autouse=True)
def without_a_driver(monkeypatch):
    """Fake tensors have no values to count, and autograd would ask the driver for a stream."""
    monkeypatch.setattr(torch.Tensor, "nonzero", lambda mask: mask.new_zeros(500, mask.ndim, dtype=torch.long))
    monkeypatch.setattr(torch.autograd, "grad", lambda _, images, **__: (images.clone(),))
    monkeypatch.setattr(torch.cuda.amp.common, "amp_definitely_not_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda *_, **__: True)


@pytest.fixture(autouse=True)
def untrained_backbones(monkeypatch):
    def untrained(name, **options):
        return timm.create_model(name.removeprefix("timm/"), **options).eval().requires_grad_(False)

    monkeypatch.setattr("calotype.nn.perceptual.load_backbone", untrained)
    monkeypatch.setattr("calotype.recipes.face.networks.feature_critic.load_backbone", untrained)


def on_gpu(tensor):
    return torch.empty_like(tensor, device=GPU.device)


def bytes_for_one_sample(recipe_type, preset, precision="fp32"):
    """What the forward pass keeps, and four times the weights, as with gradients and Adam."""
    settings = resolve(recipe_type.settings_type, recipe_type.presets[preset], {"batch_size": 1})
    if getattr(settings.network, "adjuster", None) == "morph":  # It is fitted to real faces, and takes no step.
        settings = resolve(recipe_type.settings_type, settings.model_dump(), {"network.adjuster": "none"})
    data = recipe_type.made_up_data(settings)
    recipe, batch = recipe_type(recipe_type.model_type(settings, data.facts)), collate([data.train.example(0)])
    recipe.model.runtime = runtime = replace(GPU, precision=precision)
    with FakeTensorMode(allow_non_fake_inputs=True):
        for module in recipe.modules():
            for name, weight in module.named_parameters(recurse=False):
                module._parameters[name] = torch.nn.Parameter(on_gpu(weight), weight.requires_grad)
            for name, buffer in module.named_buffers(recurse=False):
                module._buffers[name] = on_gpu(buffer)
        context = Context(48, True, np.random.default_rng(0), runtime, slice(0, 1), 1, None)
        with runtime.autocast(), TensorCounter() as counter:
            for _ in stages(recipe, tree_map_only(torch.Tensor, on_gpu, batch), context):
                pass
    return counter.usage.peak + 4 * sum(4 * weight.numel() for weight in recipe.parameters())


@pytest.mark.parametrize(("name", "preset", "precision"), IN_HALF + IN_FULL)
def test_one_sample_of_each_preset_fits_8_gb(name, preset, precision):
    needed = bytes_for_one_sample(find_recipe(name), preset, precision) / GIB
    print(f"{name} {preset} {precision}: {needed:.2f} GiB")
    assert 0 < needed < 6


def test_depth_counts_its_points_before_it_queues_any_layer(monkeypatch):
    events, nonzero = [], torch.Tensor.nonzero
    monkeypatch.setattr(torch.Tensor, "nonzero", lambda mask: events.append("wait") or nonzero(mask))
    with register_module_forward_hook(lambda *_: events.append("layer")):
        bytes_for_one_sample(find_recipe("depth"), "paper")
    assert events[:4] == ["wait", "wait", "wait", "layer"] and events.count("wait") == 3


def test_a_tensor_on_the_cpu_is_caught():
    class Careless(find_recipe("deblur")):
        def step(self, batch, context):
            return super().step(batch._replace(sharp=batch.sharp + torch.ones(3)), context)

    with pytest.raises(RuntimeError, match=r"cuda:0.*cpu"):
        bytes_for_one_sample(Careless, "tiny")
