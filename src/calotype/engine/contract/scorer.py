"""How a recipe says what a model is worth."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from torch import Tensor

from calotype.engine.contract.model import Model
from calotype.engine.contract.samples import Samples

M = TypeVar("M", bound=Model[Any])


def finite(value: Any) -> Any:
    """JSON has no NaN or infinity: they become null."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


@dataclass
class Scores:
    """A model's scores on one split. Metric names are lower case."""

    scores: dict[str, float]
    """The model's own, by metric."""
    baselines: dict[str, dict[str, float]] = field(default_factory=dict)
    """The same metrics for each baseline, by its name."""
    count: int = 0
    """How many examples were scored."""
    details: dict[str, Any] = field(default_factory=dict)
    """Further keys of `eval --json`, such as the backbone behind a score or scores by clip."""
    rows: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """One for each example: its `index`, what `Samples.identify` says, and its scores. `evaluate` fills these in."""

    def as_json(self) -> dict[str, Any]:
        return dict(finite({"scores": self.scores, "baselines": self.baselines, "count": self.count} | self.details))


class Scorer(Generic[M]):
    """Scores a model on a split. One scorer serves every validation of a run, so it may cache."""

    main_score: ClassVar[str]
    """The score that picks `best.safetensors` and drives the plateau schedule."""
    higher_is_better: ClassVar[bool] = True
    """Whether a higher `main_score` is the better one."""
    units: ClassVar[Mapping[str, str]] = {}
    """The report gives these beside their scores, as in {"rmse": "m"}."""

    def __init__(self, model: M, samples: Samples, *, in_training: bool) -> None:
        """Score `model` on `samples`. `in_training` is true for a run's validations, and false for `eval`."""
        self.model = model
        self.samples = samples
        self.in_training = in_training

    def measure(self, batch: Any) -> dict[str, Tensor]:
        """Return one row for each example of `batch` under each name.

        "nearest/rmse" is the `rmse` of the baseline `nearest`. This runs without gradients and outside autocast:
        wrap the networks in `self.model.inference()`.
        """
        raise NotImplementedError

    def summarise(self, rows: dict[str, Tensor]) -> Scores:
        """Reduce the `rows` of the whole split, in order and on the CPU. By default, take their means."""
        result = Scores({}, count=len(next(iter(rows.values()))))
        for name, values in rows.items():
            baseline, _, metric = name.rpartition("/")
            scores = result.baselines.setdefault(baseline, {}) if baseline else result.scores
            scores[metric] = values.double().mean().item()
        return result
