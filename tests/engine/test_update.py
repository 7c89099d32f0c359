"""The engine's update against loops written by hand."""

import copy

import pytest
import torch

from calotype.engine.runtime.device import Runtime
from tests.engine import toys
from tests.engine.updaters import build, state


@pytest.mark.parametrize("warmup", [True, False])
def test_a_gan_matches_a_loop_written_by_hand(warmup, monkeypatch):
    monkeypatch.setattr("calotype.Context.randn", lambda *_: 0)
    updater, batches = build(toys.Normed, generator__ema_warmup=warmup)
    twin = copy.deepcopy(updater.recipe)
    average = copy.deepcopy(twin.model)
    generator = torch.optim.Adam(twin.model.parameters(), 1e-2)
    critic = torch.optim.AdamW(twin.critic.parameters(), 1e-2, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.StepLR(generator, 3, 0.5)
    for step in range(1, 8):
        report, (batch,) = updater.update(batches(step), step), batches(step)
        fake = twin.model(batch.source)
        critic.zero_grad()
        sum(twin.critic_terms(fake.detach(), batch).values()).backward()
        torch.nn.utils.clip_grad_value_(twin.critic.parameters(), 0.05)
        critic.step()
        generator.zero_grad()
        loss = sum(twin.generator_terms(fake, batch).values())
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(twin.model.parameters(), 1.0)
        generator.step()
        schedule.step()
        for mean, weight in zip(average.parameters(), twin.model.parameters(), strict=True):
            decay = min(0.9, step / (9 + step)) if warmup else 0.9
            mean.data = decay * mean.data + (1 - decay) * weight.data
        assert report.losses["generator"] == pytest.approx(loss.item(), abs=1e-12)
        assert report.gradient_norms["generator"] == pytest.approx(norm.item(), abs=1e-12)
    torch.testing.assert_close(updater.recipe.state_dict(), twin.state_dict(), rtol=0, atol=1e-12)
    with updater.averaged():
        averaged = list(updater.recipe.model.parameters())
        torch.testing.assert_close(averaged, list(average.parameters()), rtol=0, atol=1e-12)


@pytest.mark.parametrize("recipe", toys.SPLITTABLE)
@pytest.mark.parametrize("parts", [4, 3])
def test_micro_batches_equal_one_batch(recipe, parts):
    results = []
    for accumulate in (1, parts):
        updater, batches = build(recipe, accumulate=accumulate)
        results.append(([updater.update(batches(step), step).losses for step in range(1, 8)], state(updater)))
    torch.testing.assert_close(*results, rtol=0, atol=1e-11)


def test_a_step_sums_and_gathers_over_the_whole_batch_and_reports_plain_numbers():
    updater, batches = build(toys.Counting, accumulate=3)
    fakes = torch.cat([updater.recipe.model(batch.source) for batch in batches(1)])
    losses = updater.update(batches(1), 1).losses
    assert (losses["half"], losses["seen"], updater.recipe.seen) == (0.5, 8, 8)
    torch.testing.assert_close(updater.recipe.latest, fakes.flip(0))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda batch, context: context.sum(batch.index), "Sum over your own samples first"),
        (lambda batch, context: context.gather(batch.index.sum()), "a row for each of 2 samples"),
        (lambda batch, context: [] if context.rows.start else context.sum(1), "at the same places"),
    ],
)
def test_a_sum_that_cannot_be_taken_says_why(ask, message):
    class Asking(toys.Staged):
        def step(self, batch, context):
            yield from ask(batch, context)

    updater, batches = build(Asking, accumulate=3)
    with pytest.raises(ValueError, match=message):
        updater.update(batches(1), 1)


def test_recomputation_advances_running_statistics_once():
    updater, batches = build(toys.Normed, accumulate=4)
    updater.update(batches(1), 1)
    assert updater.recipe.model.layers[1][0].num_batches_tracked == 1


@pytest.mark.parametrize("optimizer", ["adam", "adamw", "sgd", "rmsprop", "muon"])
def test_parameters_outside_the_active_subset_stand_still(optimizer):
    updater, batches = build(toys.Rotating, generator__optimizer=optimizer, generator__weight_decay=0.1)
    first, _, last = updater.recipe.model.layers
    for step, expected in enumerate([(False, True), (True, False), (True, True), (True, False)], 1):
        before = first.weight.clone(), last.weight.clone()
        updater.update(batches(step), step)
        assert (not first.weight.equal(before[0]), not last.weight.equal(before[1])) == expected


def test_a_nan_step_changes_nothing():
    updater, batches = build(toys.Normed, faults__nan_steps=[2])
    updater.update(batches(1), 1)
    before = state(updater)
    assert updater.update(batches(2), 2).skipped == ["critic"]
    torch.testing.assert_close(state(updater), before, rtol=0, atol=0)


def test_an_earlier_sound_update_stands_beside_a_later_nan():
    updater, batches = build(toys.Normed, faults__nan_generator_steps=[1])
    model, critic = copy.deepcopy(updater.recipe.model), copy.deepcopy(updater.recipe.critic)
    assert updater.update(batches(1), 1).skipped == ["generator"]
    torch.testing.assert_close(updater.recipe.model.state_dict(), model.state_dict(), rtol=0, atol=0)
    assert not updater.recipe.critic[3].weight.equal(critic[3].weight)


def test_a_float16_overflow_lowers_only_its_own_groups_scale_and_is_no_fault():
    updater, batches = build(toys.Staged, Runtime.choose(precision="fp16"))
    updater.groups["generator"].scale.value = 2.0**40
    before = updater.recipe.model.layers[0].weight.clone()
    assert updater.update(batches(1), 1).skipped == []
    assert updater.recipe.model.layers[0].weight.equal(before)
    assert [group.scale.value for group in updater.groups.values()] == [2.0**39, 1024]


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("recipe", [toys.Normed, toys.Masked])
def test_half_precision_gives_nearly_the_same_gradients(recipe, precision):
    norms = []
    for runtime in (Runtime(), Runtime.choose(precision=precision)):
        updater, batches = build(recipe, runtime, accumulate=2)
        norms.append(updater.update(batches(1), 1).gradient_norms)
    assert norms[1] == pytest.approx(norms[0], rel=0.1)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_each_update_waits_for_the_gpu_once():
    updater, batches = build(toys.Normed, Runtime.choose("cuda"))
    updater.update(batches(1), 1)
    batch = batches(2)
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with pytest.warns(UserWarning) as warnings:
            updater.update(batch, 2)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert sum("called a synchronizing" in str(warning.message) for warning in warnings) == 2


def test_a_graph_of_weights_from_before_their_update_is_refused():
    updater, batches = build(toys.Stale)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        updater.update(batches(1), 1)


def test_a_parameter_in_two_groups_is_refused():
    class Overlapping(toys.Staged):
        def groups(self):
            return super().groups() | {"again": super().groups()["critic"]}

    with pytest.raises(ValueError, match="two groups"):
        build(Overlapping)
