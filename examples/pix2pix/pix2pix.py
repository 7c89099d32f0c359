"""pix2pix (Isola et al., CVPR 2017): a U-Net, trained against a critic of patches."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import l1_loss

import calotype
from calotype import Group, GroupSettings


class Network(calotype.Section):
    width: int = 64
    levels: int = 8


class Settings(calotype.Settings):
    steps: int | None = 100_000
    batch_size: int = 4
    network: Network = Network()
    generator: GroupSettings = GroupSettings(lr=2e-4, betas=(0.5, 0.999))
    discriminator: GroupSettings = GroupSettings(lr=2e-4, betas=(0.5, 0.999))
    l1_weight: float = 100.0


def down(inputs: int, outputs: int, stride: int = 2, norm: bool = True) -> nn.Module:
    normalise = nn.InstanceNorm2d(outputs, affine=True) if norm else nn.Identity()
    return nn.Sequential(nn.Conv2d(inputs, outputs, 4, stride, 1), normalise, nn.LeakyReLU(0.2))


def up(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.ConvTranspose2d(inputs, outputs, 4, 2, 1), nn.InstanceNorm2d(outputs, affine=True), nn.ReLU()
    )


class UNet(calotype.ImageModel[Settings]):
    def __init__(self, settings: Settings, facts: dict[str, Any]) -> None:
        super().__init__(settings, facts)
        levels = settings.network.levels
        widths = [3] + [settings.network.width * min(2**n, 8) for n in range(levels)]
        self.stride = 2**levels
        self.downs = nn.ModuleList(down(*widths[n : n + 2], norm=0 < n < levels - 1) for n in range(levels))
        self.ups = nn.ModuleList(up(widths[n] * (1 + (n < levels)), widths[n - 1]) for n in range(levels, 1, -1))
        self.last = nn.ConvTranspose2d(2 * widths[1], 3, 4, 2, 1)

    def forward(self, images: Tensor) -> Tensor:
        x, skips = 2 * images - 1, []
        for layer in self.downs:
            skips.append(x)
            x = layer(x)
        for layer in self.ups:
            x = torch.cat([layer(x), skips.pop()], 1)
        return self.last(x).float().sigmoid()


class Pix2Pix(calotype.ImageRecipe[Settings, UNet]):
    settings_type, model_type = Settings, UNet

    def __init__(self, model: UNet) -> None:
        super().__init__(model)
        width = self.settings.network.width
        layers = down(6, width, norm=False), down(width, 2 * width), down(2 * width, 4 * width)
        self.critic = nn.Sequential(*layers, down(4 * width, 8 * width, stride=1), nn.Conv2d(8 * width, 1, 4, 1, 1))

    def groups(self) -> dict[str, Group]:
        return {
            "generator": Group(self.model, self.settings.generator),
            "discriminator": Group(self.critic, self.settings.discriminator),
        }

    def step(self, batch: Any, context: calotype.Context) -> Iterator[dict[str, dict[str, Tensor]]]:
        def logits(images: Tensor) -> Tensor:
            return self.critic(2 * torch.cat([batch.input, images], 1) - 1)

        fake = context.keep(self.model, batch.input)
        judged = calotype.discriminator_loss(logits(batch.target), logits(fake.detach()))
        yield {"discriminator": {"adversarial": judged / 2}}
        l1 = l1_loss(2 * fake, 2 * batch.target)  # The paper's images span 2.
        yield {"generator": {"adversarial": calotype.generator_loss(logits(fake)), "l1": self.settings.l1_weight * l1}}
