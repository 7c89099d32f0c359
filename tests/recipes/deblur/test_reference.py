"""The original release's outputs, losses and gradients."""

import re
from functools import cache

import numpy as np
import pytest
import torch

from calotype.engine.config.resolve import resolve
from calotype.engine.runtime.device import Runtime
from calotype.engine.step.update import Updater
from calotype.media.weights.torch_files import read_torch_file
from calotype.nn.metrics import l1, mse
from calotype.recipes.deblur.augmentation import saturate
from calotype.recipes.deblur.convert import rename_generator
from calotype.recipes.deblur.data import Pair
from calotype.recipes.deblur.filters import pyramid
from calotype.recipes.deblur.prediction import DeblurModel
from calotype.recipes.deblur.scoring import DeblurScorer
from calotype.recipes.deblur.settings import DeblurSettings
from calotype.recipes.deblur.training import Deblur
from tests.shared import REFERENCE, seeded_weights

pytestmark = [pytest.mark.shared, pytest.mark.usefixtures("fast_cpu_kernels")]

FOLDER = REFERENCE / "deblur"
SIZES = {"full": {}, "tiny": {"network.width": 8, "network.blocks": 2}}


@pytest.fixture(scope="module")
def cases():
    return dict(np.load(FOLDER / "cases.npz"))


@cache
def original_weights(size):
    if size == "tiny":
        return read_torch_file(FOLDER / "tiny/models/model-2.pt")
    weights = seeded_weights(FOLDER / "weights.json")
    return {
        part: {name[2:]: torch.from_numpy(array) for name, array in weights.items() if name[0] == part} for part in "GD"
    }


def recipe_of(size, loss="1*L1"):
    settings = resolve(DeblurSettings, SIZES[size], {"loss.terms": loss, "batch_size": 2})
    recipe = Deblur(DeblurModel(settings, {}))
    weights = original_weights(size)
    recipe.model.generator.load_state_dict(rename_generator(weights["G"]))
    if recipe.discriminator:
        names = {"conv_layers.9.weight": "summary.weight", "dense.weight": "logits.weight"}
        recipe.discriminator.load_state_dict(
            {names.get(name, name.removeprefix("conv_")): tensor for name, tensor in weights["D"].items()}
        )
    return recipe


def model_of(size, **runtime):
    model = recipe_of(size).model
    model.for_prediction(Runtime(**runtime))
    return model


def planes(pixels):
    return torch.from_numpy(pixels).float().reshape(-1, *pixels.shape[-3:]).permute(0, 3, 1, 2)


def assert_near(actual, expected, tolerance):
    np.testing.assert_allclose(np.asarray(actual), expected, atol=tolerance, rtol=0)


def test_published_sizes():
    recipe = recipe_of("full", "1*L1+1*ADV")
    assert sum(tensor.numel() for tensor in recipe.model.parameters()) == 11_721_321
    assert sum(tensor.numel() for tensor in recipe.discriminator.parameters()) == 10_725_216


def test_pyramid(cases):
    for scale, level in enumerate(pyramid(planes(cases["blur"]), 3)):
        assert_near(level[0], cases[f"pyramid_{scale}"], 1e-3)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    ("runtime", "tolerance"), [({}, 5e-3), ({"optimized": False}, 5e-3), ({"precision": "bf16"}, 3)], ids=str
)
def test_outputs(cases, size, runtime, tolerance):
    model = model_of(size, **runtime)
    with model.inference():
        outputs = model.generator(planes(cases["blur"]))
    assert [output.dtype for output in outputs] == [torch.float32] * 3
    for scale, output in enumerate(outputs):
        assert_near(output[0], cases[f"{size}_out_{scale}"], tolerance)


def test_activations(cases):
    generator, seen = model_of("full").generator, {}
    keys = [key for key in cases if key.startswith("act.")]
    for key in keys:
        scale, *layer = map(int, re.findall(r"\d+", key))
        module = generator.scales[scale][layer[0]] if layer else generator.enlargers[scale - 1]
        module.register_forward_hook(lambda _, __, output, key=key: seen.update({key: output[0].clone()}))
    generator(planes(cases["blur"]))
    assert len(keys) == 8
    for key in keys:
        actual = seen[key][::8, ::2, ::2] if "body" in key else torch.pixel_shuffle(seen[key], 2)
        assert_near(actual, cases[key], 5e-3)


def test_scores(cases):
    batch = Pair(*(torch.from_numpy(cases[key][None]).float() for key in ("blur", "sharp")))
    rows = DeblurScorer(model_of("tiny"), None, in_training=False).measure(batch)
    assert_near(rows["input/psnr"][0], cases["psnr"], 1e-3)
    assert_near(rows["input/ssim"][0], cases["ssim"], 1e-4)
    error = cases["tiny_out_0"].clip(0, 255).round() - cases["sharp"].transpose(2, 0, 1)
    assert_near(rows["psnr"][0], 10 * np.log10(255**2 / np.mean(error**2)), 1e-3)


@pytest.mark.parametrize("size", SIZES)
def test_odd_size(cases, size):
    model = model_of(size)
    assert_near(255 * model.make_restorer().images(planes(cases["odd"]) / 255)[0], cases[f"odd_{size}_out"], 5e-3)
    difference = model.predict(cases["odd"]).astype(int) - cases[f"odd_{size}_png"]
    assert np.abs(difference).max() <= 1
    assert np.mean(difference == 0) >= 0.995


def test_ensemble(cases):
    result = 255 * model_of("tiny").make_restorer(ensemble=True).images(planes(cases["odd"]) / 255)
    assert_near(result[0], cases["odd_tiny_ensemble"], 5e-3)


def test_saturation(cases):
    saturated = saturate(cases["odd"].astype(np.float32), 1.4)
    assert_near(saturated.transpose(2, 0, 1), cases["odd_saturation_1.4"], 1e-3)


@pytest.mark.parametrize("size", SIZES)
def test_discriminator(cases, size):
    with torch.no_grad():
        logits = recipe_of(size, "1*ADV").discriminator(planes(cases["batch_sharp"]))
    assert_near(logits.flatten(), cases[f"{size}_d_logits"], 1e-4)


@pytest.mark.parametrize(
    ("case", "size", "loss", "area"),
    [
        ("step_full", "full", "1*L1", slice(96, 128)),
        ("step_gan", "tiny", "1*L1+3*ADV", slice(None)),
        ("step_adv", "tiny", "1*ADV", slice(None)),
        ("step_mix", "tiny", "0.5*L1+0.01*MSE", slice(None)),
    ],
)
def test_training_step(cases, case, size, loss, area):
    recipe = recipe_of(size, loss)
    blurred, sharp = (cases[key][:, area, area] for key in ("batch_blur", "batch_sharp"))

    def errors(metric):
        with torch.no_grad():
            scales = zip(recipe.model.generator(planes(blurred)), pyramid(planes(sharp), 3), strict=True)
            return [metric(output, target).mean() for output, target in scales]

    updater = Updater(recipe, Runtime())
    found = {"l1": errors(l1), "l2": errors(mse)}
    report = updater.update([Pair(torch.from_numpy(blurred).float(), torch.from_numpy(sharp).float())], step=1)
    found |= {
        "l1_after": errors(l1),
        "total": report.losses["generator"],
        "g_grad_norm": report.gradient_norms["generator"],
    }
    if recipe.discriminator:
        found |= {
            "d_fake": report.losses["discriminator/fake"],
            "d_real": report.losses["discriminator/real"],
            "g_adv": report.losses["generator/adversarial"] / recipe.weights["adversarial"],
            "d_grad_norm": report.gradient_norms["discriminator"],
        }
    tolerances = {"l1": 1e-4, "l2": 1e-4, "d_fake": 1e-4, "d_real": 1e-4, "g_adv": 2e-3, "total": 2e-3}
    expected = {key.removeprefix(f"{case}."): value for key, value in cases.items() if key.startswith(case)}
    assert {"total", "g_grad_norm", "l1_after"} <= expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, rtol=tolerances.get(name, 5e-3), err_msg=name)
    for term, name in (("l1", "l1"), ("mse", "l2")):
        if term in recipe.weights:
            weighted = recipe.weights[term] * expected[name].sum()
            assert report.losses[f"generator/{term}"] == pytest.approx(weighted, rel=1e-4)
