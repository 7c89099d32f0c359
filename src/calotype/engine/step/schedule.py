"""Learning rates as a pure function of where the run stands, so that a schedule has no state to lose."""

import math
from dataclasses import dataclass, field

from calotype.engine.config.settings import GroupSettings, Length, Settings, in_steps


@dataclass
class Timeline:
    """A run's length, and the validation results that a plateau schedule reads."""

    steps_per_epoch: int
    total_steps: int
    merits: list[float] = field(default_factory=list)
    """The main score of each periodic validation so far, signed so that higher is better."""

    @staticmethod
    def of(settings: Settings, steps_per_epoch: int) -> "Timeline":
        return Timeline(steps_per_epoch, settings.steps or (settings.epochs or 0) * steps_per_epoch)

    def steps(self, length: Length | None) -> int:
        return 0 if length is None else in_steps(length, self.steps_per_epoch)

    def is_due(self, step: int, every: Length | None) -> bool:
        return every is not None and step % self.steps(every) == 0

    def rate(self, group: GroupSettings, step: int) -> float:
        """The rate of step number `step`, counted from 1."""
        schedule, warmup = group.schedule, self.steps(group.schedule.warmup)
        floor = min(schedule.floor, group.lr)
        if schedule.kind == "cosine":
            progress = max(step - 1 - warmup, 0) / max(self.total_steps - warmup, 1)
            rate = floor + (group.lr - floor) * (1 + math.cos(math.pi * min(progress, 1))) / 2
        else:
            rate = max(group.lr * schedule.gamma ** self._drops(group, step), floor)
        return rate * min(step / warmup, 1) if warmup else rate

    def _drops(self, group: GroupSettings, step: int) -> int:
        match group.schedule.kind:
            case "step":
                return (step - 1) // self.steps(group.schedule.every)
            case "milestones":
                return sum(step > self.steps(milestone) for milestone in group.schedule.milestones)
            case "plateau":
                return self._plateaus(group.schedule.patience)
        return 0

    def _plateaus(self, patience: int) -> int:
        best, waited, drops = -math.inf, 0, 0
        for merit in self.merits:
            best, waited = (merit, 0) if merit > best else (best, waited + 1)
            if waited > patience:
                waited, drops = 0, drops + 1
        return drops
