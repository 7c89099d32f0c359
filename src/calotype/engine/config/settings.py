"""The typed settings that every recipe shares. A recipe subclasses `Settings` to add its own."""

import inspect
import re
from collections.abc import Collection, Mapping
from typing import Annotated, Any, ClassVar, Literal, Protocol, Self, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)

_MOST_STEPS = 10**15
_LIMITS = {"steps": _MOST_STEPS, "epochs": 10**9, "batch_size": 10**6}
_EPOCHS = re.compile(r"\s*(\d{1,9})\s*epochs?\s*", re.IGNORECASE | re.ASCII)


def _check_length(value: object) -> int | str:
    if isinstance(value, str) and (match := _EPOCHS.fullmatch(value)) and int(match[1]):
        return f"{int(match[1])} epochs"
    if isinstance(value, int | float) and not isinstance(value, bool) and 1 <= value <= _MOST_STEPS and value % 1 == 0:
        return int(value)
    raise ValueError(f"should be a whole number of steps from 1 to {_MOST_STEPS:,}, or a length such as '20 epochs'")


def _as_patterns(value: object) -> object:
    if isinstance(value, str):
        return [pattern.strip() for pattern in value.split(",")]
    return () if value is None else value


def _choices(annotation: object) -> list[object]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in _choices(part)]


def _spelt_like(value: object, choices: Collection[object]) -> object:
    if not isinstance(value, str) or value in choices:
        return value
    return next((choice for choice in choices if str(choice).casefold() == value.casefold()), value)


Length = Annotated[int | str, PlainValidator(_check_length)]
"""A number of steps, or a text such as "20 epochs"."""

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]


def in_steps(length: Length, steps_per_epoch: int) -> int:
    return length if isinstance(length, int) else int(length.split()[0]) * steps_per_epoch


class Section(BaseModel):
    """A block of settings. Unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
    """Pydantic's options: frozen, and with finite numbers only."""

    @field_validator("*", mode="before")
    @classmethod
    def _choose_in_any_case(cls, value: object, field: ValidationInfo) -> object:
        return _spelt_like(value, _choices(cls.model_fields[str(field.field_name)].annotation))


class Schedule(Section):
    """How a group's rate changes over the run."""

    kind: Literal["constant", "step", "milestones", "cosine", "plateau"] = "constant"
    """constant, step, milestones, cosine (over the whole run) or plateau."""
    warmup: Length | None = None
    """The rate rises linearly from zero over this length."""
    gamma: Positive = 0.5
    """The factor of each drop (step, milestones, plateau)."""
    every: Length | None = None
    """The time between drops (step)."""
    milestones: tuple[Length, ...] = ()
    """The rate drops after each of these (milestones)."""
    patience: Annotated[int, Field(ge=0)] = 10
    """Validations without a better score that are borne before a drop (plateau)."""
    floor: Weight = 0.0
    """The lowest rate (all but constant)."""

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.kind == "step" and self.every is None:
            raise ValueError("a step schedule needs `every`")
        if self.kind == "milestones" and not self.milestones:
            raise ValueError("a milestones schedule needs `milestones`")
        return self


class GroupSettings(Section):
    """How one group of parameters is updated."""

    optimizer: Literal["adam", "adamw", "sgd", "rmsprop", "muon"] = "adam"
    """adam, adamw, sgd, rmsprop or muon, which takes rates like Adam's."""
    lr: Positive = 1e-4
    """The learning rate, before the schedule."""
    betas: tuple[Share, Share] = (0.9, 0.999)
    """Adam's and Muon's decay rates. RMSprop uses the second."""
    eps: Positive = 1e-8
    """Added to the divisor in Adam and RMSprop."""
    momentum: Share = 0.9
    """For SGD and RMSprop."""
    weight_decay: Weight = 0.0
    """Decoupled in AdamW and Muon; added to the gradient in the others."""
    schedule: Schedule = Schedule()
    clip_norm: Positive | None = None
    """The largest norm of the group's whole gradient."""
    clip_value: Positive | None = None
    """The largest magnitude of each gradient element."""
    ema: Share | None = None
    """The decay of a moving average of the weights, which is then what is scored and saved as the model."""
    ema_warmup: bool = True
    """Keep that decay under (1 + n) / (10 + n) after n updates, so that the average soon forgets its start."""


class NetworkKind(Protocol):
    """A network that `network.kind` can choose."""

    reads: ClassVar[tuple[str, ...]]
    """The other keys of the `network` section that it uses."""


class Settings(Section):
    """What the engine needs to know of a run."""

    network_kinds: ClassVar[Mapping[str, type[NetworkKind]]] = {}
    """The table of a recipe that offers several networks, by their values of `network.kind`."""

    steps: Count | None = 1000
    """The run's total length. Setting it clears `epochs`."""
    epochs: Count | None = None
    """The run's total length in passes over the data. Setting it clears `steps`."""
    batch_size: Count = 16
    """Samples per step, over all processes and micro-batches."""
    accumulate: Count = 1
    """Micro-batches per step. More of them need less memory. Unless you set it, a GPU gets as many as it needs."""
    size: Annotated[int, Field(ge=1, le=8192)] = 256
    """The side of a training image."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Decides the first weights, the order of samples and all noise."""
    workers: Annotated[int, Field(ge=0, le=256)] | None = None
    """Loader processes per training process; chosen from the hardware if empty."""
    cache_megabytes: Annotated[int, Field(ge=0)] = 1024
    """Memory in which each loader process keeps decoded samples."""
    validate_every: Length | None = 1000
    """The time between validations; there are none if empty."""
    validation_share: Share = 0.05
    """The part of the training split that is held out when the data has no validation split."""
    early_stop: Count | None = None
    """Stop after this many validations in a row without a better score."""
    tracker: Literal["wandb", "mlflow"] | None = None
    """Also send the settings, metrics and previews there: wandb or mlflow."""
    preview_every: Length | None = 500
    """The time between previews; there are none if empty."""
    save_every: Length = 1000
    """The time between checkpoints."""
    save_minutes: Positive | None = 10.0
    """A checkpoint is also taken when this long has passed since the last."""
    keep_last: Annotated[int, Field(ge=1)] = 3
    """How many of the latest checkpoints are kept."""
    keep_every: Length | None = None
    """Checkpoints at multiples of this are taken too, and kept for good."""
    max_skipped_steps: Count = 5
    """This many non-finite steps in a row stop the run."""
    deterministic: bool = False
    """Use only repeatable GPU kernels, at some cost in speed."""
    channels_last: bool = True
    """Keep convolution weights and activations in channels-last layout."""
    compile: bool = False
    """Compile the networks with `torch.compile` for training. That takes minutes, and needs a C++ compiler."""
    init_optimizers: bool = False
    """With `--init CHECKPOINT`, take over its optimisers and moving averages too."""
    freeze: Annotated[tuple[str, ...], BeforeValidator(_as_patterns)] = ()
    """Patterns, such as `encoder` or `*.bias`, for the names of modules and parameters that are not to learn."""
    copy_code: bool = False
    """Keep a copy of the recipe's and the engine's source in the run folder."""

    @field_validator("network", check_fields=False)
    @classmethod
    def _check_network_kind(cls, network: Any) -> Any:
        if not cls.network_kinds:
            return network
        kind = _spelt_like(network.kind, cls.network_kinds)
        if kind not in cls.network_kinds:
            raise ValueError(f"network.kind should be one of {', '.join(cls.network_kinds)}, not {network.kind!r}")
        return network.model_copy(update={"kind": kind})

    @model_validator(mode="after")
    def _check_run(self) -> Self:
        if (self.steps is None) == (self.epochs is None):
            raise ValueError("give the run's length as either `steps` or `epochs`")
        for key, limit in _LIMITS.items():  # Not on the fields, which recipes declare anew.
            if (getattr(self, key) or 0) > limit:
                raise ValueError(f"`{key}` may be at most {limit:,}")
        if self.accumulate > self.batch_size:
            raise ValueError(f"`accumulate` ({self.accumulate}) exceeds `batch_size` ({self.batch_size})")
        return self


def shared_setting(settings: Settings, name: str) -> Any:
    """A later release's key, or None where the recipe declares that name itself: it may be older, and mean its own."""
    classes = type(settings).__mro__
    is_recipes_own = any(name in inspect.get_annotations(each) for each in classes[: classes.index(Settings)])
    return None if is_recipes_own else getattr(settings, name)


Overrides = dict[str, Any]
"""Some settings, as nested dictionaries or with dotted keys."""
