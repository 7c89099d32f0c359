"""The public losses and scores."""

import math

import pytest
import timm
import torch
from safetensors.torch import save_file

import calotype
from calotype.nn.adversarial import gradient_penalty
from calotype.nn.backbones import load_backbone, normalise_for


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("backbone") / "test_resnet.safetensors"
    save_file(timm.create_model("test_resnet").state_dict(), path)
    return str(path)


@pytest.mark.parametrize(
    ("kind", "discriminator", "generator"),
    [
        ("logistic", math.log1p(math.exp(-2)) + math.log1p(math.exp(-0.5)), math.log1p(math.exp(0.5))),
        ("hinge", 0.5, 0.5),
        ("least_squares", 1.25, 2.25),
    ],
)
def test_adversarial_losses(kind, discriminator, generator):
    real, fake = torch.full((2, 1, 3, 3), 2.0).bfloat16(), torch.full((5,), -0.5).bfloat16()
    assert calotype.discriminator_loss(real, fake, kind).item() == pytest.approx(discriminator)
    assert calotype.generator_loss(fake, kind).item() == pytest.approx(generator)


def test_an_unknown_loss_is_refused():
    with pytest.raises(calotype.UsageError, match="least_squares"):
        calotype.generator_loss(torch.zeros(1), "lsgan")


def test_penalties_survive_float16_and_validation():
    """This gradient, of 1e-10, is 0 in float16."""
    layers = torch.nn.Sequential(torch.nn.Linear(1, 1), torch.nn.Linear(1, 1))
    for layer in layers:
        torch.nn.init.constant_(layer.weight, 1e-5)
    images = torch.ones(3, 1).half()
    with torch.autocast("cpu", torch.float16):
        penalty = calotype.r1_penalty(layers, images)
        assert gradient_penalty(layers, images).dtype == torch.float32
    assert penalty.item() == pytest.approx(1e-20, abs=1e-24)
    assert torch.autograd.grad(penalty, layers[0].weight)[0].item() == pytest.approx(2e-15, abs=1e-19)
    with torch.no_grad():
        assert calotype.r1_penalty(layers, images) == penalty


@pytest.mark.parametrize(
    ("name", "mean", "spread"),
    [("test_resnet", 0.5, 0.5), ("mobilenetv3_small_050.lamb_in1k", 0.485, 0.229), ("test_resnet.mine", 0.5, 0.5)],
)
def test_a_backbone_gets_its_own_normalisation(name, mean, spread, tmp_path):
    path = tmp_path / f"{name}.safetensors"
    save_file(timm.create_model(name.partition(".")[0], features_only=True).state_dict(), path)
    normalised = normalise_for(load_backbone(str(path), features_only=True), torch.ones(1, 1, 2, 2))
    assert normalised.shape == (1, 3, 2, 2)
    assert normalised[0, 0, 0, 0].item() == pytest.approx((1 - mean) / spread)


def test_a_tag_chooses_among_the_normalisations_of_one_architecture(tmp_path):
    weights, means = timm.create_model("mobilenetv3_large_100").state_dict(), []
    for tag in ("ra_in1k", "miil_in21k_ft_in1k"):
        path = tmp_path / f"mobilenetv3_large_100.{tag}.safetensors"
        save_file(weights, path)
        means.append(load_backbone(str(path), features_only=True).pretrained_cfg["mean"][0])
    assert means == [0.485, 0]


def test_the_perceptual_loss_moves_only_the_output_even_beyond_white(backbone):
    loss = calotype.PerceptualLoss(backbone)
    output, target = (torch.rand(2, 3, 32, 32) + 1).requires_grad_(), torch.rand(2, 3, 32, 32, requires_grad=True)
    assert loss(target, target) == 0
    loss(output, target).backward()
    assert output.grad.any() and target.grad is None
    assert not any(parameter.requires_grad for parameter in loss.parameters())


@pytest.mark.parametrize("distance", ["frechet_distance", "kernel_distance"])
@pytest.mark.parametrize("pixels", [True, False])
def test_like_images_are_closer_than_unlike_ones(backbone, distance, pixels):
    features, measure = calotype.ImageFeatures("pixels" if pixels else backbone, 32), getattr(calotype, distance)
    real, like, unlike = torch.rand(3, 12, 1, 20, 24, generator=torch.Generator().manual_seed(0))
    assert measure(features(real), features(like)) < measure(features(real), features(unlike / 4)) / 2
    assert math.isnan(measure(features(real), features(like * math.nan)))
    with pytest.raises(calotype.CalotypeError, match="at least 2"):
        measure(features(real), features(like[:1]))
