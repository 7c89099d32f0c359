"""What was asked of `train`, in a form that can be handed to other processes."""

import json
import shlex
from dataclasses import asdict, dataclass, field
from typing import Any

from calotype.errors import UsageError
from calotype.media.files.typed_paths import typed_text


@dataclass(frozen=True)
class Request:
    recipe: str
    data: str | None = None
    out: str | None = None
    preset: str | None = None
    layers: list[dict[str, Any]] = field(default_factory=list)
    """Settings files, then flags, from left to right."""
    init: str | None = None
    from_step: int | None = None
    minutes: float | None = None
    device: str = "auto"
    precision: str = "auto"
    processes: int | None = None
    data_in_memory: bool = False
    """Whether a Python caller gave the data itself, in place of a folder."""

    def __post_init__(self) -> None:
        for flag in ("data", "out", "preset", "init"):
            if getattr(self, flag) == "":
                raise UsageError(f"--{flag} is empty. If it comes from a shell variable, check that it is set.")
        for flag in ("data", "out", "init"):
            if path := getattr(self, flag):
                object.__setattr__(self, flag, typed_text(path))

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=str)

    def resume_command(self) -> str:
        """The run folder remembers the rest."""
        if self.data_in_memory:
            return f"call calotype.train again, with the same data and out={self.out!r}"
        words = ["calotype", "train", self.recipe]
        options = {"data": self.data, "out": self.out, "device": self.device, "precision": self.precision}
        for flag, value in (options | {"processes": self.processes}).items():
            if value is not None and (value != "auto" or flag in ("data", "out")):
                words += [f"--{flag}={value}"] if str(value).startswith("-") else [f"--{flag}", str(value)]
        return shlex.join(words)
