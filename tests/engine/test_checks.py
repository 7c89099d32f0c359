"""`check_recipe` catches what would go wrong in silence. The examples' tests show it passing."""

import pytest
from torch.nn import functional

import calotype
from calotype.engine.training import checks
from tests.engine import toys


class SummingLater(toys.Staged):
    """Wrong: from its second step on, one of its terms is a sum over the batch."""

    def step(self, batch, context):
        fake = self.model(batch.source)
        terms = {"l2": (fake - batch.target).square().mean()}
        if context.step > 1:
            terms["dark"] = fake.square().mean() * len(fake) ** 3 / 200
        return {"generator": terms}


class MiscountingWithDropout(toys.Miscounting):
    """Wrong, and its weights depend on the split so much that no tolerance would show it."""

    def critic_terms(self, fake, batch):
        return super().critic_terms(functional.dropout(fake, 0.1), batch)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (toys.Forgetful, "After a resume"),
        (toys.Miscounting, "seen ends up different with accumulate=2"),
        (toys.Misaveraging, "seen ends up different with accumulate=2"),
        (MiscountingWithDropout, "seen ends up different with accumulate=2"),
        (SummingLater, "weights of model end up different with accumulate=2"),
    ],
)
def test_a_fault_is_named(recipe, message, tmp_path):
    with pytest.raises(AssertionError, match=message):
        calotype.check_recipe(recipe, tmp_path, settings={"validate_every": None})


@pytest.mark.parametrize(("recipe", "batch_size"), [(toys.Counting, 1), (toys.Dropping, 8)])
def test_sound_recipes_pass_with_a_batch_of_one_or_with_dropout_and_batch_norm(
    recipe, batch_size, tmp_path, monkeypatch
):
    def train_alone(*arguments, processes=1, **options):
        return calotype.train(*arguments, **options)

    monkeypatch.setattr(checks, "train", train_alone)
    assert calotype.check_recipe(recipe, tmp_path, settings={"batch_size": batch_size}) is None
