"""What surfaces look like. Many share a colour and many bear pictures, so an edge in colour is only a hint."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Material:
    """A colour in linear light, varied by a photo and by a grid of joints."""

    colour: np.ndarray
    photo: np.ndarray
    texels_per_metre: float
    origin: np.ndarray
    grain: float
    """How much the photo's brightness varies the colour."""
    print: float
    """The share of the photo's own colours: 1 on a poster."""
    joints: np.ndarray
    """Lines per metre along each axis of the surface, as between boards or tiles."""
    gloss: float

    def albedo(self, places: np.ndarray) -> np.ndarray:
        """Return 3 x N for 2 x N places on the surface, in metres."""
        sides = np.array(self.photo.shape[:2])[:, None] - 1
        texels = (places * self.texels_per_metre + self.origin).astype(np.int32)
        row, column = np.abs(texels % (2 * sides) - sides)  # Mirrored, so that the photo has no seam.
        photo = np.square(self.photo[row, column].T * np.float32(1 / 255))
        plain = self.colour * (1 + self.grain * (3 * photo[1] - 0.8))
        albedo: np.ndarray = plain + self.print * (photo - plain)
        if self.joints.any():
            phase = places * self.joints + 0.5
            albedo *= np.where((phase - np.floor(phase) < 0.08).any(0), np.float32(0.55), np.float32(1))
        return albedo


class Palette:
    """Draws the materials of one scene."""

    def __init__(self, photos: Sequence[np.ndarray], random: np.random.Generator) -> None:
        self.photos, self.random = photos, random
        self.colours = [self._new_colour() for _ in range(4)]

    def material(self, printed: float = 0.15) -> Material:
        """`printed` is the chance that the surface bears a picture."""
        random = self.random
        colour = self.colours[random.integers(len(self.colours))] if random.random() < 0.5 else self._new_colour()
        is_printed = random.random() < printed
        return Material(
            colour=(colour * random.uniform(0.8, 1.2)).astype(np.float32),
            photo=self.photos[int(random.integers(len(self.photos)))],
            texels_per_metre=float(np.exp(random.uniform(np.log(40), np.log(400)))),
            origin=random.uniform(0, 1000, (2, 1)).astype(np.float32),
            grain=random.random() ** 3,
            print=random.uniform(0.4, 1) * is_printed,
            joints=(random.uniform(1, 8, (2, 1)) * (random.random((2, 1)) < 0.08)).astype(np.float32),
            gloss=random.random() ** 4,
        )

    def _new_colour(self) -> np.ndarray:
        tint = np.exp(self.random.normal(0, self.random.choice([0.05, 0.25, 0.8]), (3, 1)))
        return np.asarray(self.random.uniform(0.12, 0.95) ** 2 * tint / tint.max())
