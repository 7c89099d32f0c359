"""Flow matching (Lipman et al., ICLR 2023): a U-Net carries noise to images along straight paths."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, silu
from torchvision.utils import make_grid

import calotype


class Settings(calotype.Settings):
    size: int = 32
    width: int = 32
    euler_steps: int = 16
    backbone: str = "timm/resnet18.a1_in1k"
    flow: calotype.GroupSettings = calotype.GroupSettings(lr=3e-3, clip_norm=1, schedule={"kind": "cosine"})


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.time = nn.GroupNorm(4, width), nn.Linear(1, width)
        self.first, self.second = nn.Conv2d(width, width, 3, padding=1), nn.Conv2d(width, width, 3, padding=1)

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        hidden = self.first(silu(self.norm(x))) + self.time(time.view(-1, 1))[..., None, None]
        return x + self.second(silu(hidden))


class UNet(calotype.Model[Settings]):
    def __init__(self, settings: Settings, facts: dict[str, Any]) -> None:
        super().__init__(settings, facts)
        width = settings.width
        self.downs = nn.ModuleList(nn.Conv2d(inputs, width, 4, 2, 1) for inputs in (3, width, width))
        self.encoder = nn.ModuleList(Block(width) for _ in range(3))
        self.decoder = nn.ModuleList(Block(width) for _ in range(3))
        self.last = nn.Conv2d(width, 3, 3, padding=1)

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        """Guess the image, in -1..1, at the end of the path that passes `x` at `time`."""
        skips = []
        for down, block in zip(self.downs, self.encoder, strict=True):
            x = block(down(x), time)
            skips.append(x)
        for block in self.decoder:
            x = interpolate(block(x + skips.pop(), time), scale_factor=2, mode="bilinear")
        return self.last(silu(x))

    def draw(self, count: int) -> Tensor:
        """Follow the flow from noise by Euler's method, to images in 0..1."""
        size, steps = self.settings.size, self.settings.euler_steps
        x = torch.randn(count, 3, size, size).to(self.last.weight)
        with self.inference():
            for step in range(steps):
                x = x + (self(x, x.new_full((count,), step / steps)) - x) / (steps - step)
        return (x / 2 + 0.5).clamp(0, 1)


class Distance(calotype.Scorer[UNet]):
    main_score, higher_is_better = "fid", False

    def __init__(self, model: UNet, samples: calotype.Samples, *, in_training: bool) -> None:
        super().__init__(model, samples, in_training=in_training)
        self.features = calotype.ImageFeatures(model.settings.backbone, size=64)

    def measure(self, batch: Tensor) -> dict[str, Tensor]:
        return {"drawn": self.features(self.model.draw(len(batch))), "real": self.features(batch)}

    def summarise(self, rows: dict[str, Tensor]) -> calotype.Scores:
        return calotype.Scores({"fid": calotype.frechet_distance(rows["drawn"], rows["real"])})


class Flow(calotype.Recipe[Settings, UNet]):
    settings_type, model_type, scorer_type = Settings, UNet, Distance
    inherited = ("width",)

    @classmethod
    def training_data(cls, root: Path, settings: Settings) -> calotype.Data:
        return calotype.Data(calotype.UnlabelledImages(root / "train", settings))

    @classmethod
    def test_data(cls, root: Path, model: UNet) -> calotype.Samples:
        return calotype.UnlabelledImages(root / "test", model.settings)

    def groups(self) -> dict[str, calotype.Group]:
        return {"flow": calotype.Group(self.model, self.settings.flow)}

    def step(self, batch: Tensor, context: calotype.Context) -> dict[str, dict[str, Tensor]]:
        images, time = 2 * batch - 1, context.rand(1, 1, 1) ** 2  # A picture's layout is decided early.
        guess = self.model(context.randn(*images.shape[1:]).lerp(images, time), time)
        return {"flow": {"velocity": ((guess - images) / (1 - time).clamp(min=0.2)).square().mean()}}

    def preview(self, batch: Tensor) -> dict[str, Tensor]:
        return {"real-drawn": make_grid(torch.cat([batch, self.model.draw(24)]))}
