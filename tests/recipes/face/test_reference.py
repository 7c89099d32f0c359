"""The original release's outputs, losses, gradients and updates.

The cases were made from softened labels of -1 and 1 that served as conditions and as targets. Giving such
labels to unsigned networks repeats that, the original's faulty targets included.
"""

import json

import numpy as np
import pytest
import torch

from calotype.engine.config.resolve import resolve
from calotype.engine.runtime.device import Runtime
from calotype.engine.step.update import Updater
from calotype.nn.augmentation import recolour
from calotype.nn.pictures import signed_from_pixels
from calotype.recipes.face.convert import rename
from calotype.recipes.face.data import Pair
from calotype.recipes.face.prediction import FaceModel
from calotype.recipes.face.previews import discriminator_scores
from calotype.recipes.face.settings import PAPER_ATTRIBUTES, FaceSettings
from calotype.recipes.face.training import Face
from tests.shared import REFERENCE, seeded_weights

pytestmark = [pytest.mark.shared, pytest.mark.usefixtures("fast_cpu_kernels")]

FOLDER = REFERENCE / "face"
TINY = {"size": 32, "network": {"filters": (12, 8, 6, 4, 3), "kernel_size": 3, "noise": 9}}
GROUPS = {"g": "generator", "d": "discriminator", "a": "adjuster"}


class Replayed(Face):
    """The recipe with the cases' noise, and their fixed stand-in for the augmentation."""

    def step(self, batch, context):
        context.randn = lambda length: self.noise
        return super().step(batch, context)

    def augment(self, images, context):
        return 0.9 * images.flip(3)


def replayed(case, weights, overrides):
    settings = resolve(FaceSettings, {"batch_size": 2, "network.signed_labels": False}, overrides)
    recipe = Replayed(FaceModel(settings, {"attributes": list(PAPER_ATTRIBUTES)}))
    recipe.model.load_state_dict(rename(weights))
    recipe.noise = torch.from_numpy(case["noise"]).float()
    return recipe


def batch_of(case):
    images = [torch.from_numpy(case[f"image{n}"]) for n in (1, 2)]
    labels = [torch.from_numpy(case[f"cond{n}"]).sign().float() for n in (1, 2)]
    return Pair(images[0], labels[0], images[1], labels[1])


def section(case, prefix):
    return {key.removeprefix(prefix): case[key] for key in case if key.startswith(prefix)}


def assert_close(ours, expected, tolerance=1e-4):
    ours = ours.permute(0, 2, 3, 1) if ours.ndim == 4 else ours
    np.testing.assert_allclose(ours.detach(), expected, atol=tolerance, rtol=0)


@torch.no_grad()
def check_outputs(model, case, labels):
    drawn = model.generate(torch.from_numpy(case["noise"]).float(), labels)
    images = signed_from_pixels(torch.from_numpy(case["image1"]))
    output = model.discriminator(images)
    assert_close(drawn, case["generated"])
    assert_close(output.real.sigmoid(), case["real"])
    assert_close(output.attributes.sigmoid(), case["attrs"])
    assert_close(model.adjust(images, labels, output), case["adjusted"])


@pytest.fixture(scope="module")
def case():
    return dict(np.load(FOLDER / "cases.npz"))


@pytest.fixture(scope="module")
def tiny():
    return dict(np.load(FOLDER / "tiny.npz"))


@pytest.fixture
def recipe(case):
    return replayed(case, seeded_weights(FOLDER / "weights.json"), {})


def test_parameter_counts(recipe):
    counts = {name: sum(p.numel() for p in group.parts.parameters()) for name, group in recipe.groups().items()}
    assert counts == {"generator": 6_017_869, "discriminator": 3_683_856, "adjuster": 196_610}


def test_outputs_and_activations(recipe, case):
    model, first = recipe.model, {}
    layers = {"generator_seed": model.generator.seed, "adjuster_seed": model.adjuster}
    for stage in range(4):
        layers[f"encoder{stage + 1}"] = model.discriminator.encoder[stage]
        layers[f"decoder{stage + 1}"] = model.generator.decoder[stage]
    names = {layer: name for name, layer in layers.items()}

    def record(layer, _, output):
        first.setdefault(names[layer], output)

    for layer in names:
        layer.register_forward_hook(record)
    check_outputs(model, case, batch_of(case).other_labels)
    assert first.keys() == section(case, "act/").keys()
    for name, output in first.items():
        stride = output.shape[2] // 8
        assert_close(output[:1, :16, ::stride, ::stride], case[f"act/{name}"])


def test_losses_and_gradients_of_step_11(recipe, case):
    updater, norms = Updater(recipe, Runtime()), {}

    def record(*_):
        named = recipe.model.named_parameters()
        norms.update({name: p.grad.norm().item() for name, p in named if p.grad is not None})

    for optimizer in (group.optimizer for group in updater.groups.values()):
        optimizer.register_step_pre_hook(record)
    report = updater.update([batch_of(case)], step=11)

    terms = {"d_attr": ("reading", 2), "d_real": ("real", 1), "d_fake": ("drawn", 1)}
    for net in "ga":
        terms |= {f"{net}_adv": ("adversarial", 1), f"{net}_attr": ("attributes", 1), f"{net}_l1": ("l1", 0.02)}
    losses = {key: report.losses[f"{GROUPS[key[0]]}/{term}"] / weight for key, (term, weight) in terms.items()}
    losses |= {key: report.losses[group] for key, group in GROUPS.items()}
    assert losses == pytest.approx({key: float(value) for key, value in section(case, "loss/").items()}, abs=1e-4)

    expected = {name: norm.item() for name, norm in rename(section(case, "grad/")).items()}
    assert norms.keys() == expected.keys()
    for name, norm in expected.items():
        assert abs(norms[name] - norm) <= 2e-3 * norm + 1e-3, name
    for key, group in GROUPS.items():
        whole = np.linalg.norm([norm for name, norm in norms.items() if name.startswith(group)])
        assert whole == pytest.approx(case[f"grad_norm/{key}"], rel=1e-3)
    assert report.gradient_norms["discriminator"] == pytest.approx(case["grad_norm/d_unclipped"], rel=1e-3)


def test_augmentation(case):
    images = torch.from_numpy(case["aug/input"]).permute(0, 3, 1, 2)
    assert_close(recolour(images, 0.015, 0.8, 0.025), case["aug/output"])


@torch.no_grad()
def test_discriminator_scores(recipe, case):
    model, batch = recipe.model, batch_of(case)
    real = model.discriminator(signed_from_pixels(batch.other_image))
    drawn = model.discriminator(model.generate(recipe.noise, batch.other_labels))
    scores = discriminator_scores(real, drawn, batch.other_labels)
    expected = json.loads((FOLDER / "predict.json").read_text())
    assert scores == {key: pytest.approx(v, abs=1e-4) if key.endswith("mse") else v for key, v in expected.items()}


@pytest.mark.parametrize("path", ["", "checkpoint", "checkpoint/2-2", "model", "model/model-1.index"])
def test_the_converted_run_takes_attributes_from_0_to_1(tiny, path):
    model = Face.convert(FOLDER / "tiny_run" / path, {}).model
    torch.testing.assert_close(dict(model.state_dict()), rename(section(tiny, "start/")), rtol=0, atol=0)
    check_outputs(model, tiny, (batch_of(tiny).other_labels + 1) / 2)


def test_twelve_steps_of_partition_training(tiny):
    recipe = replayed(tiny, section(tiny, "start/"), TINY | {f"{group}.lr": 1e-3 for group in GROUPS.values()})
    updater = Updater(recipe, Runtime())
    reports = [updater.update([batch_of(tiny)], step) for step in range(9, 21)]
    losses = [[report.losses.get(group, np.nan) for group in GROUPS.values()] for report in reports]
    np.testing.assert_allclose(losses, tiny["losses"], atol=1e-4, rtol=0)
    torch.testing.assert_close(dict(recipe.model.state_dict()), rename(section(tiny, "end/")), rtol=0, atol=1e-5)
