"""Ready folders of unlabelled, paired and unpaired images. Every image comes as 3 x H x W in 0..1."""

from copy import copy
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator
from PIL import Image

from calotype.engine.config.settings import Settings
from calotype.engine.contract.items import planes
from calotype.engine.contract.samples import Samples
from calotype.engine.contract.splits import hold_out
from calotype.errors import CalotypeError
from calotype.media.files.cache import DecodedCache
from calotype.media.files.finding import IMAGE_SUFFIXES, find_files, warn_of
from calotype.media.files.typed_paths import typed_path
from calotype.media.images import read_rgb, survey_images, survey_pairs
from calotype.restoration.pairs import Pairs, Source
from calotype.restoration.settings import scale_of

Folder = str | PathLike[str]


class UnlabelledImages(Samples):
    """The images under a folder, as squares of side `size`. A batch is one tensor, N x 3 x size x size in 0..1.

    Training takes a random square of each, and scoring the central one.
    """

    examples_per_batch = 16

    def __init__(self, folder: Folder, settings: Settings, *, resize: bool = True, flip: bool = True) -> None:
        """Find the images, and warn of each that cannot be read.

        Args:
            folder: Searched with its subfolders.
            settings: The run's, for `size` and `cache_megabytes`.
            resize: Whether an image's shorter side is first brought to `size`. If not, only smaller ones are.
            flip: Whether half of the training images are mirrored.
        """
        sizes, unreadable = survey_images(find_files(typed_path(folder), IMAGE_SUFFIXES))
        warn_of(unreadable)
        if not sizes:
            raise CalotypeError(f"There are no readable images in {folder}. Check the path.")
        self.paths, self.size = list(sizes), settings.size
        self.resize, self.flip = resize, flip
        self.cache = DecodedCache(settings.cache_megabytes)

    def __len__(self) -> int:
        return len(self.paths)

    def sample(self, index: int, random: Generator) -> np.ndarray:
        image = self._image(index)
        top, left = (random.integers(side - self.size + 1) for side in image.shape[:2])
        square = image[top : top + self.size, left : left + self.size]
        return planes(square[:, ::-1] if self.flip and random.random() < 0.5 else square)

    def example(self, index: int) -> np.ndarray:
        image = self._image(index)
        top, left = ((side - self.size) // 2 for side in image.shape[:2])
        return planes(image[top : top + self.size, left : left + self.size])

    def identify(self, index: int) -> dict[str, str | int]:
        return {"name": str(self.paths[index])}

    def split_off(self, share: float) -> tuple[Self, Self]:
        kept, held = copy(self), copy(self)
        kept.paths, held.paths = hold_out(self.paths, share)
        return kept, held

    def _image(self, index: int) -> np.ndarray:
        path = self.paths[index]
        return self.cache.get(path, lambda: self._scaled(read_rgb(path)))

    def _scaled(self, image: np.ndarray) -> np.ndarray:
        height, width = image.shape[:2]
        factor = self.size / min(height, width)
        if factor <= 1 and not self.resize:
            return image
        size = round(width * factor), round(height * factor)
        return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC))


class PairedImages(Pairs):
    """Images of the same names and sizes in two folders. A batch has `input` and `target`, N x 3 x H x W in 0..1.

    Training takes the same random square of side `size` from both, and scoring takes them whole. With
    `ImageSettings`, targets are `scale` times as large as inputs.
    """

    def __init__(self, inputs: Folder, targets: Folder, settings: Settings) -> None:
        """Pair the images under `inputs` and `targets`, and warn of the others. `settings` are the run's."""
        paths, skipped = survey_pairs(typed_path(inputs), typed_path(targets), scale_of(settings))
        warn_of(skipped)
        if not paths:
            raise CalotypeError(f"{inputs} and {targets} have no images of the same name and size. Check the paths.")
        super().__init__([Source(source, target, target.parent) for source, target in paths], settings)


class Unpaired(NamedTuple):
    a: Any
    b: Any


class UnpairedImages(Samples):
    """Two folders whose images do not correspond. A batch has `a` and `b`, each as `UnlabelledImages` gives it.

    An epoch passes once over the larger folder, and draws each partner at random from the other.
    """

    examples_per_batch = UnlabelledImages.examples_per_batch

    def __init__(self, a: Folder, b: Folder, settings: Settings, *, resize: bool = True, flip: bool = True) -> None:
        """Find the images under the folders `a` and `b`. `settings`, `resize` and `flip` are `UnlabelledImages`'s."""
        self.sides = [UnlabelledImages(folder, settings, resize=resize, flip=flip) for folder in (a, b)]
        self.sides[1].cache = self.sides[0].cache

    def __len__(self) -> int:
        lengths = [len(side) for side in self.sides]
        return max(lengths) if all(lengths) else 0

    def sample(self, index: int, random: Generator) -> Unpaired:
        larger = max(self.sides, key=len)
        images = []
        for side in self.sides:
            chosen = index if side is larger else int(random.integers(len(side)))
            images.append(side.sample(chosen, random))
        return Unpaired(*images)

    def example(self, index: int) -> Unpaired:
        a, b = (side.example(index % len(side)) for side in self.sides)
        return Unpaired(a, b)

    def identify(self, index: int) -> dict[str, str | int]:
        a, b = (str(side.paths[index % len(side)]) for side in self.sides)
        return {"a": a, "b": b}

    def split_off(self, share: float) -> tuple[Self, Self]:
        """Each side is split by itself, so that training meets no image of the validation part."""
        (kept_a, held_a), (kept_b, held_b) = (side.split_off(share) for side in self.sides)
        kept, held = copy(self), copy(self)
        kept.sides, held.sides = [kept_a, kept_b], [held_a, held_b]
        return kept, held
