"""Making any sensor's frame look like the frames that CostDCNet was trained on."""

import math

import numpy as np
from PIL import Image

BENCHMARK_SHAPE = (228, 304)
"""The height and width of a frame in the NYUv2 benchmark."""

MOST_PIXELS = 2**19
"""The most that the network sees at once."""

_SEAM_PIXELS = 5
_COMPARED = 8


def points_for(points: int, pixels: int) -> int:
    """Return how many points a frame of `pixels` has at a density of `points` per benchmark frame."""
    return max(round(points * pixels / math.prod(BENCHMARK_SHAPE)), 1)


def range_factor(depth: np.ndarray, trained_median: float, max_depth: float) -> float:
    """Return what to multiply `depth` by to bring it among the model's planes: 1 if it is there already."""
    median, far = np.quantile(depth[depth > 0], [0.5, 0.99]).tolist()
    factor = trained_median / median
    return min(1.0 if 0.5 <= factor <= 2 else factor, max_depth / far)


def shrink_factor(depth: np.ndarray, points: int) -> int:
    """Return by how much to shrink a frame whose points lie too far apart, or that is too large for one pass."""
    sparseness = points_for(points, depth.size) / np.count_nonzero(depth)
    spare = depth.size / math.prod(BENCHMARK_SHAPE)
    return max(round(math.sqrt(min(sparseness, spare))), math.ceil(math.sqrt(depth.size / MOST_PIXELS)))


def shrink(colour: np.ndarray, depth: np.ndarray, factor: int) -> tuple[np.ndarray, np.ndarray]:
    """Each block of pixels keeps one of its measurements, the middle one if it can, and never a blend."""
    if factor == 1:
        return colour, depth
    colour = np.array(Image.fromarray(colour).reduce(factor))
    small = np.zeros(colour.shape[:2], depth.dtype)
    for y, x in sorted(np.ndindex(factor, factor), key=lambda at: -math.dist(at, [(factor - 1) / 2] * 2)):
        part = depth[y::factor, x::factor]
        np.copyto(small[: part.shape[0], : part.shape[1]], part, where=part > 0)
    return colour, small


def enlarge(depth: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    if factor == 1:
        return depth
    box = (0, 0, shape[1] / factor, shape[0] / factor)
    return np.array(Image.fromarray(depth).resize((shape[1], shape[0]), Image.Resampling.BILINEAR, box))


def thin(depth: np.ndarray, count: int) -> np.ndarray:
    """Keep `count` measurements, the same ones every time. An even spread leaves no gap beside a hole."""
    measured = np.random.default_rng(0).permutation(np.flatnonzero(depth))
    if len(measured) <= count:
        return depth
    rows, columns = np.divmod(measured, depth.shape[1])
    side = (depth.size / count) ** 0.5
    cells = (rows / side).astype(int) * depth.shape[1] + (columns / side).astype(int)
    first_in_cell = np.zeros(len(measured), bool)
    first_in_cell[np.unique(cells, return_index=True)[1]] = True
    chosen = np.concatenate([measured[first_in_cell], measured[~first_in_cell]])[:count]
    sparse = np.zeros(depth.shape, depth.dtype)
    sparse.flat[chosen] = depth.flat[chosen]
    return sparse


def meet_measurements(dense: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Bend `dense` towards the measurements around each hole, so that the filling leaves no seam."""
    from scipy.ndimage import distance_transform_edt

    distance, (y, x) = distance_transform_edt(measured == 0, return_indices=True)
    error = measured[y, x] / np.maximum(dense[y, x], 1e-6)
    # A reading that is far from the prediction lies across an edge, or is a stray.
    return np.asarray(dense * error.clip(1 / 2, 2) ** np.exp(-distance / _SEAM_PIXELS), np.float32)


def lone_readings(depth: np.ndarray) -> np.ndarray:
    """Mark the readings that at most one of their eight nearest comes within 15% of."""
    from scipy.spatial import KDTree

    places, levels = np.argwhere(depth), np.log(depth[depth > 0])
    lone = np.zeros(depth.shape, bool)
    if len(places) > _COMPARED:
        _, nearest = KDTree(places).query(places, range(2, _COMPARED + 2))
        lone[depth > 0] = np.count_nonzero(np.abs(levels[nearest] - levels[:, None]) < 0.15, axis=1) < 2
    return lone
