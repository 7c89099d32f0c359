"""The original release's outputs, losses and gradients."""

import argparse

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from calotype.engine.config.resolve import resolve
from calotype.engine.runtime.device import Runtime
from calotype.engine.step.update import Updater
from calotype.nn.perceptual import Perceptual, shrink
from calotype.nn.pictures import signed_from_pixels
from calotype.recipes.reenact.convert import our_name, translate
from calotype.recipes.reenact.data import Pair
from calotype.recipes.reenact.networks.discriminator import Discriminator
from calotype.recipes.reenact.networks.dpe import warp
from calotype.recipes.reenact.prediction import ReenactModel
from calotype.recipes.reenact.settings import ReenactSettings
from calotype.recipes.reenact.training import Reenact
from tests.shared import REFERENCE, seeded_weights

pytestmark = [pytest.mark.shared, pytest.mark.usefixtures("fast_cpu_kernels")]


def by_network(manifest):
    networks = {}
    for name, array in seeded_weights(REFERENCE / "reenact" / manifest).items():
        network, _, rest = name.partition(".")
        networks.setdefault(network, {})[rest] = torch.from_numpy(array)
    return networks


def close(ours, theirs):
    np.testing.assert_allclose(ours.detach().numpy(), theirs, rtol=0, atol=1e-4)


def thinned(maps):
    stride = max(1, maps.shape[2] // 16)
    return maps[:, :4, ::stride, ::stride]


def images(pixels):
    return signed_from_pixels(torch.from_numpy(pixels))


def discriminator(size, tensors):
    network = Discriminator(size, 512)
    network.load_state_dict(translate(tensors))
    return network.requires_grad_(False)


@pytest.fixture(scope="module")
def cases():
    return dict(np.load(REFERENCE / "reenact" / "cases.npz"))


@pytest.fixture(scope="module")
def weights():
    return by_network("weights.json")


@pytest.fixture(scope="module")
def vgg_file(weights, tmp_path_factory):
    path = tmp_path_factory.mktemp("backbone") / "vgg19.safetensors"
    # The stand-in ends at relu5_1, the last map that the loss reads.
    unread = {"weight": (512, 512, 3, 3), "bias": (512,)}
    rest = {f"features.{n}.{kind}": torch.zeros(shape) for n in (30, 32, 34) for kind, shape in unread.items()}
    save_file(weights["vgg"] | rest, path)
    return str(path)


@pytest.fixture(scope="module")
def model(weights, tmp_path_factory):
    path = tmp_path_factory.mktemp("original") / "dpe.pt"
    torch.save({"gen": weights["gen"], "args": argparse.Namespace(size=128)}, path)
    model = Reenact.convert(path, {}).model
    path.unlink()
    return model.requires_grad_(False)


def test_codes_and_every_stage_of_a_decoder(model, cases):
    networks, seen = model.generator, {}
    source, driver = networks.encode(images(cases["source"][:1]), images(cases["driving"][:1]))
    close(source.encoded[0], cases["code_source"])
    close(driver.encoded[0], cases["code_driving"])
    close(networks.motion.magnitudes(driver.encoded[0]), cases["alpha"])
    close(networks.motion.basis(), cases["basis"])
    close(driver.motion, cases["motion"])
    close(networks.expression.offset(driver.motion), cases["offset_pose"])
    close(networks.pose.offset(driver.motion), cases["offset_exp"])

    with torch.nn.modules.module.register_module_forward_hook(lambda layer, _, out: seen.update({layer: out})):
        close(source.with_expression(driver.motion).image, cases["out_exp"])
    close(thinned(seen[networks.expression.start]), cases["dec_start"])
    for level, feature in zip(networks.expression.levels, source.encoded[1:], strict=True):
        side = feature.shape[2]
        moved, mask = warp(feature, seen[level.to_flow])
        close(thinned(feature), cases[f"feature_{side}"])
        close(thinned(seen[level.up]), cases[f"dec_up_{side}"])
        close(thinned(seen[level.to_flow]), cases[f"dec_flow_{side}"])
        close(thinned(moved * mask), cases[f"dec_warped_{side}"])
        close(thinned(seen[level.to_rgb]), cases[f"dec_rgb_{side}"])


def test_the_other_modes(model, cases):
    source, driver, other = model.generator.encode(
        *images(cases["source"][:1]).split(1), *images(cases["driving"]).split(1)
    )
    expression = source.with_expression(driver.motion)
    close(source.with_pose(driver.motion).image, cases["out_pose"])
    close(expression.with_pose(driver.motion).image, cases["out_both"])
    close(expression.with_pose(other.motion).image, cases["out_oneshot"])


def test_discriminator(weights, cases):
    upright = images(np.concatenate([cases["source"], cases["driving"]]))
    (logits,) = discriminator(128, weights["dis"])(torch.cat([upright, upright.flip(2)]))
    close(logits, cases["dis_logits_8"])


def test_perceptual_terms(vgg_file, cases):
    source, driving = images(cases["source"][:1]), images(cases["driving"][:1])
    close(shrink(source, 8), cases["pyramid_eighth"])
    errors = Perceptual(vgg_file, 128, 4)([(source, driving)])
    np.testing.assert_allclose(errors[0], cases["perceptual_terms"], rtol=1e-4)


def test_the_published_size_folded_as_for_prediction(cases):
    weights = by_network("weights-256.json")
    model = ReenactModel(ReenactSettings(), {})
    model.generator.load_state_dict(translate(weights["gen"]))
    model.for_prediction(Runtime())
    source, driver = model.encode(cases["source_256"]), model.encode(cases["driving_256"])
    both = source.with_expression(driver.motion).with_pose(driver.motion).image
    close(both[..., ::4, ::4], cases["out_both_256"])
    (logits,) = discriminator(256, weights["dis"])(torch.cat([source.image, driver.image]))
    close(logits, cases["dis_logits_256"])


def test_a_training_step(weights, vgg_file, cases):
    settings = resolve(ReenactSettings, {"size": 128, "batch_size": 2, "loss.backbone": vgg_file})
    recipe = Reenact(ReenactModel(settings, {}))
    networks = {"gen": recipe.model.generator, "dis": recipe.discriminator}
    for name, network in networks.items():
        network.load_state_dict(translate(weights[name]))
    updater, compared, norms = Updater(recipe, Runtime()), [], {}
    recipe.perceptual.register_forward_pre_hook(lambda _, inputs: compared.extend(inputs[0]))
    for optimizer in (group.optimizer for group in updater.groups.values()):
        optimizer.register_step_pre_hook(
            lambda own, *_: norms.update({p: p.grad.norm().item() for p in own.param_groups[0]["params"]})
        )

    report = updater.update([Pair(torch.tensor(cases["source"]), torch.tensor(cases["driving"]))], step=1)

    (b_hat, _), (a_hat, _), (p1, e1), (self_p, _), (self_e, _) = compared
    for name, ours in {"p1": p1, "b_hat": b_hat, "e1": e1, "a_hat": a_hat, "self_p": self_p, "self_e": self_e}.items():
        close(ours[..., ::4, ::4], cases[f"step_{name}"])
    terms = {
        "vgg": ["generator/transfer"],
        "l1": ["generator/transfer_l1", "generator/halfway_l1"],
        "mid": ["generator/halfway"],
        "rec": ["generator/identity", "generator/identity_l1"],
        "gen": ["generator/adversarial"],
        "dis": ["discriminator"],
    }
    for theirs, ours in terms.items():
        assert sum(report.losses[name] for name in ours) == pytest.approx(cases[f"loss_{theirs}"], rel=1e-4)

    def parameter(name):
        network, _, rest = name.partition(".")
        return networks[network].get_parameter(our_name(rest))

    ours = {name: norms[parameter(name)] for name in cases["grad_names"].tolist()}
    assert len(ours) == len(norms)
    np.testing.assert_allclose(list(ours.values()), cases["grad_norms"], rtol=1e-2)
    for part in ("enc", "dec_pose", "dec_exp", "mlp", "dir", "mlp_pose", "mlp_exp"):
        norm = np.linalg.norm([value for name, value in ours.items() if name.startswith(f"gen.{part}.")])
        assert norm == pytest.approx(cases[f"grad_norm_{part}"], rel=1e-2)
    assert report.gradient_norms["discriminator"] == pytest.approx(cases["grad_norm_dis"], rel=1e-2)
    for name in ("gen.mlp.4.bias", "dis.final_linear.1.weight"):
        close(parameter(name), cases[f"after_{name}"])
