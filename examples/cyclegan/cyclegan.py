"""CycleGAN (Zhu et al., ICCV 2017): translation between the unpaired folders DATA/trainA and DATA/trainB."""

import torch
from torch import nn
from torch.nn.functional import l1_loss

import calotype
from calotype import Group, GroupSettings, discriminator_loss, generator_loss


class Network(calotype.Section):
    width: int = 64
    blocks: int = 9


class Settings(calotype.Settings):
    network: Network = Network()
    generators: GroupSettings = GroupSettings(lr=2e-4, betas=(0.5, 0.999), ema=0.99)
    critics: GroupSettings = GroupSettings(lr=2e-4, betas=(0.5, 0.999))
    cycle_weight: float = 20.0  # The paper's 10, for images that span 2.
    pool: int = 50


def block(inputs, outputs, kernel=3, stride=1, kind=nn.Conv2d):
    convolution = kind(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.InstanceNorm2d(outputs, affine=True), nn.LeakyReLU(0.2))


class Generator(nn.Module):
    def __init__(self, width, blocks):
        super().__init__()
        wide, up = 4 * width, nn.ConvTranspose2d
        self.down = nn.Sequential(block(3, width, 7), block(width, 2 * width, 3, 2), block(2 * width, wide, 3, 2))
        self.blocks = nn.ModuleList(nn.Sequential(block(wide, wide), block(wide, wide)[:2]) for _ in range(blocks))
        self.up = nn.Sequential(block(wide, 2 * width, 4, 2, up), block(2 * width, width, 4, 2, up))
        self.last = nn.Conv2d(width, 3, 7, padding=3)

    def forward(self, images):
        features = self.down(2 * images - 1)
        for residual in self.blocks:
            features = features + residual(features)
        return self.last(self.up(features)).float().sigmoid()


class Critic(nn.Module):
    """Judges patches, and keeps a pool of earlier fakes. As buffers, those are saved with every checkpoint."""

    def __init__(self, width, pool, size):
        super().__init__()
        first = nn.Conv2d(3, width, 4, 2, 1), nn.LeakyReLU(0.2)
        self.judge = nn.Sequential(*first, block(width, 4 * width, 4, 2), nn.Conv2d(4 * width, 1, 4, 1, 1))
        self.pool, self.filled = nn.Buffer(torch.zeros(pool, 3, size, size)), nn.Buffer(torch.tensor(0))

    def loss(self, reals, fakes, context):
        fakes = yield from context.gather(fakes)  # One pool serves all micro-batches and processes.
        for index, fake in enumerate(fakes.clone()):
            if self.filled < len(self.pool):
                self.pool[self.filled] = fake
                self.filled += 1
            elif context.random.random() < 0.5:
                slot = context.random.integers(len(self.pool))
                fakes[index] = self.pool[slot]
                self.pool[slot] = fake
        return discriminator_loss(self.judge(reals), self.judge(fakes[context.rows]), "least_squares") / 2


class Translator(calotype.ImageModel):
    stride = 4

    def __init__(self, settings, facts):
        super().__init__(settings, facts)
        self.to_a, self.to_b = (Generator(settings.network.width, settings.network.blocks) for _ in "ab")

    def forward(self, images):
        return self.to_b(images)


class CycleGAN(calotype.Recipe):
    settings_type, model_type = Settings, Translator

    def __init__(self, model):
        super().__init__(model)
        shape = self.settings.network.width, self.settings.pool, self.settings.size
        self.critic_a, self.critic_b = Critic(*shape), Critic(*shape)

    @classmethod
    def training_data(cls, root, settings):
        return calotype.Data(calotype.UnpairedImages(root / "trainA", root / "trainB", settings))

    def groups(self):
        critics = Group([self.critic_a, self.critic_b], self.settings.critics)
        return {"generators": Group(self.model, self.settings.generators), "critics": critics}

    def step(self, batch, context):
        fake_a, fake_b = self.model.to_a(batch.b), self.model.to_b(batch.a)
        cycle = l1_loss(self.model.to_a(fake_b), batch.a) + l1_loss(self.model.to_b(fake_a), batch.b)
        fooling = torch.cat([self.critic_a.judge(fake_a), self.critic_b.judge(fake_b)])
        adversarial = 2 * generator_loss(fooling, "least_squares")
        yield {"generators": {"adversarial": adversarial, "cycle": self.settings.cycle_weight * cycle}}
        loss_a = yield from self.critic_a.loss(batch.a, fake_a, context)
        loss_b = yield from self.critic_b.loss(batch.b, fake_b, context)
        yield {"critics": {"a": loss_a, "b": loss_b}}
