"""The noise from which the guided generator should draw each training face: whitened measures of its shape and look.

Whitened, they spread as standard noise does, so a generator that can redraw real faces can draw new ones.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import scipy  # Its parts load when first used, which prediction never does.
from PIL import Image

from calotype.recipes.face.networks.shapes import GUIDES, LOOK_MODES, SHAPE_MODES

_THUMBNAIL, _SMOOTHED = 8, 32
_DEVIATIONS = np.linspace(-3.5, 3.5, 15)
_BLACK = 32
"""Added to a level before its logarithm, in which light and skin add up."""


class Whitening(NamedTuple):
    """The principal components of what is left of some values, once what is known of their rows is taken out."""

    mean: np.ndarray
    known_mean: np.ndarray
    effects: np.ndarray
    modes: np.ndarray
    """A standard deviation along each."""

    @classmethod
    def fit(cls, values: np.ndarray, known: np.ndarray, count: int) -> Self:
        mean, known_mean = values.mean(0), known.mean(0)
        effects = np.linalg.lstsq(known - known_mean, values - mean, rcond=None)[0]
        left = values - mean - (known - known_mean) @ effects
        variances, directions = np.linalg.eigh(left.T @ left / len(left))
        modes = (directions * variances.clip(1e-8) ** 0.5).T[: -count - 1 : -1]
        # Each library picks its own signs, and a run may resume on another.
        signs = np.sign(np.take_along_axis(modes, np.abs(modes).argmax(1)[:, None], 1))
        return cls(mean, known_mean, effects, signs * modes)

    def __call__(self, values: np.ndarray, known: np.ndarray) -> np.ndarray:
        left = values - self.mean - (known - self.known_mean) @ self.effects
        code: np.ndarray = left @ self.modes.T / np.square(self.modes).sum(1)
        return code


class Coder:
    def __init__(self, images: Iterable[np.ndarray], meshes: np.ndarray, labels: np.ndarray) -> None:
        points = np.array([_points(mesh) for mesh in meshes])
        colours = np.array([_colours(image, mesh) for image, mesh in zip(images, meshes, strict=True)])
        self.shape = Whitening.fit(points, labels, SHAPE_MODES)
        known = np.hstack([labels, self.shape(points, labels)])
        self.look = Whitening.fit(colours, known, LOOK_MODES)
        self.look_quantiles = np.quantile(self.look(colours, known), scipy.special.ndtr(_DEVIATIONS), axis=0).T

    def __call__(self, image: np.ndarray, mesh: np.ndarray, labels: np.ndarray) -> np.ndarray:
        shape = self.shape(_points(mesh), labels)
        look = self.look(_colours(image, mesh), np.hstack([labels, shape]))
        # Brightness has a ceiling that noise lacks, so each measure is bent to a normal distribution.
        normal = [np.interp(*pair, _DEVIATIONS) for pair in zip(look, self.look_quantiles, strict=True)]
        return np.hstack([shape, normal]).astype(np.float32)

    def shape_rows(self) -> list[list[float]]:
        """What `Shapes` takes."""
        mean, known_mean, effects, modes = self.shape
        rows: list[list[float]] = np.vstack([mean, mean - known_mean @ effects, effects, modes]).round(5).tolist()
        return rows


def _points(mesh: np.ndarray) -> np.ndarray:
    return mesh[GUIDES, :2].astype(np.float64).ravel()


def _colours(image: np.ndarray, mesh: np.ndarray) -> np.ndarray:
    """A thumbnail, which has the hair and the background, and the colour at each guide point."""
    picture = Image.fromarray(image)
    thumbnail, smoothed = (np.asarray(picture.resize((side, side)), float) for side in (_THUMBNAIL, _SMOOTHED))
    places = (mesh[GUIDES, 1::-1].T.astype(np.float64) + 1) * _SMOOTHED / 2 - 0.5
    at_points = [
        scipy.ndimage.map_coordinates(plane, places, order=1, mode="nearest") for plane in np.moveaxis(smoothed, 2, 0)
    ]
    colours: np.ndarray = np.log(_BLACK + np.hstack([thumbnail.ravel(), *at_points]))
    return colours
