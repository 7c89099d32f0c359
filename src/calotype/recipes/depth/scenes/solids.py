"""Boxes, cylinders and ellipsoids. Each is a unit shape in its own coordinates; the world's y points up."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from calotype.recipes.depth.scenes.materials import Material

Stretch = tuple[np.ndarray, np.ndarray]
"""Where rays enter and leave a shape. A ray that misses it enters after it leaves, or at NaN."""


def turn(yaw: float, pitch: float = 0, roll: float = 0) -> np.ndarray:
    return np.asarray(Rotation.from_euler("YXZ", [yaw, pitch, roll]).as_matrix())


@dataclass(frozen=True)
class Solid:
    centre: np.ndarray
    half_size: np.ndarray
    rotation: np.ndarray
    material: Material
    gaps: float = 0
    """How much of it is seen through, as of foliage."""

    @classmethod
    def standing(cls, foot: ArrayLike, size: ArrayLike, material: Material, gaps: float = 0) -> Self:
        """An upright solid, with the middle of its base at `foot`."""
        half_size = np.divide(size, 2)
        return cls(np.add(foot, [0, half_size[1], 0]), half_size, np.eye(3), material, gaps)

    def moved(self, to: ArrayLike, rotation: np.ndarray) -> Self:
        """Turn it about the origin, and then move the origin."""
        return replace(self, centre=rotation @ self.centre + to, rotation=rotation @ self.rotation)

    def crossing(self, origin: np.ndarray, rays: np.ndarray) -> Stretch:
        """`origin` is 3 x 1 x 1 and `rays` 3 x H x W, in the solid's coordinates."""
        raise NotImplementedError

    def normals(self, points: np.ndarray) -> np.ndarray:
        """Return the outward directions at 3 x N points of the unit shape, of any length."""
        raise NotImplementedError


class Box(Solid):
    def crossing(self, origin: np.ndarray, rays: np.ndarray) -> Stretch:
        return _between_planes(origin, rays)

    def normals(self, points: np.ndarray) -> np.ndarray:
        reach = np.abs(points)
        return np.asarray(points * (reach == reach.max(0)))


class Ellipsoid(Solid):
    def crossing(self, origin: np.ndarray, rays: np.ndarray) -> Stretch:
        return _within_radius(origin, rays)

    def normals(self, points: np.ndarray) -> np.ndarray:
        return points


class Cylinder(Solid):
    def crossing(self, origin: np.ndarray, rays: np.ndarray) -> Stretch:
        side, caps = _within_radius(origin[::2], rays[::2]), _between_planes(origin[1:2], rays[1:2])
        return np.maximum(side[0], caps[0]), np.minimum(side[1], caps[1])

    def normals(self, points: np.ndarray) -> np.ndarray:
        on_cap = np.abs(points[1]) > 0.999
        return np.asarray(points * np.stack([~on_cap, on_cap, ~on_cap]))


def _between_planes(origin: np.ndarray, rays: np.ndarray) -> Stretch:
    rays = rays + 1e-20  # A ray along the planes stays between them, or outside, for a very long way.
    middle, half = -origin / rays, 1 / np.abs(rays)
    return (middle - half).max(0), (middle + half).min(0)


def _within_radius(origin: np.ndarray, rays: np.ndarray) -> Stretch:
    length = np.square(rays).sum(0)
    middle = -(origin * rays).sum(0) / length
    half = np.sqrt((1 - np.square(origin + middle * rays).sum(0)) / length)
    return middle - half, middle + half
