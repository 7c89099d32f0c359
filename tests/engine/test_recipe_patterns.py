"""Everyday patterns in a recipe either work or are reported."""

from collections import OrderedDict

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import calotype
from calotype.engine.runtime.device import Runtime
from calotype.engine.step.update import stages
from tests.engine import toys
from tests.engine.updaters import build, state
from tests.runs import assert_same_run, tensors


def take_steps(recipe, count=2, **settings):
    updater, batches = build(recipe, **settings)
    for step in range(1, count + 1):
        updater.update(batches(step), step)
    return updater


def train(recipe, out, **settings):
    return calotype.train(recipe, out.parent, out, settings=settings, device="cpu", precision="fp32")


@pytest.mark.parametrize(
    ("recipe", "warning"),
    [
        (toys.Miscounting, "seen seems to count the samples of only one"),
        (toys.Misaveraging, "seen keeps the change of only one"),
        (toys.Creeping, "backbone.weight is in no group"),
    ],
)
def test_state_that_depends_on_the_split_is_reported_once(recipe, warning, caplog):
    take_steps(recipe)
    assert not caplog.text
    take_steps(recipe, accumulate=4)
    assert len(caplog.records) == 1 and warning in caplog.text


@pytest.mark.parametrize("recipe", [*toys.SPLITTABLE, toys.Normed])
def test_sound_recipes_draw_no_warning(recipe, caplog):
    take_steps(recipe, accumulate=4)
    assert [message for message in caplog.messages if "will not learn" not in message] == []


@pytest.mark.parametrize("term", ["l2", "fool"], ids=["no graph", "another group's graph"])
def test_a_detached_loss_is_refused_at_the_first_step(term):
    class Detached(toys.Staged):
        def generator_terms(self, fake, batch):
            return {term: super().generator_terms(fake.detach(), batch)[term]}

    with pytest.raises(calotype.CalotypeError, match="group 'generator' would train nothing"):
        take_steps(Detached, 1)


def test_one_detached_term_is_reported_once_and_a_constant_zero_is_not(caplog):
    class HalfDetached(toys.Staged):
        def critic_terms(self, fake, batch):
            return {"off": torch.zeros(())}

        def generator_terms(self, fake, batch):
            return super().generator_terms(fake, batch) | {"fool": self.critic(fake.detach()).mean()}

    take_steps(HalfDetached)
    assert len(caplog.records) == 1 and "generator/fool trains nothing" in caplog.text


@pytest.mark.parametrize(("recipe", "name"), [(toys.Taught, "teacher.layers.0"), (toys.Creeping, "backbone")])
def test_a_frozen_network_that_moves_is_saved_and_resumes_exactly(recipe, name, tmp_path):
    for steps in (1, 2, 3):
        broken = train(recipe, tmp_path / "broken", steps=steps)
    assert_same_run(broken, train(recipe, tmp_path / "whole", steps=3))
    assert f"weights:{name}.weight" in tensors(broken)
    assert ("weights:backbone.weight" in tensors(broken)) == (recipe is toys.Creeping)


class SelfTaught(toys.Staged):
    def step(self, batch, context):
        before = self.model(batch.source)
        self.taught = context.averaged(self.model, batch.source)
        assert self.model(batch.source).equal(before) and self.model.training and not self.taught.requires_grad
        return {"generator": {"l2": (before - batch.target).square().mean()}}


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_step_can_call_the_average_and_leaves_the_weights_as_they_were(precision):
    runtime = Runtime.choose("cpu", precision)
    updater, batches = build(SelfTaught, runtime, generator__lr=0.3, generator__ema_warmup=False)
    updater.update(batches(1), 1)
    with updater.evaluating(), runtime.autocast():
        expected = updater.recipe.model(batches(2)[0].source)
    updater.update(batches(2), 2)
    torch.testing.assert_close(updater.recipe.taught, expected)


def test_calling_an_average_that_is_not_kept_names_the_setting():
    with pytest.raises(calotype.CalotypeError, match="`ema`"):
        take_steps(SelfTaught, generator__ema=None)


def test_a_slow_average_soon_leaves_its_random_start():
    start = take_steps(toys.Shared, 0).recipe.model.layers[2].weight
    updater = take_steps(toys.Shared, 30, generator__ema=0.9999)
    weight, average = updater.recipe.model.layers[2].weight, updater.groups["generator"].averages[2]
    assert (average - weight).norm() < 0.05 * (start - weight).norm()


def test_a_checkpoint_from_before_the_warm_up_resumes_without_it():
    unbroken = take_steps(toys.Staged, 2, generator__ema_warmup=False)
    stored = state(take_steps(toys.Staged, 1, generator__ema_warmup=False))
    resumed, batches = build(toys.Staged)
    resumed.recipe.load_state_dict(stored["weights"])
    for name, group in resumed.groups.items():
        del stored["groups"][name]["updates"]
        group.load_state(stored["groups"][name])
    resumed.update(batches(2), 2)
    averages = (each.groups["generator"].averages for each in (resumed, unbroken))
    torch.testing.assert_close(*averages, rtol=0, atol=0)


class CheckpointedModel(toys.ToyModel):
    """As spandrel's transformers are with `use_checkpoint=True`."""

    def forward(self, source):
        return checkpoint(self.layers[1:], self.layers[0](source), use_reentrant=True)


@pytest.mark.parametrize("accumulate", [1, 2])
@pytest.mark.parametrize("recipe", [toys.Staged, toys.Shared, toys.Masked])
def test_a_reentrant_checkpoint_trains_as_the_plain_network_does(recipe, accumulate, caplog):
    class Checkpointed(recipe):
        model_type = CheckpointedModel

    found, expected = (state(take_steps(each, accumulate=accumulate)) for each in (Checkpointed, recipe))
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-12)
    assert not caplog.text


def wrap(module):
    """Name `module`'s tensors as `torch.compile` does, without the seconds that it takes."""
    return nn.Sequential(OrderedDict(_orig_mod=module))


class CompiledModel(toys.ToyModel):
    def __init__(self, settings, facts):
        super().__init__(settings, facts)
        self.layers = wrap(self.layers)


def compiled_twin():
    class Staged(toys.Staged):
        model_type = CompiledModel

        def __init__(self, model):
            super().__init__(model)
            self.critic = wrap(self.critic)

    return Staged


def test_saved_names_do_not_depend_on_compiling(tmp_path):
    for steps, recipe in enumerate([compiled_twin(), toys.Staged, compiled_twin()], 1):
        run = train(recipe, tmp_path / "mixed", steps=steps)
    assert_same_run(run, train(toys.Staged, tmp_path / "plain", steps=3))
    assert calotype.load(run, recipe=compiled_twin()).layers[0][2].bias.equal(tensors(run)["model:layers.2.bias"])


def test_a_run_that_stored_compiled_names_still_resumes(tmp_path, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr("calotype.nn.weights.plain_name", str)
        older.setattr("calotype.engine.step.update.plain_name", str)
        run = train(compiled_twin(), tmp_path / "old", steps=1)
    assert "optimizers:generator/averages/model.layers._orig_mod.0.bias" in tensors(run)
    assert calotype.load(run, recipe=toys.Staged).layers[0].bias.equal(tensors(run)["model:layers._orig_mod.0.bias"])
    assert_same_run(train(compiled_twin(), run, steps=2), train(toys.Staged, tmp_path / "plain", steps=2))


class SummingFirst(toys.Miscounting):
    def step(self, batch, context):
        context.report(level=1)
        yield from context.sum(1)
        context.report(level=3)
        return (yield from stages(super(), batch, context))


def test_a_sum_excuses_no_counter_and_adds_up_no_reports(caplog):
    updater, batches = build(SummingFirst, accumulate=4)
    assert updater.update(batches(1), 1).losses["level"] == pytest.approx(3)
    assert "seen seems to count" in caplog.text
