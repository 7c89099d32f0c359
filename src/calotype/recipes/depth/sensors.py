"""Simulated depth sensors. Each takes a true depth map and returns readings, of its size or smaller."""

import math
from collections.abc import Callable

import numpy as np

from calotype.recipes.depth.augmentation import draw_points, smooth_noise
from calotype.recipes.depth.readings import rescale

Sensor = Callable[[np.ndarray, int, np.random.Generator], np.ndarray]
"""Takes the true depth, how many points to draw if it draws any, and a source of randomness."""

_OUTLIER_SHARE = 0.05
_LIDAR_LINES = 16


def zones(depth: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return a map of `shape` with each zone's median reading, as a time-of-flight sensor gives it."""
    down, across = (math.ceil(side / count) for side, count in zip(depth.shape, shape, strict=True))
    rows = np.arange(shape[0] * down) * depth.shape[0] // (shape[0] * down)
    columns = np.arange(shape[1] * across) * depth.shape[1] // (shape[1] * across)
    blocks = depth[rows][:, columns].reshape(shape[0], down, shape[1], across).swapaxes(1, 2)
    ordered = np.sort(blocks.reshape(*shape, -1))
    middle = (np.count_nonzero(ordered == 0, axis=2) + down * across - 1) // 2
    return np.take_along_axis(ordered, middle[..., None], 2)[..., 0]


def with_outliers(readings: np.ndarray, share: float, random: np.random.Generator, beyond: float = 1) -> np.ndarray:
    """Put `share` of the readings anywhere between the nearest and the farthest, or a factor `beyond` them."""
    measured = np.flatnonzero(readings)
    wrong = random.choice(measured, round(share * len(measured)), replace=False)
    spoilt = readings.copy()
    if len(wrong):
        nearest, farthest = np.quantile(readings.flat[measured], [0.01, 0.99])
        spoilt.flat[wrong] = random.uniform(nearest / beyond, farthest * beyond, len(wrong))
    return spoilt


def scan_lines(depth: np.ndarray, rows: np.ndarray, step: int = 1) -> np.ndarray:
    """Keep every `step`th reading along some lines. `rows` is lines x width, or lines x 1 for straight ones."""
    rows, columns = np.broadcast_arrays(rows.astype(int), np.arange(depth.shape[1]))
    kept = (rows >= 0) & (rows < len(depth)) & ((columns + np.arange(len(rows))[:, None]) % step == 0)
    lit = np.zeros(depth.shape, bool)
    lit[rows[kept], columns[kept]] = True
    return np.asarray(depth * lit)


def one_line_in_four(scan: np.ndarray) -> np.ndarray:
    """Thin a projected scan of 64 lines, which are taken to lie 0.4° apart before a camera that sees 80° across."""
    rows, columns = np.indices(scan.shape)
    focal_length = scan.shape[1] / 2 / math.tan(math.radians(40))
    elevation = np.arctan2(rows - len(scan) / 2, np.hypot(columns - scan.shape[1] / 2, focal_length))
    return np.asarray(scan * (np.floor(np.degrees(elevation) / 0.4) % 4 == 0))


def any_sensor(depth: np.ndarray, _: int, random: np.random.Generator) -> np.ndarray:
    """A random kind, at a random density, with noise, blind patches and outliers of its own. For training."""
    kinds = (_any_points, _any_grid, _any_lidar, _any_line, _any_holes)
    readings = kinds[random.choice(len(kinds), p=(0.38, 0.4, 0.12, 0.04, 0.06))](depth, random)
    if random.random() < 0.15:
        blinded = readings * ~_patches(depth.shape, int(random.integers(1, 4)), random)
        readings = blinded if blinded.any() else readings
    measured = np.flatnonzero(readings)
    if random.random() < 0.25:
        readings.flat[measured] *= np.exp(random.normal(0, 0.03 * random.random() ** 2, len(measured)))
    if random.random() < 0.15:
        return with_outliers(readings, random.uniform(0.01, 0.1), random, beyond=1 + 2 * random.random() ** 2)
    if random.random() < 0.08:
        wrong = measured[random.random(len(measured)) < random.uniform(0.01, 0.1)]
        readings.flat[wrong] *= np.exp(random.normal(0, 0.6, len(wrong)))
    return readings


def coarse_sensor(depth: np.ndarray, points: int, random: np.random.Generator) -> np.ndarray:
    """`any_sensor`, but half of the time a few dozen zones, which take longest to learn."""
    if random.random() < 0.5:
        return any_sensor(depth, points, random)
    rows = int(random.integers(6, 11))
    return zones(depth, (rows, rows + int(random.choice([0, 0, 1, 2]))))


def _any_points(depth: np.ndarray, random: np.random.Generator) -> np.ndarray:
    spacing = np.exp(random.normal(np.log(13), 0.5)) if random.random() < 0.93 else random.uniform(1, 5)
    return draw_points(depth, max(round(np.count_nonzero(depth) / spacing**2), 3), random)


def _any_grid(depth: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Depth of a lower resolution: each reading is its zone's median, its mean, or one pixel of it."""
    spacing = random.choice([4, random.uniform(2, 9), random.uniform(10, 22)], p=(0.38, 0.2, 0.42))
    stretch = random.uniform(1, 1.4) if spacing > 9 else 1
    shape = max(round(len(depth) / spacing), 1), max(round(depth.shape[1] / spacing / stretch), 1)
    style = random.random()
    if style < 0.6:
        return rescale(zones(depth, shape), depth.shape)
    rows = np.arange(shape[0]) * len(depth) / shape[0]
    columns = np.arange(shape[1]) * depth.shape[1] / shape[1]
    if style < 0.75:
        both = np.stack([depth, depth > 0])
        total, count = np.add.reduceat(np.add.reduceat(both, rows.astype(int), 1), columns.astype(int), 2)
        return rescale(total / count.clip(1), depth.shape)
    within = 0 if spacing < 9 and random.random() < 0.2 else 0.5
    rows, columns = rows + within * len(depth) / shape[0], columns + within * depth.shape[1] / shape[1]
    return rescale(depth[rows.astype(int)][:, columns.astype(int)], depth.shape)


def _any_lidar(depth: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Curved lines from beside the camera, so that some points of far things show through the edges of near ones."""
    spacing, across = 4 * 7 ** random.random(), np.linspace(-1, 1, depth.shape[1]) + random.uniform(-1, 1)
    top = random.uniform(0, spacing) + len(depth) * random.uniform(0, 0.4) * (random.random() < 0.4)
    rows = np.arange(min(top, len(depth) / 2), len(depth), spacing)[:, None]
    rows = rows + random.normal(0, 3) * across + random.uniform(0, 0.04) * rows * across**2
    if random.random() < 0.6:
        behind = _shifted(depth, *random.uniform((-1, -5), (8, 5)).astype(int))
        through = (behind > 1.2 * depth) & (depth > 0) & (random.random(depth.shape, np.float32) < 0.4)
        depth = np.where(through, behind, depth)
    readings = scan_lines(depth, rows, int(random.integers(1, 5)))
    return np.asarray(readings * (random.random(depth.shape, np.float32) > random.uniform(0, 0.3)))


def _any_line(depth: np.ndarray, random: np.random.Generator) -> np.ndarray:
    slope = random.normal(0, 0.1) * (random.random() < 0.3)
    row = len(depth) * random.uniform(0.35, 0.65) + slope * (np.arange(depth.shape[1]) - depth.shape[1] / 2)
    return scan_lines(depth, row[None], int(random.choice([1, 1, 2, 4])))


def _any_holes(depth: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return np.asarray(depth * ~_patches(depth.shape, int(random.integers(2, 9)), random))


def _patches(shape: tuple[int, ...], count: int, random: np.random.Generator) -> np.ndarray:
    covered = np.zeros(shape, bool)
    for _ in range(count):
        height, width = (random.uniform(0.05, 0.45, 2) * min(shape)).astype(int)
        top, left = random.integers(shape[0] - height), random.integers(shape[1] - width)
        covered[top : top + height, left : left + width] = True
    return covered


def with_flaws(depth: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return exact depth as a depth camera records it: beside the colour, with ragged edges, holes and noise."""
    shift = random.normal(0, 3.5 * random.random(), 2)
    ragged = random.uniform(0, 1)
    rows, columns = np.arange(len(depth))[:, None], np.arange(depth.shape[1])
    moved = []
    for places, by, side in zip((rows, columns), shift, depth.shape, strict=True):
        wobble = ragged * smooth_noise(depth.shape, 4, random) + 0.5 * by * smooth_noise(depth.shape, 80, random)
        moved.append((places + by + 0.5 + wobble).astype(int).clip(0, side - 1))
    depth = depth.take(moved[0] * depth.shape[1] + moved[1])
    if random.random() < 0.4:  # Near things come out a little fat.
        for step in ((0, 1), (0, -1), (1, 0), (-1, 0)):
            beside = _shifted(depth, *step)
            depth = np.where((beside > 0) & (beside < 0.9 * depth), beside, depth)
    noise = smooth_noise(depth.shape, random.uniform(3, 12), random)
    holes = noise + smooth_noise(depth.shape, 30, random) > random.uniform(1.5, 5)
    if random.random() < 0.6:  # The projector's shadow, beside near things.
        down, right = int(random.integers(-1, 2)), int(random.integers(-4, 5))
        holes |= (_shifted(depth, down, right) < 0.85 * depth) & (noise > -0.7)
    if random.random() < 0.3:  # The sensor sees less than the camera does.
        top, left, bottom, right = (random.uniform(0, 0.1, 4) * min(depth.shape)).astype(int)
        holes |= (rows < top) | (columns < left) | (rows >= len(depth) - bottom) | (columns >= depth.shape[1] - right)
    return np.asarray(depth * ~holes * (1 + np.float32(random.uniform(0, 0.006)) * noise))


def _shifted(depth: np.ndarray, down: int, right: int) -> np.ndarray:
    rows = (np.arange(len(depth)) - down).clip(0, len(depth) - 1)
    columns = (np.arange(depth.shape[1]) - right).clip(0, depth.shape[1] - 1)
    return np.asarray(depth[rows].take(columns, 1))


def _outliers(depth: np.ndarray, points: int, random: np.random.Generator) -> np.ndarray:
    return with_outliers(draw_points(depth, points, random), _OUTLIER_SHARE, random)


def _lidar(depth: np.ndarray) -> np.ndarray:
    return scan_lines(depth, (np.arange(_LIDAR_LINES)[:, None] + 0.5) * len(depth) / _LIDAR_LINES, step=2)


SENSORS: dict[str, Sensor] = {
    "points": draw_points,
    "outliers": _outliers,
    "zones": lambda depth, *_: zones(depth, (8, 8)),
    "quarter": lambda depth, *_: zones(depth, tuple(math.ceil(side / 4) for side in depth.shape)),
    "lidar": lambda depth, *_: _lidar(depth),
    "line": lambda depth, *_: scan_lines(depth, np.array([[len(depth) // 2]])),
    "fewer-lines": lambda depth, *_: one_line_in_four(depth),
    "any": any_sensor,
    "coarse": coarse_sensor,
}
