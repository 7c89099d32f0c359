"""A place as a camera sees it: exact depth by casting rays, and colour with a real camera's flaws."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from PIL import Image, ImageFilter
from scipy.ndimage import uniform_filter

from calotype.recipes.depth.augmentation import smooth_noise
from calotype.recipes.depth.scenes.materials import Palette
from calotype.recipes.depth.scenes.places import Place, room, street
from calotype.recipes.depth.scenes.solids import Solid

_STREET_SHARE = 0.15
_NEAREST, _FARTHEST = 0.3, 100.0  # Metres.
_CORNERS = np.array(list(product((-1, 1), repeat=3)))
_SKY = -1


def generate_scene(
    photos: Sequence[np.ndarray], shape: tuple[int, int], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return uint8 colour and float32 metres, 0 in the sky, of a random place that is textured with `photos`."""
    while True:
        palette = Palette(photos, random)
        place = street(palette) if random.random() < _STREET_SHARE else room(palette)
        camera = _Camera(place, shape, focal_length=max(shape) * random.uniform(0.6, 1.15))
        depth, owners = camera.cast(smooth_noise(shape, random.uniform(2, 8), random))
        if _worth_seeing(depth):
            return _develop(camera.shade(depth, owners, random), depth, random), depth


def _worth_seeing(depth: np.ndarray) -> bool:
    """Whether the view is neither blocked nor a bare wall."""
    edges = np.abs(np.diff(depth)) > 0.1 * depth[:, 1:]
    return bool(np.mean(depth > 1.5) > 0.15 and edges.mean() > 0.008)


class _Camera:
    def __init__(self, place: Place, shape: tuple[int, int], focal_length: float) -> None:
        self.place, self.shape, self.focal_length = place, shape, focal_length
        self.middle = (np.array(shape) - 1) / 2
        down, right = (np.indices(shape) - self.middle[:, None, None]) / focal_length
        self.rays = _turned(place.gaze, np.stack([right, -down, np.ones(shape)]).astype(np.float32))
        """In the world, each as long as takes it one metre deeper."""

    def cast(self, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each pixel's depth, and the number of the solid that it shows. `noise` shapes the gaps in foliage."""
        depth, owners = np.full(self.shape, _FARTHEST, np.float32), np.full(self.shape, _SKY, np.int16)
        for number, solid in enumerate(self.place.solids):
            window = self._window(solid)
            if window is None:
                continue
            origin, rays = self._seen_from(solid, self.rays[:, *window])
            with np.errstate(invalid="ignore", divide="ignore"):
                enter, leave = solid.crossing(origin[..., None], rays)
            hit = (enter < leave) & (enter > _NEAREST) & (enter < depth[window])
            if solid.gaps:
                hit &= np.roll(noise, 7 * number, 1)[window] > 3 * solid.gaps - 1.5
            np.copyto(depth[window], enter, where=hit)
            owners[window][hit] = number
        return depth * (owners != _SKY), owners

    def shade(self, depth: np.ndarray, owners: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Return linear light as 3 x H x W, from the lamp and from all around."""
        light = np.empty((3, depth.size), np.float32)
        light[:] = random.uniform(0.5, 1.2) * np.array([[0.7], [0.85], [1]])
        ambient, fill = random.uniform(0.15, 0.7), random.normal((0, 0.2, 0), 0.2).astype(np.float32)
        to_lamp = (self.place.lamp - self.place.eye).astype(np.float32)[:, None]
        for number in np.unique(owners[owners != _SKY]):
            solid, pixels = self.place.solids[number], np.flatnonzero(owners == number)
            points = self.rays.reshape(3, -1).take(pixels, 1) * depth.take(pixels)
            origin, offsets = self._seen_from(solid, points)
            half_size = solid.half_size.astype(np.float32)[:, None]
            own_normals = solid.normals(origin + offsets) / half_size
            normals = _turned(solid.rotation, _unit(own_normals))
            lamp = _unit(to_lamp - points)
            lit = ambient * (1 + fill @ normals) + (normals * lamp).sum(0).clip(0)
            shine = (normals * _unit(lamp - _unit(points))).sum(0).clip(0.5) ** 40
            albedo = solid.material.albedo(_on_surface((origin + offsets) * half_size, own_normals))
            light[:, pixels] = albedo * lit + 0.5 * solid.material.gloss * shine
        return light.reshape(3, *self.shape)

    def _seen_from(self, solid: Solid, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the eye, as 3 x 1, and `rays` in the solid's own coordinates."""
        to_unit = solid.rotation.T / solid.half_size[:, None]
        origin = to_unit @ (self.place.eye - solid.centre)
        return origin.astype(np.float32)[:, None], _turned(to_unit, rays)

    def _window(self, solid: Solid) -> tuple[slice, slice] | None:
        """Return the rows and columns in which the solid may show."""
        corners = (_CORNERS * solid.half_size) @ solid.rotation.T + solid.centre - self.place.eye
        right, up, ahead = (corners @ self.place.gaze).T
        scaled = np.stack([-up, right]) * self.focal_length
        edge = (self.middle[:, None] + 1) * ahead
        if ahead.max() < _NEAREST or (scaled > edge).all(1).any() or (scaled < -edge).all(1).any():
            return None
        if ahead.min() < 0.01:
            return np.s_[:, :]
        pixels = scaled / ahead + self.middle[:, None]
        (top, left), (bottom, last) = pixels.min(1).clip(0).astype(int), pixels.max(1).clip(0).astype(int)
        return np.s_[top : bottom + 1, left : last + 1]


def _develop(light: np.ndarray, depth: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Add shade in nooks and in patches, and then the camera's exposure, blur and noise."""
    level = np.log(np.where(depth > 0, depth, _FARTHEST))
    recess = (level - uniform_filter(level, int(random.integers(9, 50)))).clip(0, 0.15)
    shadows = np.tanh(random.uniform(1, 12) * smooth_noise(depth.shape, random.uniform(30, 120), random))
    uneven = smooth_noise(depth.shape, 100, random)
    light = light * np.exp(0.4 * random.random() ** 3 * shadows + 0.25 * uneven - 4 * random.random() ** 2 * recess)
    gain = random.uniform(0.13, 0.5) / light.mean() * np.exp(random.normal(0, 0.1, (3, 1, 1)))
    levels = 255 * (light * gain.astype(np.float32)).clip(1e-4, 1) ** random.uniform(0.45, 0.8)
    image = Image.fromarray(np.moveaxis(levels, 0, 2).astype(np.uint8))
    blurred = np.array(image.filter(ImageFilter.GaussianBlur(0.45 + random.random() ** 3)))
    noise = random.standard_normal((*depth.shape, 1), np.float32) * 5 * random.random() ** 2
    return np.asarray((blurred + noise).clip(0, 255), np.uint8)


def _on_surface(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Return 2 x N texture coordinates: each point without the axis that its surface faces."""
    (x, y, z), (across, up, ahead) = points, np.abs(normals)
    level = up > np.maximum(across, ahead)
    return np.stack([np.where(level, z, y), np.where(~level & (across > ahead), z, x)])


def _turned(matrix: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.asarray(matrix.astype(np.float32) @ vectors.reshape(3, -1)).reshape(vectors.shape)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.sqrt(np.square(vectors).sum(0) + 1e-12))
