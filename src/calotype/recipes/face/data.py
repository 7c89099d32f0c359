"""Labelled images as a split, and what is measured on them before the first step."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from calotype.engine.contract.model import Facts
from calotype.engine.contract.samples import Samples
from calotype.errors import CalotypeError
from calotype.media.faces.boxes import crop
from calotype.media.files.cache import DecodedCache
from calotype.media.files.finding import Skipped
from calotype.media.images import read_rgb
from calotype.recipes.face import categories
from calotype.recipes.face.codes import Coder
from calotype.recipes.face.collection import Labelled
from calotype.recipes.face.framing import central_square, measure_framing
from calotype.recipes.face.meshes import NO_FACE, meshes_of
from calotype.recipes.face.settings import FaceSettings

log = logging.getLogger(__name__)

_SURVEYED_IMAGES = 24
_FITTED_IMAGES = 10_000


class Pair(NamedTuple):
    """A training item: each step takes two batches. Images are uint8, and labels are 0 or 1."""

    image: Any
    labels: Any
    other_image: Any
    other_labels: Any


class CodedPair(NamedTuple):
    """A `Pair` with the noise from which its second image should be drawn."""

    image: Any
    labels: Any
    other_image: Any
    other_labels: Any
    other_code: Any


class Example(NamedTuple):
    image: Any
    labels: Any
    position: Any


class Faces(Samples):
    """Labelled images, each cut to its central square and resized."""

    examples_per_batch = 32

    def __init__(self, items: list[Labelled], settings: FaceSettings, training: Sequence[Labelled] = ()) -> None:
        self.items, self.size = items, settings.size
        self.training = training
        """For a split that is scored: the images that the probe learns from."""
        self.meshes = np.empty(0)
        self.coder: Coder | None = None
        self.cache = DecodedCache(settings.cache_megabytes)

    def __len__(self) -> int:
        return len(self.items)

    def sample(self, index: int, random: np.random.Generator) -> Pair | CodedPair:
        first = self.example(index)
        other = self.example(int(random.integers(len(self))))
        pair = Pair(first.image, first.labels, other.image, other.labels)
        if self.coder is None:
            return pair
        return CodedPair(*pair, self.coder(other.image, self.meshes[other.position], other.labels))

    def find_meshes(self) -> list[Skipped]:
        """Give training items their meshes, and leave out the images that have none."""
        meshes = meshes_of([item.path for item in self.items])
        found = ~np.isnan(meshes[:, 0, 0])
        skipped = [Skipped(item.path, NO_FACE) for item in compress(self.items, ~found)]
        self.items, self.meshes = list(compress(self.items, found)), meshes[found]
        return skipped

    def meshed_images(self) -> tuple[Iterator[np.ndarray], np.ndarray, np.ndarray]:
        """As many images as a regression needs, with their meshes and labels."""
        chosen = range(0, len(self), math.ceil(len(self) / _FITTED_IMAGES))
        labels = np.array([self.items[index].labels for index in chosen], float)
        return (self.example(index).image for index in chosen), self.meshes[chosen], labels

    def example(self, index: int) -> Example:
        path, labels = self.items[index]
        return Example(self.cache.get(path, lambda: self._read(path)), labels.astype(np.float32), index)

    def identify(self, index: int) -> dict[str, str | int]:
        return {"name": str(self.items[index].path)}

    def facts(self, attributes: list[str]) -> Facts:
        """What prediction needs to know of these training images."""
        labels = np.array([item.labels for item in self.items])
        shares, groups = labels.mean(0), categories.find_categories(labels)
        for name, share in zip(attributes, shares, strict=True):
            if share in (0, 1):
                log.warning("%s is the same in every training image, so it cannot be learnt.", name)
        surveyed = []
        for index in range(0, len(self), math.ceil(len(self) / _SURVEYED_IMAGES)):
            with suppress(CalotypeError):  # Training reports it.
                surveyed.append(self.example(index).image)
        facts = {
            "attributes": attributes,
            "attribute_shares": shares.round(4).tolist(),
            "framing": measure_framing(surveyed),
        }
        return facts | {categories.FACT: groups} if groups else facts

    def _read(self, path: Path) -> np.ndarray:
        picture = read_rgb(path)
        return crop(picture, central_square(picture), self.size)
