import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from calotype.engine.config.resolve import resolve
from calotype.engine.runtime.device import Runtime
from calotype.engine.step.evaluation import score
from calotype.engine.step.update import Updater
from calotype.errors import CalotypeError, UsageError
from calotype.nn.perceptual import Perceptual
from calotype.recipes.reenact.data import Animations, Pair
from calotype.recipes.reenact.networks.discriminator import Discriminator
from calotype.recipes.reenact.scoring import ReenactScorer
from calotype.recipes.reenact.settings import PRESETS, ReenactSettings
from calotype.recipes.reenact.training import Reenact, _summed_r1


def update(model, frames, step=1, precision="fp32"):
    frames = torch.tensor(np.stack(frames))
    pairs = zip(frames[:4].chunk(model.settings.accumulate), frames[4:].chunk(model.settings.accumulate), strict=True)
    return Updater(Reenact(model), Runtime(precision=precision)).update([Pair(*pair) for pair in pairs], step)


@pytest.mark.parametrize("kind", ["published", "warp"])
def test_micro_batches_equal_one_batch(kind, random_model, faces):
    whole, split = (
        update(random_model(kind, accumulate=count, loss={"adversarial": 0}), faces(8, 16), precision="fp64")
        for count in (1, 4)
    )
    assert "discriminator" not in whole.losses
    assert split.losses == pytest.approx(whole.losses, rel=1e-9)
    assert split.gradient_norms == pytest.approx(whole.gradient_norms, rel=1e-9)


@pytest.mark.parametrize("kind", ["published", "warp"])
def test_a_bfloat16_step_is_near_the_float32_one(kind, random_model, faces):
    full, half = (update(random_model(kind), faces(8, 16), 2, precision) for precision in ("fp32", "bf16"))
    assert half.losses == pytest.approx(full.losses, rel=0.05, abs=1e-3)


def test_r1_is_lazy_and_counts_for_the_steps_between(random_model, faces):
    def penalty(step, every):
        return update(random_model(loss={"r1_every": every}), faces(8, 16), step).losses.get("discriminator/r1")

    assert penalty(step=3, every=4) is None
    assert penalty(step=4, every=4) == pytest.approx(4 * penalty(step=4, every=1))


def test_r1_is_the_squared_gradient_norm_and_can_be_learned_from():
    slope = torch.full((3, 2, 2), 0.5, requires_grad=True)
    reals = torch.rand(2, 5, 3, 2, 2)
    penalty = _summed_r1(lambda *batches: [(batch * slope).sum((1, 2, 3)) for batch in batches], *reals)
    assert penalty.item() == pytest.approx(2 * 12 * 0.5**2)
    torch.testing.assert_close(torch.autograd.grad(penalty, slope)[0], torch.full_like(slope, 2.0))


@pytest.mark.parametrize("count", [1, 5, 6, 8])
def test_the_discriminator_takes_any_batch_and_keeps_batches_apart(count):
    torch.manual_seed(0)
    network, batches = Discriminator(16, 8), torch.randn(2, count, 3, 16, 16)
    torch.testing.assert_close(network(*batches), tuple(network(batch)[0] for batch in batches))


def test_another_backbone_from_a_local_file(tmp_path):
    path = tmp_path / "resnet10t.safetensors"
    save_file(timm.create_model("resnet10t", features_only=True).state_dict(), path)
    output, target = torch.rand(1, 3, 32, 32, requires_grad=True), torch.rand(1, 3, 32, 32, requires_grad=True)
    errors = Perceptual(str(path), 32, 2)([(output, target), (output, output)])
    assert errors.shape == (2, 2, 5)
    assert errors[0].min() > 0
    assert errors[1].max() < 1e-6
    errors.sum().backward()
    assert output.grad.any()
    assert target.grad is None


def test_a_backbone_that_is_missing_or_too_deep_is_refused(tmp_path):
    path = tmp_path / "vgg11.safetensors"
    with pytest.raises(CalotypeError, match="no backbone file"):
        Perceptual(str(path), 128, 4)
    save_file(timm.create_model("vgg11", features_only=True, mlp_ratio=0.001).state_dict(), path)
    with pytest.raises(CalotypeError, match=r"smallest scale, of 8 pixels.*loss\.scales"):
        Perceptual(str(path), 64, 4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"size": 48}, "power of two"), ({"network.motion": 9}, "exceeds"), ({"loss.scales": 5}, "too small")],
)
def test_settings_that_cannot_work_are_refused(changes, message):
    with pytest.raises(UsageError, match=message):
        resolve(ReenactSettings, PRESETS["tiny"], changes)


class Frames:
    def __init__(self, name, frames):
        self.name, self.frames, self.length = name, np.stack(frames), len(frames)

    def read(self, indices, size):
        return self.frames[indices]


def test_scores_are_means_over_frames_and_then_over_clips(predictor):
    def flat(*levels):
        return [np.full((32, 32, 3), level, np.uint8) for level in levels]

    samples = Animations([Frames("long", flat(0, 10, 20, 30)), Frames("short", flat(0, 100))], 32)
    result = score(ReenactScorer(predictor("published"), samples, in_training=False))
    assert result.count == 4
    assert result.baselines["copy"]["l1"] == pytest.approx((20 + 100) / 2 / 255)
    assert result.details["clips"]["short"]["copy/psnr"] == pytest.approx(20 * np.log10(2.55))


def test_leaks_tell_a_deaf_branch_from_one_that_hears(predictor, faces):
    model = predictor("warp")
    model.generator.fields.zero_()
    scores = score(ReenactScorer(model, Animations([Frames("clip", faces(5))], 32), in_training=False)).scores
    assert scores["pose_leak"] < 1e-6
    assert scores["expression_leak"] > 1e6
