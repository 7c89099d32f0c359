"""The reenact recipe's settings and presets."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from calotype.engine.config.settings import Count, GroupSettings, Length, Overrides, Section, Settings, Weight
from calotype.recipes.reenact.networks import KINDS
from calotype.recipes.reenact.networks.settings import NetworkSettings


class LossSettings(Section):
    backbone: str | None = "timm/vgg19.tv_in1k"
    """The perceptual loss's network, as a timm hub name or a local file; the pixels themselves if empty."""
    scales: Annotated[int, Field(ge=1, le=6)] = 4
    """The image sizes, each half the last, at which the perceptual loss is taken."""
    perceptual: Weight = 10.0
    """The weight of every perceptual distance."""
    l1: Weight = 1.0
    """The weight of every mean absolute error."""
    halfway: Weight = 1.0
    """The weight of the terms that make the two half-transferred pictures agree."""
    identity: Weight = 1.0
    """The weight of the terms that make a frame driven by itself stay as it is."""
    separation: Weight = 0.0
    """The weight of the term that forces pose and expression apart."""
    adversarial: Weight = 1.0
    """The weight of the generator's adversarial term. At 0 there is no discriminator."""
    r1: Weight = 0.0
    """The gamma of the R1 penalty on the discriminator's gradient."""
    r1_every: Count = 16
    """Steps between R1 penalties, each of which counts for that many."""


class DataSettings(Section):
    max_frames: Annotated[int, Field(ge=2)] = 500
    """Training pairs come from this many frames at the start of each clip."""
    augment: bool = False
    """Mirror, recolour, move and bend each pair, and give its frames made-up head movements."""


class EvaluationSettings(Section):
    validation_frames: Count = 256
    """The most frames that a validation animates. `eval` animates them all."""
    pairs: Annotated[int, Field(ge=0)] = 10
    """How many portraits `eval` drives by the clips of other people."""
    portraits: str | None = None
    """A folder of photos for that. If empty, they are first frames of the test clips."""


def _lazy_adam(interval: int) -> GroupSettings:
    """The original slows Adam as StyleGAN2 does for a penalty at every `interval`-th step."""
    ratio = interval / (interval + 1)
    return GroupSettings(lr=0.002 * ratio, betas=(0.0, 0.99**ratio))


class ReenactSettings(Settings):
    network_kinds = KINDS

    steps: Count | None = 1_600_000
    batch_size: Count = 64
    size: Annotated[int, Field(ge=16, le=1024)] = 256
    """The side of the face crops that the networks see: a power of two."""
    validate_every: Length | None = 3000
    preview_every: Length | None = 3000
    save_every: Length = 3000
    network: NetworkSettings = NetworkSettings()
    generator: GroupSettings = _lazy_adam(4)
    discriminator: GroupSettings = _lazy_adam(16)
    loss: LossSettings = LossSettings()
    data: DataSettings = DataSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if self.size.bit_count() != 1:
            raise ValueError(f"`size` ({self.size}) should be a power of two, such as 64 or 256")
        if self.size < 2**self.loss.scales:
            raise ValueError(f"`size` ({self.size}) is too small for {self.loss.scales} `loss.scales`")
        KINDS[self.network.kind].check(self.network)
        return self


_SMALL: Overrides = {
    "steps": 3000,
    "batch_size": 8,
    "size": 64,
    "validate_every": 500,
    "preview_every": 500,
    "save_every": 500,
    "network.kind": "warp",
    "network.width": 32,
    "generator.lr": 0.003,
    "generator.betas": (0.9, 0.99),
    "generator.clip_norm": 1.0,
    "generator.schedule": {"kind": "cosine", "warmup": 50},
    "loss.backbone": None,
    "loss.perceptual": 0.5,
    "loss.halfway": 0.0,
    "loss.identity": 0.0,
    "loss.separation": 3.0,
    "loss.adversarial": 0.0,
    "data.augment": True,
    "evaluation.validation_frames": 80,
}

PRESETS: dict[str, Overrides] = {
    "paper": {},
    "small": _SMALL,
    "demo": _SMALL | {"steps": 600, "validate_every": 200, "preview_every": 200},
    "tiny": {
        "steps": 6,
        "batch_size": 4,
        "size": 16,
        "network.width": 8,
        "network.motion": 4,
        "loss.backbone": None,
        "loss.scales": 2,
        "loss.separation": 1.0,
        "loss.r1": 1.0,
        "loss.r1_every": 2,
        "data.augment": True,
        "evaluation.validation_frames": 8,
    },
}
