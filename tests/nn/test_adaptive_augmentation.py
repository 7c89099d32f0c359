import copy

import numpy as np
import pytest
import torch
from torch import nn

import calotype
from calotype.engine.runtime.device import Runtime
from calotype.engine.step.update import Updater


def context(count, training=True):
    return calotype.Context(1, training, np.random.default_rng(0), Runtime(), slice(0, count), count, None)


def images(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("shape", [(3, 3, 8, 8), (2, 1, 5, 9), (1, 6, 1, 4), (2, 4, 6, 3)])
def test_nothing_changes_at_probability_0_or_in_validation(shape):
    batch, always = images(*shape), calotype.AdaptiveAugmentation(probability=1)
    torch.testing.assert_close(calotype.AdaptiveAugmentation()(batch, context(shape[0])), batch)
    assert always(batch, context(shape[0], training=False)) is batch
    assert (always(batch, context(shape[0])) - batch).abs().mean() > 0.1


def test_the_share_of_untouched_images_follows_the_probability():
    """Mirroring and inverting do nothing half of the time, a quarter turn a quarter of it, and nine others never."""
    batch = images(1, 3, 64, 64)[..., :32, :32].expand(600, -1, -1, -1)
    changes = (calotype.AdaptiveAugmentation(probability=0.1)(batch, context(600)) - batch).abs().amax((1, 2, 3))
    assert (changes < 1e-5).float().mean() == pytest.approx(0.95**2 * 0.925 * 0.9**9, abs=0.05)


def test_a_stacked_pair_is_changed_alike_and_grey_stays_grey():
    augment = calotype.AdaptiveAugmentation(probability=1)
    first, second = augment(images(4, 3, 8, 8).repeat(1, 2, 1, 1), context(4)).chunk(2, 1)
    torch.testing.assert_close(first, second)
    grey = images(4, 1, 8, 8)
    torch.testing.assert_close(
        augment(grey.expand(-1, 3, -1, -1), context(4)), augment(grey, context(4)).repeat(1, 3, 1, 1)
    )


def test_first_and_second_derivatives():
    augment, batch = calotype.AdaptiveAugmentation(probability=1), images(1, 3, 3, 3).double().requires_grad_()
    assert torch.autograd.gradcheck(lambda each: augment(each, context(1)), batch, fast_mode=True)
    assert torch.autograd.gradgradcheck(lambda each: augment(each, context(1)).square(), batch, fast_mode=True)


class Critic(calotype.Recipe):
    """Its logits are near each image's first pixel, so the test decides how sure it is."""

    def __init__(self, **settings):
        super().__init__(calotype.Model(calotype.Settings(batch_size=4, **settings), {}))
        self.weight = nn.Parameter(torch.ones(()))
        self.augment = calotype.AdaptiveAugmentation(ramp_images=64, probability=0.5)

    def groups(self):
        return {"critic": calotype.Group([self.weight], calotype.GroupSettings(optimizer="sgd", lr=1e-3))}

    def step(self, batch, context):
        r1 = calotype.r1_penalty(lambda each: (self.weight * self.augment(each, context)).square(), batch)
        yield {"critic": {"r1": r1}}
        yield from self.augment.adapt(batch[:, 0, 0, 0], context)


def trained(recipe, logits, steps):
    batch = images(4, 3, 2, 2).double()
    batch[:, 0, 0, 0] = torch.tensor(logits)
    updater = Updater(recipe, Runtime(precision="fp64"))
    for step in steps:
        report = updater.update(list(batch.chunk(recipe.settings.accumulate)), step)
    return report


@pytest.mark.parametrize(("logits", "steps", "probability"), [([1, 1, 1, 1], 4, 0.75), ([1, 1, -1, 1], 12, 0)])
def test_it_follows_the_whole_batch_however_that_is_split(logits, steps, probability):
    whole, split = Critic(), Critic(accumulate=4)
    for recipe in (whole, split):
        report = trained(recipe, logits, range(1, steps + 1))
        assert recipe.augment.probability == probability
        assert report.losses["real_sign"] == np.mean(logits)
    torch.testing.assert_close(whole.state_dict(), split.state_dict(), atol=1e-12, rtol=0)


def test_its_state_between_two_changes_is_in_its_buffers():
    first, resumed = Critic(), Critic()
    trained(first, [-1] * 4, (1, 2, 3))
    resumed.load_state_dict(copy.deepcopy(first.state_dict()))
    trained(resumed, [1] * 4, [4])
    assert resumed.augment.probability == 0.25


def test_mistakes_are_not_silent():
    augment = calotype.AdaptiveAugmentation()
    augment.adapt(torch.ones(1), context(1))
    with pytest.raises(ValueError, match="yield from"):
        augment(images(1, 3, 2, 2), context(1))
    with pytest.raises(calotype.UsageError, match="between -1 and 1"):
        calotype.AdaptiveAugmentation(target=60)
