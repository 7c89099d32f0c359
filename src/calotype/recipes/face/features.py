"""What the scores see of an image, and the probe that reads attributes from it."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from calotype import atomic
from calotype.engine.runtime.device import Runtime
from calotype.errors import CalotypeError
from calotype.media.files.background import read_ahead
from calotype.media.files.cache_folder import cache_folder
from calotype.nn.backbones import load_backbone
from calotype.nn.distances import PIXELS, averaged, stages_of, thumbnails
from calotype.nn.pictures import from_pixels
from calotype.recipes.face.data import Faces

log = logging.getLogger(__name__)

_RIDGE_PENALTY = 1000.0
_CACHE_VERSION = 2


class Features(NamedTuple):
    """One row per image."""

    pooled: Tensor
    """The last stage's mean, for FID and KID."""
    spatial: Tensor
    """The stage before it on a 2 x 2 grid, for the probe."""


class Extractor:
    """A frozen backbone that sees images at `size`, always in float32."""

    def __init__(self, name: str, size: int, runtime: Runtime) -> None:
        self.name, self.size = name, size
        self.runtime = Runtime(runtime.device)
        self.network = None if name == PIXELS else load_backbone(name, features_only=True)
        # Standardising a pixel that hardly varies would let the faintest noise decide the probe.
        self.least_spread = 1e-6 if self.network else 0.1
        if self.network:
            self.runtime.place(self.network)

    def __call__(self, images: Tensor) -> Features:
        """`images` are in 0..1."""
        if self.network is None:
            flat = thumbnails(images)
            return Features(flat, flat)
        *_, before, last = stages_of(self.network, images, self.size)
        return Features(last.mean((2, 3)).cpu(), averaged(before, 2))

    def of_split(self, faces: Faces) -> tuple[Features, Tensor]:
        """The features of real images, which are cached on disk, and whether each image could be read."""
        file = cache_folder() / "features" / f"{self._fingerprint(faces)}.safetensors" if self.network else None
        if file:
            with suppress(OSError, SafetensorError, KeyError):
                stored = load(file.read_bytes())
                return Features(stored["pooled"], stored["spatial"]), stored["readable"]
            log.info("Passing %d real images through %s; the result is kept in %s.", len(faces), self.name, file)
        parts, flags = [], []
        for pixels, readable in read_ahead(_batches(faces)):
            parts.append(self(from_pixels(self.runtime.move(pixels))))
            flags += readable
        pooled = torch.cat([part.pooled for part in parts])
        spatial = torch.cat([part.spatial for part in parts])
        features, found = Features(pooled, spatial), torch.tensor(flags)
        if file:
            try:
                atomic.write_bytes(file, save(features._asdict() | {"readable": found}))
            except CalotypeError as error:
                log.warning("The real images' features are not cached. %s", error)
        return features, found

    def _fingerprint(self, faces: Faces) -> str:
        assert self.network is not None
        digest = hashlib.sha256(repr((_CACHE_VERSION, self.name, self.size, faces.size)).encode())
        for weight in self.network.state_dict().values():
            digest.update(weight.cpu().numpy().tobytes())
        for path, _ in faces.items:
            with suppress(OSError):
                status = path.stat()
                digest.update(repr((path.absolute(), status.st_size, status.st_mtime_ns)).encode())
        return digest.hexdigest()[:32]


class Probe(NamedTuple):
    """Ridge regression from standardised features to -1 or 1, cut midway between the two classes' means."""

    weights: Tensor
    cut: Tensor

    @classmethod
    def fit(cls, features: Tensor, labels: Tensor, least_spread: float) -> Self:
        """`labels` are N x attributes, boolean."""
        features, yes = features.double(), labels.double()
        spread = features.std(0, correction=0).clamp(min=least_spread)
        standard = (features - features.mean(0)) / spread
        gram = standard.T @ standard + _RIDGE_PENALTY * torch.eye(len(spread), dtype=torch.float64)
        weights = torch.linalg.solve(gram, standard.T @ (2 * yes - 1)) / spread[:, None]
        outputs = features @ weights
        means = [(outputs * side).sum(0) / side.sum(0) for side in (yes, 1 - yes)]
        return cls(weights, (means[0] + means[1]) / 2)

    def read(self, features: Tensor) -> Tensor:
        return features.double() @ self.weights > self.cut


def _batches(faces: Faces) -> Iterator[tuple[Tensor, list[bool]]]:
    """An unreadable image is black here, so that rows keep their places."""
    for first in range(0, len(faces), faces.examples_per_batch):
        indices = range(len(faces))[first : first + faces.examples_per_batch]
        pixels: Any = np.zeros((len(indices), faces.size, faces.size, 3), np.uint8)
        readable = [True] * len(indices)
        for row, index in enumerate(indices):
            try:
                pixels[row] = faces.example(index).image
            except CalotypeError as error:
                log.warning("An image is left out of the real set. %s", error)
                readable[row] = False
        yield torch.from_numpy(pixels), readable
