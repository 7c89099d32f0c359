"""CycleGAN (Zhu et al., ICCV 2017): translation between the unpaired folders DATA/trainA and DATA/trainB."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import l1_loss

import calotype
from calotype import Group, GroupSettings, discriminator_loss, generator_loss


class Settings(calotype.Settings):
    width: int = 64
    blocks: int = 9
    pool: int = 50
    cycle_weight: float = 20.0  # The paper's 10, for images that span 2.
    generators: GroupSettings = GroupSettings(lr=2e-4, betas=(0.5, 0.999), ema=0.99)
    critics: GroupSettings = GroupSettings(lr=2e-4, betas=(0.5, 0.999))


def block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, kind: type = nn.Conv2d) -> nn.Sequential:
    convolution = kind(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.InstanceNorm2d(outputs, affine=True), nn.LeakyReLU(0.2))


class Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


def resnet(width: int, blocks: int) -> nn.Module:
    down = block(3, width, 7), block(width, 2 * width, 3, 2), block(2 * width, 4 * width, 3, 2)
    middle = [Residual(block(4 * width, 4 * width), block(4 * width, 4 * width)[:2]) for _ in range(blocks)]
    up = block(4 * width, 2 * width, 4, 2, nn.ConvTranspose2d), block(2 * width, width, 4, 2, nn.ConvTranspose2d)
    return Residual(*down, *middle, *up, nn.Conv2d(width, 3, 7, padding=3))  # Instance norm would lose the colours.


class Critic(nn.Sequential):
    """Judges patches, and keeps a pool of earlier fakes. As buffers, those are saved with every checkpoint."""

    def __init__(self, width: int, pool: int, size: int) -> None:
        first = nn.Conv2d(3, width, 4, 2, 1), nn.LeakyReLU(0.2)
        super().__init__(*first, block(width, 4 * width, 4, 2), nn.Conv2d(4 * width, 1, 4, 1, 1))
        self.pool, self.filled = nn.Buffer(torch.zeros(pool, 3, size, size)), nn.Buffer(torch.tensor(0))

    def loss(self, reals: Tensor, fakes: Tensor, context: calotype.Context) -> Generator[Any, None, Tensor]:
        fakes = yield from context.gather(fakes)  # One pool serves all micro-batches and processes.
        for index, fake in enumerate(fakes.clone()):
            if self.filled < len(self.pool):
                self.pool[self.filled] = fake
                self.filled += 1
            elif context.random.random() < 0.5:
                slot = context.random.integers(len(self.pool))
                fakes[index] = self.pool[slot]
                self.pool[slot] = fake
        return discriminator_loss(self(reals), self(fakes[context.rows]), "least_squares") / 2


class Translator(calotype.ImageModel[Settings]):
    stride = 4

    def __init__(self, settings: Settings, facts: dict[str, Any]) -> None:
        super().__init__(settings, facts)
        self.to_a, self.to_b = resnet(settings.width, settings.blocks), resnet(settings.width, settings.blocks)

    def forward(self, images: Tensor) -> Tensor:
        return self.to_b(images)


class CycleGAN(calotype.Recipe[Settings, Translator]):
    settings_type, model_type, inherited = Settings, Translator, ("width", "blocks")

    def __init__(self, model: Translator) -> None:
        super().__init__(model)
        shape = self.settings.width, self.settings.pool, self.settings.size
        self.critic_a, self.critic_b = Critic(*shape), Critic(*shape)

    @classmethod
    def training_data(cls, root: Path, settings: Settings) -> calotype.Data:
        return calotype.Data(calotype.UnpairedImages(root / "trainA", root / "trainB", settings))

    def groups(self) -> dict[str, Group]:
        critics = Group([self.critic_a, self.critic_b], self.settings.critics)
        return {"generators": Group(self.model, self.settings.generators), "critics": critics}

    def step(self, batch: Any, context: calotype.Context) -> Iterator[dict[str, dict[str, Tensor]]]:
        fake_a, fake_b = self.model.to_a(batch.b), self.model.to_b(batch.a)
        cycle = l1_loss(self.model.to_a(fake_b), batch.a) + l1_loss(self.model.to_b(fake_a), batch.b)
        adversarial = 2 * generator_loss(torch.cat([self.critic_a(fake_a), self.critic_b(fake_b)]), "least_squares")
        yield {"generators": {"adversarial": adversarial, "cycle": self.settings.cycle_weight * cycle}}
        loss_a = yield from self.critic_a.loss(batch.a, fake_a, context)
        loss_b = yield from self.critic_b.loss(batch.b, fake_b, context)
        yield {"critics": {"a": loss_a, "b": loss_b}}

    def preview(self, batch: Any) -> dict[str, Tensor]:
        return {"a-to-b": torch.cat(list(torch.cat([batch.a, self.model(batch.a)], 2)), 2)}
