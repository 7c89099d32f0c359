"""Samples from pairs of aligned images, or from clean images that are degraded on the fly."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from calotype.engine.config.settings import Settings
from calotype.engine.contract.samples import Samples
from calotype.errors import CalotypeError
from calotype.media.files.cache import DecodedCache
from calotype.media.images import read_rgb
from calotype.restoration.resizing import shrunk
from calotype.restoration.settings import scale_of


class Source(NamedTuple):
    input: Path | None
    """None where the input is to be made from the target."""
    target: Path
    scene: Path
    """Shared by the frames of one clip, which must not straddle two splits."""


class Pair(NamedTuple):
    input: Any
    target: Any


class Pairs(Samples):
    """Random crops to train on and whole images to score, as 3 x H x W in 0..1. Subclasses degrade and augment."""

    padding: ClassVar[Literal["edge", "symmetric"]] = "edge"
    """How an image that is smaller than a crop is filled out."""

    def __init__(self, sources: Sequence[Source], settings: Settings) -> None:
        self.sources, self.size, self.scale = sources, settings.size, scale_of(settings)
        self.cache = DecodedCache(settings.cache_megabytes)

    def __len__(self) -> int:
        return len(self.sources)

    def sample(self, index: int, random: Generator) -> Any:
        if self.scale > 1:
            return Pair(*map(_planes, self._scaled_crops(self.sources[index], random)))
        return Pair(*_planes(self.crop(self.sources[index], self.size, random)))

    def example(self, index: int) -> Any:
        return Pair(*map(_planes, self.read(self.sources[index])))

    def identify(self, index: int) -> dict[str, str | int]:
        return {"name": str(self.sources[index].target)}

    def read(self, source: Source) -> list[np.ndarray]:
        """Return the input, if there is one, and the target, as H x W x 3 uint8."""
        if self.scale > 1:
            return self._read_scaled(source)
        images = [self._decode(path) for path in (source.input, source.target) if path]
        if images[0].shape != images[-1].shape:
            raise CalotypeError(f"{source.input} and {source.target} differ in size. Mend or remove the pair.")
        return images

    def crop(self, source: Source, side: int, random: Generator) -> np.ndarray:
        """Stack the same random square of each image, as float32 in 0..255."""
        images = self.read(source)
        top, left = (random.integers(max(length - side, 0) + 1) for length in images[0].shape[:2])
        crops = np.stack([image[top : top + side, left : left + side] for image in images], dtype=np.float32)
        rows, columns = (side - length for length in crops.shape[1:3])
        return np.pad(crops, ((0, 0), (0, rows), (0, columns), (0, 0)), self.padding) if rows or columns else crops

    def _read_scaled(self, source: Source) -> list[np.ndarray]:
        """A missing input is made. Last rows and columns of the target that it does not cover are dropped."""
        target, scale = self._decode(source.target), self.scale
        if source.input:
            small = self._decode(source.input)
        else:
            small = self.cache.get((source.target, scale), lambda: shrunk(target, scale))
        height, width = (side // scale for side in target.shape[:2])
        if small.shape[:2] != (height, width):
            raise CalotypeError(f"{source.target} is not {scale} times {source.input}. Mend or remove the pair.")
        return [small, target[: height * scale, : width * scale]]

    def _scaled_crops(self, source: Source, random: Generator) -> list[np.ndarray]:
        """The same random square of the input and the target, flipped and turned alike."""
        images, side = self.read(source), self.size // self.scale
        top, left = (random.integers(max(length - side, 0) + 1) for length in images[0].shape[:2])
        turns, is_flipped = int(random.integers(4)), random.random() < 0.5
        crops = []
        for image, zoom in zip(images, (1, self.scale), strict=True):
            crop = image[top * zoom : (top + side) * zoom, left * zoom : (left + side) * zoom]
            rows, columns = (side * zoom - length for length in crop.shape[:2])
            crop = np.rot90(np.pad(crop, ((0, rows), (0, columns), (0, 0)), "symmetric"), turns)
            crops.append(np.ascontiguousarray(crop[:, ::-1] if is_flipped else crop))
        return crops

    def _decode(self, path: Path) -> np.ndarray:
        return self.cache.get(path, lambda: read_rgb(path))


def _planes(pixels: np.ndarray) -> np.ndarray:
    planes: np.ndarray = np.moveaxis(pixels, -1, -3) / np.float32(255)
    return planes
