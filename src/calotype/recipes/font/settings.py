"""The font recipe's settings. The defaults are the `paper` preset."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from calotype.engine.config.settings import (
    Count,
    GroupSettings,
    Length,
    Overrides,
    Positive,
    Schedule,
    Section,
    Settings,
    Weight,
)
from calotype.recipes.font.networks import KINDS
from calotype.recipes.font.networks.settings import DiscriminatorSettings, NetworkSettings

REFERENCES_PER_CHARACTER = 3
REFERENCE_SET = 100

Strength = Annotated[float, Field(ge=0, le=2)]

_DECAY = Schedule(kind="step", every=10_000, gamma=0.95)


def reference_count(characters: int) -> int:
    """How many glyphs a designer is asked to draw, when they are chosen by likeness."""
    return min(max(characters // 4, REFERENCES_PER_CHARACTER + 1), REFERENCE_SET)


class LossSettings(Section):
    """`painter` has losses of its own, and reads none of these."""

    l1: Weight = 0.1
    """The weight of the mean absolute error."""
    adversarial: Weight = 1.0
    """The weight of both networks' adversarial losses. At 0 there is no discriminator."""
    self_reconstruction: bool = True
    """Also draw each target with itself as the only reference."""
    blurred: Weight = 0.0
    """The weight of the squared error after blurring, which pulls a stroke toward its place from afar."""
    edges: Weight = 0.0
    """The weight of the error in how much upright, level and slanting edge each neighbourhood has."""
    ink: Weight = 0.0
    """The weight of the error in each glyph's share of ink."""
    ssim: Weight = 0.0
    """The weight of one minus SSIM."""
    bending: Weight = 0.0
    """The weight of the curvature of the field that moves the strokes (strokes only)."""


class FitSettings(Section):
    steps: Annotated[int, Field(ge=0)] = 600
    """Steps on the references of each new font, before it is drawn (painter only)."""
    lr: Positive = 2e-3
    """The learning rate of those steps."""


class DataSettings(Section):
    content_font: str | None = None
    """The content font's name in the data; found from the data if empty."""
    mapping: str | None = None
    """The mapping file, absolute or relative to the data folder; cr_mapping.json if empty."""
    restyle: Strength = 0.0
    """How much a target and its references are scaled, slanted and weighted at random, to make a new font."""
    distort: Strength = 0.0
    """How much a content glyph and its target are stretched at random, to make a new character."""


class EvaluationSettings(Section):
    fonts: Count = 9
    """The most fonts scored in a split. `eval` scores unseen fonts with unseen characters whole."""
    characters: Count = 15
    """The most characters scored in a split."""
    backbone: str | None = "alexnet"
    """LPIPS's backbone: `alexnet` to download torchvision's, or that file's path. No LPIPS if empty."""
    style_backbone: str | None = "timm/resnet18.a1_in1k"
    """The network by which `eval` scores style and legibility: a timm name or file. Neither is scored if empty."""


class FontSettings(Settings):
    network_kinds = KINDS

    steps: Count | None = 500_000
    batch_size: Count = 32
    size: Annotated[int, Field(ge=16, le=1024, multiple_of=8)] = 128
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 2
    validate_every: Length | None = 10_000
    preview_every: Length | None = 10_000
    save_every: Length = 10_000
    keep_every: Length | None = 50_000
    network: NetworkSettings = NetworkSettings()
    generator: GroupSettings = GroupSettings(lr=2e-4, schedule=_DECAY, ema=0.9, ema_warmup=False)
    discriminator: DiscriminatorSettings = DiscriminatorSettings(lr=4e-4, schedule=_DECAY)
    loss: LossSettings = LossSettings()
    fit: FitSettings = FitSettings()
    data: DataSettings = DataSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        network = self.network
        channels = KINDS[network.kind].attention_channels(network)
        if channels % network.heads:
            raise ValueError(f"`network.heads` ({network.heads}) should divide the attention's {channels} channels")
        return self


_STROKES: Overrides = {
    "size": 64,
    "batch_size": 16,
    "keep_every": None,
    "network": {"kind": "strokes", "width": 16, "heads": 4, "signed": False},
    "generator": {
        "optimizer": "adamw",
        "lr": 3e-3,
        "betas": (0.9, 0.99),
        "weight_decay": 0.05,
        "clip_norm": 0.5,
        "ema": 0.98,
        "schedule": {"kind": "cosine", "warmup": 40, "every": None},
    },
    "loss": {
        "l1": 1.0,
        "adversarial": 0.0,
        "self_reconstruction": False,
        "blurred": 1.0,
        "edges": 1.0,
        "ink": 0.6,
        "ssim": 0.2,
        "bending": 0.001,
    },
    "data": {"restyle": 1.0, "distort": 0.7},
    "evaluation": {"fonts": 4, "characters": 40, "backbone": None},
}


def _every(steps: int) -> Overrides:
    return dict.fromkeys(("validate_every", "preview_every", "save_every"), steps)


PRESETS: dict[str, Overrides] = {
    "paper": {},
    "small": _STROKES | {"steps": 3000} | _every(1000),
    "painter": {
        "steps": 2000,
        "batch_size": 8,
        "keep_every": None,
        "validation_share": 0.04,
        "network": {"kind": "painter", "width": 16},
        "generator": {
            "optimizer": "muon",
            "lr": 4e-3,
            "betas": (0.9, 0.99),
            "ema": 0.98,
            "schedule": {"kind": "cosine", "warmup": 30, "every": None},
        },
        "loss": {"adversarial": 0.0, "self_reconstruction": False},
        "evaluation": {"fonts": 3, "characters": 4, "backbone": None},
    }
    | _every(1000),
    "demo": _STROKES
    | {"steps": 900, "batch_size": 8, "evaluation.characters": 8, "evaluation.style_backbone": None}
    | _every(300),
    "tiny": {
        "steps": 6,
        "batch_size": 4,
        "size": 16,
        "keep_every": None,
        "network": {"width": 2, "heads": 2},
        "discriminator.width": 2,
        "data": {"restyle": 1.0, "distort": 0.7},
        "evaluation": {"fonts": 1, "characters": 2, "backbone": None},
    }
    | _every(3),
}
