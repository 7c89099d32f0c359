import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from calotype.engine.config.resolve import resolve
from calotype.engine.contract.context import Context
from calotype.engine.runtime.device import Runtime
from calotype.engine.step.update import Updater
from calotype.errors import UsageError
from calotype.recipes.face.data import Pair
from calotype.recipes.face.networks.base import DiscriminatorOutput
from calotype.recipes.face.networks.layers import SmoothUp
from calotype.recipes.face.prediction import FaceModel
from calotype.recipes.face.settings import PRESETS, FaceSettings
from calotype.recipes.face.training import Face

SHRUNK = {"size": 16, "batch_size": 4, "network.filters": (16, 8, 4, 4, 4), "network.residual_width": 2}


def recipe_of(preset, overrides):
    torch.manual_seed(0)
    return Face(FaceModel(resolve(FaceSettings, PRESETS[preset], SHRUNK, overrides), {"attributes": ["a", "b"]}))


def batch():
    random = torch.Generator().manual_seed(0)
    images = torch.randint(256, (2, 4, 16, 16, 3), generator=random, dtype=torch.uint8)
    labels = torch.randint(2, (2, 4, 2), generator=random).float()
    return Pair(images[0], labels[0], images[1], labels[1])


def context(step=1):
    return Context(step, True, np.random.default_rng(0), Runtime(), slice(0, 4), 4, None)


@pytest.mark.parametrize("learns_from_little", [False, True])
def test_small_gives_the_same_update_in_micro_batches(learns_from_little, tmp_path):
    chosen = {"turns.adjuster_delay": 0, "loss.encoding": 0.1}
    if learns_from_little:
        backbone = tmp_path / "test_resnet.safetensors"
        save_file(timm.create_model("test_resnet", zero_init_last=False).state_dict(), backbone)
        chosen["data.augmentation"] = "adaptive"
        chosen["loss"] = {"backbone": str(backbone), "backbone_size": 32, "perceptual": 1, "l1": 1, "redrawn": 0.5}
    results = []
    for parts in (1, 4):
        recipe = recipe_of("small", chosen | {"accumulate": parts}).double()
        if learns_from_little:
            recipe.adaptive.probability.fill_(0.5)
        micro_batches = [Pair(*part) for part in zip(*(tensor.chunk(parts) for tensor in batch()), strict=True)]
        report = Updater(recipe, Runtime(precision="fp64")).update(micro_batches, step=8)
        assert {"discriminator/r1", "adjuster/imitation"} <= report.losses.keys()
        if learns_from_little:
            assert {"discriminator/critic", "generator/critic", "generator/perceptual"} <= report.losses.keys()
            assert recipe.adaptive.probability != 0.5
        results.append(recipe.state_dict())
    torch.testing.assert_close(*results, atol=1e-10, rtol=0)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"loss.backbone": "timm/resnet18.tv_in1k"}, "cannot both train and score"),
        ({"loss.backbone": None}, "perceptual needs a loss.backbone"),
        ({"network.noise": 8}, "noise of 56 or more"),
        ({"loss.encoding": 0.1}, "encoding of 0"),
    ],
)
def test_settings_that_do_not_go_together(overrides, message):
    with pytest.raises(UsageError, match=message):
        resolve(FaceSettings, PRESETS["portrait"], overrides)


def test_the_gradient_penalties_of_a_linear_discriminator():
    recipe = recipe_of("tiny", {"loss.r1": 0.5, "network.adjuster": "none"})
    weights = torch.full((3 * 16 * 16, 1), 3 / (3 * 16 * 16) ** 0.5, requires_grad=True)
    recipe.model.discriminator.forward = lambda images: DiscriminatorOutput(
        images.flatten(1) @ weights, torch.zeros(4, 2), []
    )
    terms = recipe.step(batch(), context(step=8))["discriminator"]
    assert terms["r1"].item() == pytest.approx(8 * 0.5 / 2 * 3**2, rel=1e-4)
    assert terms["gradient_penalty"].item() == pytest.approx(5 * (3 - 1) ** 2, rel=1e-4)
    (gradient,) = torch.autograd.grad(terms["gradient_penalty"], weights)
    torch.testing.assert_close(gradient, 5 * 2 * (3 - 1) * weights.detach() / 3)


def test_the_adjuster_waits_and_then_takes_its_turns():
    recipe = recipe_of("small", {"turns": {"adjuster_delay": 3, "adjuster_every": 3}})
    assert [step for step in range(1, 10) if "adjuster" in recipe.step(batch(), context(step))] == [6, 9]


def test_smooth_up_is_doubling_and_a_convolution():
    layer, features = SmoothUp(3, 2), torch.rand(1, 3, 4, 4)
    doubled = torch.nn.functional.interpolate(features, scale_factor=2)
    expected = torch.nn.functional.conv_transpose2d(doubled, layer.weight / 2, layer.bias, padding=1)
    torch.testing.assert_close(layer(features), expected)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"size": 100}, "multiple of 16"),
        ({"network.kernel_size": 4}, "odd"),
        ({"network.kind": "compact"}, "residual"),
        ({"network.kind": "tiny"}, "one of published, compact"),
        ({"network.adjuster": "tiny"}, "one of published, residual, morph, none"),
        ({"data.augmentation": "shift"}, "shifted"),
    ],
)
def test_settings_that_cannot_work_are_refused(overrides, message):
    with pytest.raises(UsageError, match=message):
        resolve(FaceSettings, overrides)
