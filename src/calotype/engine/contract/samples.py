"""How a recipe hands its data to the engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Protocol

import numpy as np
from torch.utils.data import DataLoader, IterableDataset

from calotype.engine.contract.items import stackable
from calotype.engine.contract.model import Facts
from calotype.engine.contract.splits import hold_out
from calotype.engine.runtime.seeding import seed_globals
from calotype.errors import CalotypeError, UsageError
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

    def identify(self, index: int) -> dict[str, str | int]:
        """Return the columns that tell a reader of `Scores.rows` which example `index` is, such as its file's name."""
        return {}

    def split_off(self, share: float) -> tuple["Samples", "Samples"]:
        """Return a training part, and a validation part that holds `share` of the items."""
        kept, held = hold_out(range(len(self)), share)
        return Subset(self, kept), Subset(self, held)


class Dataset(Protocol):
    """A torch `Dataset`, a Hugging Face data set, or a list."""

    def __getitem__(self, index: int, /) -> Any: ...


@dataclass
class Data:
    """What training found. A split is a `Samples`, or any torch `Dataset` or Hugging Face data set with a length."""

    train: Samples
    """The training split."""
    validation: Samples | None
    """If there is none, the engine holds out a seeded part of `train`. Never the test split."""
    facts: Facts
    """Given to the model, and stored with it."""
    skipped: list[Skipped]
    """Files that will not be used, which are listed before step 1."""

    def __init__(
        self,
        train: Samples | Dataset,
        validation: Samples | Dataset | None = None,
        facts: Facts | None = None,
        skipped: list[Skipped] | None = None,
    ) -> None:
        self.train = as_samples(train)
        self.validation = None if validation is None else as_samples(validation)
        self.facts = {} if facts is None else facts
        self.skipped = [] if skipped is None else skipped


DataSource = str | PathLike[str] | Data | Samples | Dataset | None
"""A folder for the recipe to read, the data itself, or nothing for a recipe that finds its own."""


def as_samples(split: Samples | Dataset) -> Samples:
    if isinstance(split, Samples):
        return split
    kind = type(split).__name__
    if isinstance(split, DataLoader):
        raise UsageError("calotype makes the batches itself. Give it the DataLoader's `dataset`.")
    if isinstance(split, Mapping):
        raise UsageError(f"This {kind} holds {', '.join(map(str, split))}. Give one split, such as data['train'].")
    if isinstance(split, str | PathLike):
        raise UsageError(f"{split} is a path, not a data set. calotype.UnlabelledImages reads a folder of images.")
    if isinstance(split, IterableDataset) or not (hasattr(split, "__len__") and hasattr(split, "__getitem__")):
        raise UsageError(
            f"A {kind} cannot be read by index, which an exact resume needs. "
            "Give a data set with `__len__` and `__getitem__`, such as one that is loaded without streaming."
        )
    return _Indexed(split)


class _Indexed(Samples):
    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset

    def __len__(self) -> int:
        return len(self.dataset)

    def sample(self, index: int, random: np.random.Generator) -> Any:
        seed_globals(random)  # That is where a Dataset's transforms draw from.
        try:
            return stackable(self.dataset[index])
        except (OSError, CalotypeError) as error:
            raise CalotypeError(f"Item {index} of the {type(self.dataset).__name__} cannot be read: {error}") from error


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

    def identify(self, index: int) -> dict[str, str | int]:
        return self.whole.identify(self.indices[index])
