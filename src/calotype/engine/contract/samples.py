"""How a recipe hands its data to the engine."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from calotype.engine.contract.model import Facts
from calotype.media.files.finding import Skipped


class Samples:
    """One split of a data set.

    An item is a NamedTuple, dictionary or tuple of arrays and numbers; a batch is the same shape, stacked into
    tensors on the device. Items are made in loader processes, so the object must be picklable. A
    `CalotypeError` from one item is reported, and training goes on without it.
    """

    examples_per_batch = 1
    """How many scoring examples may share a batch. Above 1, they must all have one shape."""

    def __len__(self) -> int:
        """The number of items."""
        raise NotImplementedError

    def sample(self, index: int, random: np.random.Generator) -> Any:
        """Return the training item at `index`, drawing all its randomness from `random`."""
        raise NotImplementedError

    def example(self, index: int) -> Any:
        """Return an item to score: always the same for one `index`, and usually whole and unaugmented."""
        return self.sample(index, np.random.default_rng(index))

    def previews(self) -> list[Any]:
        """Return the items of the fixed preview batch. This is asked of a recipe's own validation split."""
        count = min(len(self), 8)
        return [self.sample(n * len(self) // count, np.random.default_rng(n)) for n in range(count)]


@dataclass
class Data:
    """What training found in a data folder."""

    train: Samples
    """The training split."""
    validation: Samples | None = None
    """If there is none, the engine holds out a seeded part of `train`. Never the test split."""
    facts: Facts = field(default_factory=dict)
    """Given to the model, and stored with it."""
    skipped: list[Skipped] = field(default_factory=list)
    """Files that will not be used, which are listed before step 1."""


class Subset(Samples):
    """Some of another split's items."""

    def __init__(self, whole: Samples, indices: Sequence[int]) -> None:
        self.whole, self.indices = whole, indices
        self.examples_per_batch = whole.examples_per_batch

    def __len__(self) -> int:
        return len(self.indices)

    def sample(self, index: int, random: np.random.Generator) -> Any:
        return self.whole.sample(self.indices[index], random)

    def example(self, index: int) -> Any:
        return self.whole.example(self.indices[index])
