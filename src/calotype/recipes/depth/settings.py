"""The depth recipe's settings. The defaults are the `paper` preset."""

import math
from typing import Annotated, Literal, Self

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
from calotype.recipes.depth.networks import KINDS
from calotype.recipes.depth.networks.fitting import BENCHMARK_SHAPE, points_for
from calotype.recipes.depth.networks.settings import NetworkSettings

SMALLEST_SIDE = 29
"""Below this, nothing is left after the encoders' two strides and the U-Net's three poolings."""

Factor = Annotated[float, Field(ge=0.1, le=10)]
SensorName = Literal["points", "outliers", "zones", "quarter", "lidar", "line", "fewer-lines", "any", "coarse"]


class LossSettings(Section):
    l1: Weight = 1.0
    """The weight of the mean absolute error over pixels that have a true depth."""
    mse: Weight = 0.0
    """The weight of the mean squared error over the same pixels."""

    @model_validator(mode="after")
    def _check_some_loss(self) -> Self:
        if not (self.l1 or self.mse):
            raise ValueError("`l1` and `mse` cannot both be 0")
        return self


class DataSettings(Section):
    units: Positive = 1000.0
    """Steps per metre in integer depth files: 1000 for millimetres, 5000 for TUM, 256 for KITTI."""
    points: Annotated[int, Field(ge=1, le=69_312)] = 500
    """Input points per 228 x 304 pixels in training. Prediction thins denser input to the same."""
    short_side: Annotated[int, Field(ge=SMALLEST_SIDE, le=8192)] | None = 240
    """Training frames are resized to this short side before zooming; they keep their size if empty."""
    aspect: Factor = 4 / 3
    """A training crop is `size` high and this many times as wide."""
    crop: Literal["centre", "random"] = "centre"
    """Where a training crop is cut."""
    tries: Annotated[int, Field(ge=1, le=100)] = 1
    """Of this many crops of a frame, the one whose depth varies most is used."""
    zoom: Annotated[float, Field(ge=1, le=10)] = 1.5
    """Frames are enlarged by a random factor up to this, and their depth is divided by it."""
    rotation: Annotated[float, Field(ge=0, le=180)] = 5.0
    """The largest random rotation, in degrees."""
    jitter: Annotated[float, Field(ge=0, le=1)] = 0.5
    """The chance that a frame's brightness, contrast, saturation and hue are changed."""
    depth_scale: tuple[Factor, Factor] = (1.0, 1.0)
    """Depth is multiplied by a random factor between these."""
    collage: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The chance that a piece of another frame is pasted in front, which makes a clean depth edge."""
    ghosts: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The chance that another frame's colours show faintly, which makes edges that are none in depth."""
    sensor: SensorName = "points"
    """The simulated sensor that reads frames without a sparse map; `any` is another one each time."""
    flaws: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The chance that exact depth is given a depth camera's flaws: misalignment, ragged edges, holes and noise."""

    @property
    def usual_depth_scale(self) -> float:
        return math.sqrt(math.prod(self.depth_scale))


class EvaluationSettings(Section):
    raw: bool = False
    """Score the bare network: no thinning, no range fitting, and measured pixels are not kept."""
    points: Count | None = None
    """Draw this many seeded input points per frame. If empty: the stored sparse map, else 500."""
    sensor: SensorName | None = None
    """Simulate this sensor from the true depth, in place of the stored sparse map."""
    reject_outliers: bool = False
    """Set aside the readings that the model takes for wrong."""
    holes: Annotated[int, Field(ge=0, le=1000)] = 0
    """If not 0, the input is the dense map less this many seeded squares, and only they are scored."""
    hole_side: Count = 24
    """The side of those squares, in pixels."""

    @model_validator(mode="after")
    def _check_one_input(self) -> Self:
        if self.points and self.holes:
            raise ValueError("give either `points` or `holes`, not both")
        if self.sensor and self.holes:
            raise ValueError("give either `sensor` or `holes`, not both")
        if self.points and self.sensor not in (None, "points", "outliers"):
            raise ValueError(f"`points` is for the sensors points and outliers, not for {self.sensor}")
        return self


class DepthSettings(Settings):
    network_kinds = KINDS

    steps: Count | None = None
    epochs: Count | None = 50
    size: Annotated[int, Field(ge=SMALLEST_SIDE, le=8192)] = BENCHMARK_SHAPE[0]
    """The height of a training crop."""
    validate_every: Length | None = 2500

    network: NetworkSettings = NetworkSettings()
    generator: GroupSettings = GroupSettings(lr=5e-4, schedule=Schedule(kind="step", every="20 epochs"))
    loss: LossSettings = LossSettings()
    data: DataSettings = DataSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    @property
    def crop_shape(self) -> tuple[int, int]:
        return self.size, round(self.size * self.data.aspect)

    def points_for(self, pixels: int) -> int:
        """Return how many input points the model expects in a frame of `pixels`."""
        return points_for(self.data.points, pixels)

    @model_validator(mode="after")
    def _check_crop(self) -> Self:
        if (width := self.crop_shape[1]) < SMALLEST_SIDE:
            raise ValueError(f"`size` x `data.aspect` is {width}, but a crop is at least {SMALLEST_SIDE} wide")
        return self


_SMALL: Overrides = {
    "steps": 800,
    "batch_size": 4,
    "size": 80,
    "validate_every": 200,
    "preview_every": 200,
    "save_every": 200,
    "network.image_widths": (8, 16, 24),
    "network.point_widths": (8, 8, 8),
    "network.features": 8,
    "network.volume_widths": (8, 8, 16, 16),
    "network.kind": "blend",
    "generator.lr": 4e-3,
    "generator.clip_norm": 1.0,
    "generator.schedule": {"kind": "cosine", "warmup": 20, "every": None},
    "loss.l1": 0.2,
    "loss.mse": 1.0,
    "data.aspect": 1.2,
    "data.crop": "random",
    "data.tries": 3,
    "data.collage": 0.5,
    "data.zoom": 1.2,
    "data.depth_scale": (0.8, 1.8),
}

_UNIVERSAL: Overrides = {
    "steps": 11_000,
    "batch_size": 4,
    "size": 128,
    "cache_megabytes": 2048,
    "validate_every": 2000,
    "preview_every": 2000,
    "save_every": 1000,
    "network.kind": "universal",
    "generator.optimizer": "adamw",
    "generator.lr": 1.5e-3,
    "generator.betas": (0.9, 0.98),
    "generator.weight_decay": 0.03,
    "generator.clip_norm": 1.0,
    "generator.schedule": {"kind": "cosine", "warmup": 100, "every": None},
    "loss.l1": 0.4,
    "loss.mse": 0.5,
    "data.short_side": 128,
    "data.aspect": 1.25,
    "data.crop": "random",
    "data.tries": 2,
    "data.zoom": 2.0,
    "data.rotation": 0,
    "data.jitter": 0.3,
    "data.sensor": "any",
    "data.ghosts": 0.5,
    "data.flaws": 0.8,
}

PRESETS: dict[str, Overrides] = {
    "paper": {},
    "small": _SMALL,
    "universal": _UNIVERSAL,
    "demo": _SMALL | {"data.short_side": None, "steps": 300, "validate_every": 100, "preview_every": 100},
    "tiny": _SMALL
    | {
        "steps": 6,
        "size": 32,
        "network.image_widths": (4, 4, 4),
        "network.point_widths": (4, 4, 4),
        "network.features": 2,
        "network.volume_widths": (4, 4, 4, 4),
        "network.neighbours": 4,
        "network.blend_width": 8,
        "generator.schedule": {"kind": "cosine", "warmup": 2, "every": None},
    },
}

FINE_TUNING: Overrides = {"generator.lr": 1e-4}
