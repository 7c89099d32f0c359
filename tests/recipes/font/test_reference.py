"""The original release's outputs, losses and gradients."""

import json

import numpy as np
import pytest
import torch

from calotype.engine.config.resolve import resolve
from calotype.engine.runtime.device import Runtime
from calotype.engine.step.update import Updater
from calotype.media.weights.paddle import read_pdparams
from calotype.nn.weights import load_strictly
from calotype.recipes.font.convert import our_name, our_weights
from calotype.recipes.font.data import Sample
from calotype.recipes.font.glyphs.characters import read_characters
from calotype.recipes.font.glyphs.folders import PictureGlyphs
from calotype.recipes.font.glyphs.rendering import resized
from calotype.recipes.font.mapping import dump_mapping, read_mapping
from calotype.recipes.font.parts import choose_by_parts, map_by_parts, read_decomposition, weigh_parts
from calotype.recipes.font.prediction import FontModel
from calotype.recipes.font.settings import FontSettings
from calotype.recipes.font.training import Font
from tests.shared import DATA, REFERENCE, seeded_weights

pytestmark = [pytest.mark.shared, pytest.mark.usefixtures("fast_cpu_kernels")]


@pytest.fixture(scope="module")
def cases():
    return dict(np.load(REFERENCE / "font/cases.npz"))


@pytest.fixture(scope="module")
def weights():
    return seeded_weights(REFERENCE / "font/weights.json")


@pytest.fixture
def recipe(weights):
    settings = resolve(FontSettings, {"network.clip_input": True, "batch_size": 2})
    recipe = Font(FontModel(settings, {"fonts": list("abcde"), "characters": 7}))
    for network, is_critic in ((recipe.model.generator, False), (recipe.discriminator, True)):
        own = {name: array for name, array in weights.items() if name.startswith(("feats", "projD")) == is_critic}
        load_strictly(network, our_weights(own), "the reference")
    return recipe


def levels(pixels):
    return torch.from_numpy(pixels) / 255


def assert_close(found, expected, tolerance):
    np.testing.assert_allclose(found.detach().numpy().reshape(expected.shape), expected, rtol=0, atol=tolerance)


def thinned(features):
    step = features.shape[-1] // 8
    return features[:, ::8, ::step, ::step]


def record(module):
    outputs = []
    module.register_forward_hook(lambda _, __, output: outputs.append(output))
    return outputs


@torch.no_grad()
def test_outputs_and_every_layer(recipe, cases):
    generator = recipe.model.generator
    Runtime().place(recipe)
    layers = {}
    for key in cases.keys() - {"act.attention", "act.style_map"}:
        if key.startswith("act."):
            network = recipe.discriminator if "feats" in key else generator
            layers[key] = record(network.get_submodule(our_name(key.removeprefix("act."))))
    layers["act.style_map"] = record(generator.attention)
    queries, keys = record(generator.attention.query), record(generator.attention.key)

    output = recipe.model(levels(cases["content"])[:, None], levels(cases["references"]))
    indices = (torch.from_numpy(cases[key]) for key in ("font_index", "char_index"))
    scores = recipe.discriminator(levels(cases["target"])[:, None], *indices)

    assert_close(2 * output - 1, cases["output"], 2e-4)
    assert_close(scores[:, 0], cases["disc_font"], 1e-4)
    assert_close(scores[:, 1], cases["disc_char"], 1e-4)
    assert len(layers) == 27
    for key, (features,) in layers.items():
        assert_close(thinned(features), cases[key], 1e-3)
    logits = torch.einsum("nqhc,nkhc->nhqk", queries[0].view(2, -1, 8, 32), keys[0].view(2, -1, 8, 32)) / 16
    assert_close(logits.softmax(3)[:, :, ::64], cases["act.attention"], 1e-5)


@torch.no_grad()
def test_another_size_and_count_of_references(recipe, cases):
    output = recipe.model(levels(cases["content_64"])[:, None], levels(cases["references_64"]))
    assert_close(2 * output - 1, cases["output_64"], 2e-4)


def test_resizing(cases):
    given = cases["resize_input"]
    for pixels in (resized(given, 128), PictureGlyphs({"字": given}).glyph("字", 128).pixels):
        assert_close(2 * levels(pixels) - 1, cases["resize_output"], 1e-6)


def test_training_step(recipe, cases):
    updater, gradients = Updater(recipe, Runtime()), {}
    networks = {"generator": recipe.model.generator, "discriminator": recipe.discriminator}
    for group, network in networks.items():
        updater.groups[group].optimizer.register_step_pre_hook(
            lambda *_, group=group, network=network: gradients.update(
                {group: {name: parameter.grad.norm().item() for name, parameter in network.named_parameters()}}
            )
        )
    scores, logits = record(recipe.discriminator), record(recipe.model.generator.last)
    keys = ("content", "references", "target", "font_index", "char_index")
    report = updater.update([Sample(*(torch.from_numpy(cases[key]) for key in keys))], step=1)

    losses = report.losses
    found = {
        "loss_disc": losses["discriminator"],
        "loss_gen": losses["generator/adversarial"],
        "loss_pixel": losses["generator/l1"] + losses["generator/self_l1"],
        "loss_g_total": losses["generator"],
        "l1_main": losses["generator/l1"] / 0.1,
        "l1_self": losses["generator/self_l1"] / 0.1,
        "d_grad_norm": report.gradient_norms["discriminator"],
        "g_grad_norm": report.gradient_norms["generator"],
    }
    assert found == pytest.approx({key: float(cases[f"step.{key}"]) for key in found}, rel=1e-3)
    assert_close(logits[1].tanh(), cases["step.output_self"], 2e-4)
    assert_close(torch.stack(scores).mT, cases["step.disc_scores"], 1e-3)
    for group in networks:
        names, norms = (cases[f"step.{group[0]}_grad_{part}"].tolist() for part in ("names", "norms"))
        expected = {our_name(name): norm for name, norm in zip(names, norms, strict=True) if norm >= 1e-4}
        assert {name: gradients[group][name] for name in expected} == pytest.approx(expected, rel=0.02)
    join = recipe.model.generator.attention.join
    assert_close(join.weight.T[:8, :8], cases["step.after.fc.weight"], 1e-5)
    with updater.averaged():
        assert_close(join.weight.T[:8, :8], cases["step.after_ema.fc.weight"], 1e-5)
    u = recipe.discriminator.features[1].conv1.conv.spectral.u
    assert_close(u, cases["step.after.feats.1.conv1.conv.weight_u"], 1e-4)


def test_published_parameter_counts(recipe):
    def count(network):
        return sum(parameter.numel() for parameter in network.parameters())

    assert count(recipe.model.generator) == 8_089_477 - 4  # The two unused norms are left out.
    assert count(recipe.discriminator) == 9_597_056 + 512 * (5 + 7)


@pytest.mark.parametrize("name", ["tiny_paddle2", "tiny_paddle3"])
def test_paddle_checkpoints(name):
    sections, _ = read_pdparams(REFERENCE / f"font/{name}.pdparams")
    networks = ("generator", "generator_ema", "discriminator")
    found = {f"{section}/{key}": array for section in networks for key, array in sections[section].items()}
    np.testing.assert_equal(found, dict(np.load(REFERENCE / f"font/{name}_expected.npz")))


def test_bare_paddle_file():
    sections, step = read_pdparams(REFERENCE / "font/tiny_bare.pdparams")
    whole, _ = read_pdparams(REFERENCE / "font/tiny_paddle2.pdparams")
    np.testing.assert_equal((sections, step), ({"": whole["generator_ema"]}, 0))


def test_mapping_procedure():
    folder = DATA / "font"
    seen, unseen = read_characters(folder / "train_unis.json"), read_characters(folder / "val_unis.json")
    parts = weigh_parts(seen + unseen, read_decomposition(folder / "cjk-decomp.txt"))
    references = choose_by_parts(parts, seen, 100)
    mapping = map_by_parts(parts, seen + unseen, references, 3)
    assert references == read_characters(folder / "ref_unis.json")
    assert mapping == read_mapping(folder / "cr_mapping.json")
    assert json.loads(dump_mapping(mapping)) == json.loads((folder / "cr_mapping.json").read_text())
