"""4x super-resolution in the manner of ESRGAN (Wang et al., 2018): first for accuracy, then against a critic."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import l1_loss
from torch.nn.utils.parametrizations import spectral_norm

import calotype
from calotype import Group, GroupSettings


class Network(calotype.Section):
    architecture: str = "Compact"  # Any of spandrel's, such as ESRGAN, SPAN or HAT.
    options: dict[str, Any] = {}  # noqa: RUF012 - pydantic copies it


class Loss(calotype.Section):
    l1_only_steps: int = 100_000
    backbone: str = "timm/vgg19.tv_in1k"
    perceptual: float = 0.1
    adversarial: float = 0.01
    critic_width: int = 64


class Settings(calotype.ImageSettings):
    scale: int = 4
    size: int = 128
    steps: int | None = 200_000
    network: Network = Network()
    loss: Loss = Loss()
    generator: GroupSettings = GroupSettings(lr=2e-4, betas=(0.9, 0.99), ema=0.999)
    discriminator: GroupSettings = GroupSettings(lr=2e-4, betas=(0.9, 0.99))


def patch_critic(width: int) -> nn.Module:
    """Gives a logit for each 4 x 4 pixels."""
    convolutions = [
        nn.Conv2d(3, width, 3, padding=1),
        nn.Conv2d(width, 2 * width, 4, stride=2, padding=1),
        nn.Conv2d(2 * width, 4 * width, 4, stride=2, padding=1),
    ]
    layers = []
    for convolution in convolutions:
        layers += [spectral_norm(convolution), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, nn.Conv2d(4 * width, 1, 3, padding=1))


class SuperResolution(calotype.ImageRecipe[Settings, calotype.SpandrelModel]):
    settings_type, model_type = Settings, calotype.SpandrelModel

    def __init__(self, model: calotype.SpandrelModel) -> None:
        super().__init__(model)
        self.critic = patch_critic(self.settings.loss.critic_width)
        self.perceptual = calotype.PerceptualLoss(self.settings.loss.backbone)

    def groups(self) -> dict[str, Group]:
        return {
            "generator": Group(self.model, self.settings.generator),
            "discriminator": Group(self.critic, self.settings.discriminator),
        }

    def step(self, batch: Any, context: calotype.Context) -> Iterator[dict[str, dict[str, Tensor]]]:
        loss = self.settings.loss
        fake = context.keep(self.model, batch.input)
        terms = {"l1": l1_loss(fake, batch.target)}
        if context.step > loss.l1_only_steps:
            judged = calotype.discriminator_loss(self.logits(batch.target), self.logits(fake.detach()))
            yield {"discriminator": {"adversarial": judged}}
            terms["adversarial"] = loss.adversarial * calotype.generator_loss(self.logits(fake))
            terms["perceptual"] = loss.perceptual * self.perceptual(fake, batch.target)
        yield {"generator": terms}

    def logits(self, images: Tensor) -> Tensor:
        return self.critic(8 * (images - 0.5))  # Spectral norm limits the gain, and the detail to judge is faint.
