"""The rows of `Commands.models`. A model that bears its recipe's name is that recipe's default."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from calotype.media.weights.downloads import NamedFiles


@dataclass(frozen=True, kw_only=True)
class PackagedModel:
    """A model that ships inside its recipe's package."""

    name: str
    """What stands for it wherever a model goes. The recipe's own name makes it the default."""
    about: str
    """What it is good for, in a line."""
    licence: str
    """The terms of its weights."""
    file: Path
    """A calotype model file, such as a run's model.safetensors."""
    needs: tuple[NamedFiles, ...] = ()
    """What the model's own code fetches as it predicts. These are listed, and fetched ahead, with it."""

    @property
    def size(self) -> int:
        return self.file.stat().st_size if self.file.is_file() else 0

    def is_here(self) -> bool:
        return self.file.is_file() and all(files.is_here() for files in self.needs)

    def fetch(self) -> None:
        for files in self.needs:
            files.fetch()


@dataclass(frozen=True, kw_only=True)
class PublishedModel(NamedFiles):
    """`NamedFiles` that hold an original release's weights, which the recipe's `convert` turns into a model.

    It is given the one file, or a folder of the several, under the names that their addresses end in.
    """


Named: TypeAlias = PackagedModel | PublishedModel | NamedFiles
"""Plain `NamedFiles`, such as a face detector, are listed and fetched, but are no MODEL."""
