"""The deblur recipe's settings. The defaults are DeepDeblur as published."""

from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from calotype.engine.config.settings import (
    Count,
    GroupSettings,
    Length,
    Overrides,
    Schedule,
    Section,
    Settings,
    Weight,
)
from calotype.recipes.deblur.loss_string import parse_loss
from calotype.recipes.deblur.networks import KINDS
from calotype.recipes.deblur.networks.settings import NetworkSettings


class LossSettings(Section):
    terms: str = "1*L1"
    """WEIGHT*NAME terms joined by +. Names: L1 (ABS), MSE (L2), PSNR, PERCEPTUAL, and ADV (GAN) for a discriminator."""
    backbone: str = "timm/vgg19.tv_in1k"
    """The network of the PERCEPTUAL term: a timm model on the Hugging Face hub, or a weights file named after one."""

    @field_validator("terms")
    @classmethod
    def _check_terms(cls, terms: str) -> str:
        parse_loss(terms)
        return terms


class DataSettings(Section):
    blurred_folder: str | None = None
    """The name of the folders of blurred images. If empty: blur_gamma, else blur or another usual name."""
    sharp_folder: str | None = None
    """The name of the folders of sharp images. If empty: sharp, or another usual name."""
    flips: bool = True
    """Flip and transpose training pairs at random."""
    colours: bool = True
    """Shuffle the colour channels of training pairs, and vary their saturation."""
    noise: Weight = 2.0
    """The spread of the noise level added to blurred images, in 8-bit levels."""
    shake: Annotated[int, Field(ge=2, le=255)] = 31
    """The longest camera shake that is simulated, in pixels."""
    synthetic_share: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The share of training pairs whose blurred image is replaced by a simulated shake of the sharp one."""


class EvaluationSettings(Section):
    ensemble: bool = False
    """Score the mean of the 8 flips and quarter turns."""
    int8: bool = False
    """Make `eval` score the model as `predict --int8` runs it."""
    unsharp_sigma: Annotated[float, Field(gt=0, le=64)] = 8.0
    """The Gaussian of the unsharp-mask baseline, in pixels."""
    unsharp_amount: Weight = 0.1
    """The strength of the unsharp-mask baseline."""


_ADAM = GroupSettings(schedule=Schedule(kind="milestones", milestones=("500 epochs", "750 epochs", "900 epochs")))


class DeblurSettings(Settings):
    network_kinds = KINDS

    steps: Count | None = None
    epochs: Count | None = 1000
    validate_every: Length | None = "10 epochs"
    network: NetworkSettings = NetworkSettings()
    generator: GroupSettings = _ADAM
    discriminator: GroupSettings = _ADAM
    loss: LossSettings = LossSettings()
    data: DataSettings = DataSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        stride = KINDS[self.network.kind].stride_for(self.network)
        if self.size % stride:
            raise ValueError(f"`size` ({self.size}) should be a multiple of {stride} for this network")
        return self


_UNET: Overrides = {
    "network": {"kind": "unet", "width": 24, "scales": 4, "blocks": 1, "kernel_size": 3},
    "generator": {
        "lr": 2e-3,
        "betas": [0.9, 0.99],
        "clip_norm": 1.0,
        "schedule": {"kind": "cosine", "warmup": 50, "milestones": []},
    },
    "loss.terms": "0.01*MSE",
    "batch_size": 8,
}

PRESETS: dict[str, Overrides] = {
    "paper": {},
    "nafnet": {
        "network": {"kind": "nafnet", "width": 32},
        "generator": {
            "optimizer": "adamw",
            "lr": 1e-3,
            "betas": [0.9, 0.9],
            "weight_decay": 1e-3,
            "clip_norm": 0.01,
            "schedule": {"kind": "cosine", "floor": 1e-7, "milestones": []},
        },
        "loss.terms": "1*PSNR",
        "data": {"colours": False, "noise": 0.0},
        "steps": 200_000,
        "batch_size": 32,
        "validate_every": 5000,
    },
    "small": {
        **_UNET,
        "data": {"noise": 0.5, "shake": 41, "synthetic_share": 0.3},
        "steps": 3500,
        "size": 96,
        "validate_every": 500,
    },
    "shake": {
        "network": {"kind": "deconvolver", "width": 32},
        "generator": {
            "lr": 1.2e-3,
            "betas": [0.9, 0.99],
            "clip_norm": 20.0,
            "schedule": {"kind": "cosine", "warmup": 100, "milestones": []},
        },
        "data.shake": 37,
        "steps": 5500,
        "batch_size": 3,
        "size": 176,
        "validate_every": None,
    },
    "demo": {
        **_UNET,
        "network.width": 32,
        "network.scales": 2,
        "data": {"flips": False, "noise": 0.0},  # A flip would change the direction of the one known blur.
        "evaluation": {"unsharp_sigma": 5.0, "unsharp_amount": 0.25},
        "steps": 1000,
        "size": 48,
        "validate_every": 200,
        "preview_every": 200,
    },
    "tiny": {
        "network": {"width": 4, "scales": 2, "blocks": 1, "kernel_size": 3},
        "loss.terms": "1*L1+0.01*MSE+0.1*PSNR+1*ADV",
        "data": {"shake": 7, "synthetic_share": 0.5},
        "steps": 6,
        "batch_size": 4,
        "size": 16,
    },
}
