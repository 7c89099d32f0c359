"""The face recipe's settings. Their defaults are the `paper` preset."""

from pathlib import PurePath
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from calotype.engine.config.settings import Count, GroupSettings, Length, Overrides, Section, Settings
from calotype.nn.distances import PIXELS
from calotype.recipes.face.networks import ADJUSTERS, KINDS
from calotype.recipes.face.networks.settings import SHRINKAGE, LossSettings, NetworkSettings
from calotype.recipes.face.networks.shapes import LOOK_MODES, SHAPE_MODES

CELEBA_ATTRIBUTES = (
    "5_o_Clock_Shadow", "Arched_Eyebrows", "Attractive", "Bags_Under_Eyes", "Bald", "Bangs", "Big_Lips",
    "Big_Nose", "Black_Hair", "Blond_Hair", "Blurry", "Brown_Hair", "Bushy_Eyebrows", "Chubby", "Double_Chin",
    "Eyeglasses", "Goatee", "Gray_Hair", "Heavy_Makeup", "High_Cheekbones", "Male", "Mouth_Slightly_Open",
    "Mustache", "Narrow_Eyes", "No_Beard", "Oval_Face", "Pale_Skin", "Pointy_Nose", "Receding_Hairline",
    "Rosy_Cheeks", "Sideburns", "Smiling", "Straight_Hair", "Wavy_Hair", "Wearing_Earrings", "Wearing_Hat",
    "Wearing_Lipstick", "Wearing_Necklace", "Wearing_Necktie", "Young",
)  # fmt: skip
PAPER_ATTRIBUTES = tuple(CELEBA_ATTRIBUTES[column] for column in (8, 15, 20, 22, 26, 36, 39))

Side = Annotated[int, Field(ge=32, le=1024)]


class TurnSettings(Section):
    partition_interval: Annotated[int, Field(ge=0)] = 4
    """Whole steps between those that update one third of each published network; 0 turns that off."""
    adjuster_delay: Annotated[int, Field(ge=0)] = 10
    """Steps before the adjuster starts to learn."""
    adjuster_every: Count = 1
    """The adjuster learns in one step of this many."""


class DataSettings(Section, coerce_numbers_to_str=True):
    attributes: tuple[str, ...] = ()
    """The columns or classes to learn. If empty: the paper's seven of CelebA's table, and all of any other."""
    images: str | None = None
    """The images' folder inside the data folder, needed only where several hold the same names."""
    mirror: bool = True
    """Mirror half of the real images. Turn it off where left and right matter, as in letters."""
    augmentation: Literal["colour", "shift", "adaptive"] = "colour"
    """What the discriminator sees: real images recoloured as in the paper, all images shifted, or ADA's changes."""


class EvaluationSettings(Section):
    backbone: str = "timm/inception_v3.tv_in1k"
    """The network behind FID and KID: a hub name, a file, or `pixels`."""
    backbone_size: Side = 299
    """The side to which images are resized for it."""
    probe_backbone: str = "timm/resnet18.a1_in1k"
    """The network behind the attribute probe: a hub name, a file, or `pixels`."""
    probe_size: Side = 128
    """The side to which images are resized for it."""
    probe_images: Annotated[int, Field(ge=2)] = 3000
    """The probe learns from at most this many training images."""


class FaceSettings(Settings):
    network_kinds = KINDS

    steps: Count | None = None
    epochs: Count | None = 50
    batch_size: Count = 32
    size: Annotated[int, Field(ge=SHRINKAGE, le=1024, multiple_of=SHRINKAGE)] = 128
    validate_every: Length | None = "1 epochs"
    preview_every: Length | None = 2000
    edit_strength: Annotated[float, Field(gt=0, le=10)] = 1.0
    """Multiplies the change of the residual and morph adjusters, in prediction and scoring."""
    truncation: Annotated[float, Field(gt=0, le=2)] = 1.0
    """Multiplies the noise in prediction and scoring. Below 1, drawn faces are less varied and less often distorted."""

    network: NetworkSettings = NetworkSettings()
    generator: GroupSettings = GroupSettings(lr=5e-5, betas=(0.5, 0.9))
    discriminator: GroupSettings = GroupSettings(lr=5e-5, betas=(0.5, 0.9), clip_value=0.5)
    adjuster: GroupSettings = GroupSettings(lr=5e-5)
    turns: TurnSettings = TurnSettings()
    loss: LossSettings = LossSettings()
    data: DataSettings = DataSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    @model_validator(mode="after")
    def _check_adjuster(self) -> Self:
        name = self.network.adjuster
        if name not in ADJUSTERS:
            raise ValueError(f"network.adjuster should be one of {', '.join(ADJUSTERS)}, not {name!r}")
        if adjuster := ADJUSTERS[name]:
            adjuster.check(KINDS[self.network.kind], shifted=self.data.augmentation != "colour")
        return self

    @model_validator(mode="after")
    def _check_losses(self) -> Self:
        loss, coded = self.loss, SHAPE_MODES + LOOK_MODES
        if KINDS[self.network.kind].needs_meshes and (loss.encoding or self.network.noise < coded):
            raise ValueError(f"guided networks need a network.noise of {coded} or more, and a loss.encoding of 0")
        if loss.perceptual and not loss.backbone:
            raise ValueError("loss.perceptual needs a loss.backbone")
        scoring = {_architecture(self.evaluation.backbone), _architecture(self.evaluation.probe_backbone)}
        if loss.backbone and _architecture(loss.backbone) in scoring:
            raise ValueError(
                f"{loss.backbone} cannot both train and score a model, which would learn to please it; choose another "
                "loss.backbone, or another evaluation.backbone and evaluation.probe_backbone"
            )
        return self


def _architecture(backbone: str) -> str:
    return PurePath(backbone).name.partition(".")[0]


_QUICK: Overrides = {"lr": 1.5e-3, "betas": (0.0, 0.99), "schedule": {"kind": "cosine", "warmup": 50, "floor": 3e-4}}
_FADING: Overrides = {"kind": "cosine", "warmup": 50, "floor": 1e-4}
_SMALL: Overrides = {
    "steps": 14000,
    "batch_size": 16,
    "size": 64,
    "validate_every": 2000,
    "edit_strength": 3.0,
    "preview_every": 1000,
    "network": {
        "kind": "compact",
        "adjuster": "residual",
        "filters": (128, 64, 32, 16, 16),
        "noise": 64,
        "slope": 0.2,
        "residual_width": 16,
    },
    "generator": _QUICK | {"ema": 0.998},
    "discriminator": _QUICK | {"clip_value": None},
    "adjuster": {"lr": 2e-3, "betas": (0.9, 0.99), "ema": 0.98},
    "turns": {"partition_interval": 0, "adjuster_delay": 10000, "adjuster_every": 4},
    "loss": {"reading": 1.0, "attributes": 0.5, "l1": 0.0, "r1": 0.2},
    "data.augmentation": "shift",
    "evaluation": {"backbone": "timm/resnet18.a1_in1k", "backbone_size": 128},
}
SMALL_ON_FACES: Overrides = {
    "steps": 2500,
    "validate_every": 1000,
    "preview_every": 500,
    "edit_strength": 1.2,
    "truncation": 0.75,
    "network": {"kind": "guided", "adjuster": "morph", "filters": (128, 96, 64, 32, 16), "noise": 72, "slope": 0.2},
    "generator": {"optimizer": "muon", "lr": 1.5e-3, "betas": (0.7, 0.99), "schedule": _FADING, "ema": 0.995},
    "discriminator": {"lr": 1e-3, "betas": (0.0, 0.99), "schedule": _FADING, "clip_value": None},
    "loss.l1": 25.0,
    "loss.perceptual": 6.0,
    "loss.redrawn": 0.5,
    "loss.backbone": "timm/mobilenetv3_small_100.lamb_in1k",
    "loss.backbone_size": 96,
    "loss.critic": 0.5,
}
_PORTRAIT: Overrides = {
    "steps": 7000,
    "size": 96,
    "network.filters": (160, 128, 96, 48, 16),
    "generator.ema": 0.997,
}
_OFFLINE: Overrides = {"evaluation.backbone": PIXELS, "evaluation.probe_backbone": PIXELS}
_DEMO: Overrides = {
    "steps": 2000,
    "size": 32,
    "edit_strength": 1.0,
    "loss.keep": 0.5,
    "validate_every": 500,
    "preview_every": 500,
    "network.filters": (48, 32, 24, 16, 16),
    "network.noise": 6,
    "network.residual_width": 12,
    "generator.ema": 0.99,
    "loss.l1": 50.0,
    "loss.encoding": 0.12,
    "loss.r1": 2.0,
    "loss.attributes": 0.25,
    "turns.adjuster_delay": 1200,
    "turns.adjuster_every": 1,
}
_TINY: Overrides = {
    "steps": 6,
    "batch_size": 4,
    "size": 16,
    "network": {"filters": (8, 6, 4, 4, 4), "kernel_size": 3, "noise": 5},
    "turns": {"partition_interval": 1, "adjuster_delay": 1},
    "loss.gradient_penalty": 5.0,
}

PRESETS: dict[str, Overrides] = {
    "paper": {},
    "small": _SMALL,
    "portrait": _SMALL | SMALL_ON_FACES | _PORTRAIT,
    "demo": _SMALL | _OFFLINE | _DEMO,
    "tiny": _OFFLINE | _TINY,
}
