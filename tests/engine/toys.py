"""Tiny recipes, one for each thing that a real recipe may ask of the engine."""

import copy
import time
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm

import calotype
from calotype import Group, GroupSettings, Mean


class Network(calotype.Section):
    width: int = 6


class Faults(calotype.Section):
    nan_steps: tuple[int, ...] = ()
    nan_generator_steps: tuple[int, ...] = ()
    huge_step: int = 0
    unreadable: tuple[int, ...] = ()
    pause: float = 0.0
    """Seconds per step, so that a test has time to interfere."""


class ToySettings(calotype.Settings):
    steps: int | None = 8
    batch_size: int = 8
    workers: int | None = 0
    validate_every: int | str | None = 4
    validation_share: float = 0.2
    network: Network = Network()
    generator: GroupSettings = GroupSettings(lr=1e-2, ema=0.9, clip_norm=1.0, schedule={"kind": "step", "every": 3})
    critic: GroupSettings = GroupSettings(lr=1e-2, optimizer="adamw", weight_decay=0.1, clip_value=0.05)
    faults: Faults = Faults()


class Item(NamedTuple):
    source: np.ndarray
    target: np.ndarray
    index: int


class Squares(calotype.Samples):
    examples_per_batch = 2

    def __init__(self, unreadable=()):
        self.unreadable = unreadable

    def __len__(self):
        return 35

    def sample(self, index, random):
        if index in self.unreadable:
            raise calotype.CalotypeError(f"square-{index}.png is cut off.")
        source = np.random.default_rng(index).random((3, 4, 4)) + 0.1 * random.random((3, 4, 4))
        return Item(source.astype("float32"), (source[::-1] ** 2).astype("float32"), index)


class ToyModel(calotype.Model):
    def __init__(self, settings, facts):
        super().__init__(settings, facts)
        width = settings.network.width
        self.layers = nn.Sequential(nn.Conv2d(3, width, 3, padding=1), nn.Tanh(), nn.Conv2d(width, 3, 3, padding=1))

    def forward(self, source):
        return self.layers(source)

    def predict(self, image):
        with self.inference():
            source = self.runtime.move(torch.tensor(np.array(image)).permute(2, 0, 1)[None] / 255)
            return (self(source)[0].permute(1, 2, 0).clamp(0, 1) * 255).byte().cpu().numpy()


class ToyScorer(calotype.Scorer):
    main_score, higher_is_better = "error", False

    def measure(self, batch):
        def error(output):
            return (output - batch.target).abs().mean((1, 2, 3))

        return {"error": error(self.model(batch.source)), "copy/error": error(batch.source), "index": batch.index}


class Staged(calotype.Recipe):
    """A GAN whose generator's loss needs the updated critic, with noise and spectral norm."""

    settings_type, model_type, scorer_type = ToySettings, ToyModel, ToyScorer

    def __init__(self, model):
        super().__init__(model)
        self.critic = nn.Sequential(spectral_norm(nn.Conv2d(3, 5, 3)), nn.Tanh(), nn.Flatten(), nn.Linear(20, 1))

    @classmethod
    def training_data(cls, root, settings):
        return calotype.Data(Squares(settings.faults.unreadable))

    @classmethod
    def test_data(cls, root, model):
        return Squares()

    def groups(self):
        return {
            "generator": Group(self.model, self.settings.generator),
            "critic": Group(self.critic, self.settings.critic),
        }

    def step(self, batch, context):
        faults = self.settings.faults
        time.sleep(faults.pause)
        if context.step == faults.huge_step:
            batch.source.new_empty(2**50)
        source = batch.source * torch.nan if context.step in faults.nan_steps else batch.source
        fake = context.keep(lambda: self.model(source + 0.1 * context.randn(3, 4, 4)))
        yield {"critic": self.critic_terms(fake.detach(), batch)}
        spoiler = torch.nan if context.step in faults.nan_generator_steps else 1
        context.report(brightness=fake.mean())
        return {"generator": {name: term * spoiler for name, term in self.generator_terms(fake, batch).items()}}

    def critic_terms(self, fake, batch):
        return {
            "real": functional.softplus(-self.critic(batch.target)).mean(),
            "fake": functional.softplus(self.critic(fake)).mean(),
        }

    def generator_terms(self, fake, batch):
        return {"l2": (fake - batch.target).square().mean(), "fool": functional.softplus(-self.critic(fake)).mean()}

    def preview(self, batch):
        return {"output": torch.cat(self.model(batch.source).unbind(), 2), "indices": {"of": batch.index.tolist()}}


class Shared(Staged):
    """The critic judges through the generator's first layer, and both losses use the same pass."""

    def step(self, batch, context):
        fake = self.model(batch.source)
        verdict = self.critic(self.model.layers[0](fake)[:, :3])
        return {
            "generator": {"fool": functional.softplus(-verdict).mean()},
            "critic": {"fake": functional.softplus(verdict).mean()},
        }


class Rotating(Staged):
    """Updates one layer at a time, and has a parameter that only some samples touch."""

    def __init__(self, model):
        super().__init__(model)
        self.rare = nn.Parameter(torch.ones(()))

    def groups(self):
        def active(step):
            return [self.rare, self.model.layers[2 * (step % 2)]] if step % 3 else None

        return {"generator": Group([self.model, self.rare], self.settings.generator, active)}

    def step(self, batch, context):
        error, chosen = (self.model(batch.source) - batch.target).square().mean((1, 2, 3)), batch.index % 9 == 0
        return {
            "generator": {"l2": (torch.where(chosen, error * self.rare**2, error) if chosen.any() else error).mean()}
        }


class Masked(Staged):
    """Samples differ widely in how many pixels count, and some have none."""

    def step(self, batch, context):
        output, mask = self.model(batch.source), batch.target > (batch.index % 4 * 0.45).view(-1, 1, 1, 1)
        error = Mean(((output - batch.target).square() * mask).sum(), mask.sum())
        return {"generator": {"masked": error, "plain": 0.1 * output.square().mean()}}


class Penalised(Staged):
    def critic_terms(self, fake, batch):
        with torch.enable_grad():
            between = ((fake + batch.target) / 2).requires_grad_()
            (slope,) = torch.autograd.grad(self.critic(between).sum(), between, create_graph=True)
        return super().critic_terms(fake, batch) | {"penalty": (slope.flatten(1).norm(dim=1) - 1).square().mean()}


class Counting(Staged):
    """Keeps statistics of the whole batch, and learns from them."""

    def __init__(self, model):
        super().__init__(model)
        self.register_buffer("seen", torch.zeros((), dtype=torch.long))
        self.register_buffer("latest", torch.zeros(self.settings.batch_size, 3, 4, 4))

    def step(self, batch, context):
        context.report(half=0.5)
        fake = context.keep(self.model, batch.source)
        self.seen += yield from context.sum(len(fake))
        context.report(seen=self.seen)
        yield {"critic": self.critic_terms(self.latest[context.rows].clone(), batch)}
        fakes = yield from context.gather(fake)
        self.latest[: len(fakes)] = fakes.flip(0)
        return {"generator": self.generator_terms(fake, batch)}


class Taught(Staged):
    """A mean teacher, moved in the way that leaves no trace in version counters, beside a frozen backbone."""

    def __init__(self, model):
        super().__init__(model)
        self.teacher = copy.deepcopy(model).requires_grad_(False)
        self.backbone = nn.Conv2d(3, 2, 1).requires_grad_(False)

    def step(self, batch, context):
        fake = self.model(batch.source)
        agreement = self.backbone(fake - self.teacher(batch.target)).square().mean()
        yield {"generator": {"l2": (fake - batch.target).square().mean(), "agreement": agreement}}
        if context.training:
            for mean, weight in zip(self.teacher.parameters(), self.model.parameters(), strict=True):
                mean.data = 0.5 * mean.data + 0.5 * weight.data


class NormedModel(ToyModel):
    def __init__(self, settings, facts):
        super().__init__(settings, facts)
        self.layers[0].bias = None  # The norm would cancel it, and Adam would blow its rounding noise up.
        self.layers[1] = nn.Sequential(nn.BatchNorm2d(settings.network.width), nn.Tanh())


class Normed(Staged):
    model_type = NormedModel


class NormedMasked(Masked):
    model_type = NormedModel


class Dropping(Normed):
    """Draws from the global generators, as other people's code does."""

    def generator_terms(self, fake, batch):
        return super().generator_terms(functional.dropout(fake, 0.2) * np.random.uniform(0.9, 1.1), batch)


class Resting(Staged):
    """Its generator learns on even steps only, and never soundly."""

    def step(self, batch, context):
        fake = self.model(batch.source)
        spoilt = {} if context.step % 2 else {"generator": {"l2": fake.mean() * torch.nan}}
        return {"critic": self.critic_terms(fake.detach(), batch)} | spoilt


class Stale(Staged):
    """Wrong: it uses the critic's old verdict after the critic's update."""

    def step(self, batch, context):
        fake = self.model(batch.source)
        verdict = self.critic(fake)
        yield {"critic": self.critic_terms(fake.detach(), batch)}
        return {"generator": {"fool": verdict.mean()}}


class Forgetful(Staged):
    """Wrong: it keeps a count that no checkpoint holds."""

    calls = 0

    def generator_terms(self, fake, batch):
        self.calls += 1
        return {"l2": (fake - batch.target * self.calls).square().mean()}


class Drifting(Staged):
    """Wrong: it changes a parameter by its own process's samples."""

    def generator_terms(self, fake, batch):
        self.critic[3].bias.data += batch.source.mean()
        return super().generator_terms(fake, batch)


class Miscounting(Staged):
    """Wrong: it counts only the samples that it sees itself."""

    def __init__(self, model):
        super().__init__(model)
        self.register_buffer("seen", torch.zeros(()))

    def generator_terms(self, fake, batch):
        self.seen += len(fake)
        return super().generator_terms(fake, batch)


class Misaveraging(Miscounting):
    """Wrong: its running mean follows only the samples that it sees itself."""

    def generator_terms(self, fake, batch):
        self.seen.lerp_(batch.target.mean(), 0.1)
        return Staged.generator_terms(self, fake, batch)


class Creeping(Taught):
    """It moves a frozen network that is no copy, which is wrong only if the batch is split."""

    def step(self, batch, context):
        if context.training:
            self.backbone.weight.data *= 0.9
        return super().step(batch, context)


class Renamed(Normed):
    """Version 2 of a recipe whose version 1 called `network.width` "network.channels"."""

    version: ClassVar[int] = 2

    @classmethod
    def migrate(cls, stored):
        stored.settings["network"] = {"width": stored.settings["network"]["channels"]}


SPLITTABLE = [Staged, Shared, Rotating, Masked, Penalised, Counting, Taught]
