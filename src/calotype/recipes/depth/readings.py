"""Maps of readings, in metres with 0 for none: checking them, and bringing them to another size."""

import numpy as np
from PIL import Image

from calotype.errors import CalotypeError

_PLAUSIBLE_MEDIANS = (0.02, 200.0)
_SAME_SHAPE = 0.01
_MOST_ZONES = 16  # Along one side. Such a sensor is square whatever the camera's shape.


def typical_depth(depth: np.ndarray, max_depth: float, source: object, units_name: str) -> float:
    """Return the median of the measurements. Refuse a map with none, or whose units must be wrong."""
    if not depth.any():
        raise CalotypeError(
            f"{source} has no depth at all: every pixel is 0, negative, NaN, infinite or a mark for no reading. "
            "Completion needs some measurements; check the file and the sensor."
        )
    median = float(np.median(depth[depth > 0]))
    nearest, farthest = _PLAUSIBLE_MEDIANS
    if not min(nearest, max_depth / 100) <= median <= max(farthest, max_depth):
        raise CalotypeError(
            f"{source} has a median depth of {median:.4g} m, so its units are probably wrong. Set {units_name} "
            "to the file's steps per metre: 1000 for millimetres, 5000 for TUM, 256 for KITTI, 1 for metres."
        )
    return median


def check_sizes(colour: np.ndarray, depth: np.ndarray, colour_name: object, depth_name: object) -> None:
    if colour.shape[:2] != depth.shape:
        sizes = _both_sizes(colour, depth, colour_name, depth_name)
        raise CalotypeError(f"{sizes}. Align depth to colour, so that both have one size.")


def check_shapes(colour: np.ndarray, depth: np.ndarray, colour_name: object, depth_name: object) -> None:
    """Refuse depth that cannot be the colour image's view at the same or a smaller size."""
    down, across = np.divide(colour.shape[:2], depth.shape)
    stretched = abs(down / across - 1) >= _SAME_SHAPE and max(depth.shape) > _MOST_ZONES
    if stretched or min(down, across) < 1:
        sizes = _both_sizes(colour, depth, colour_name, depth_name)
        raise CalotypeError(f"{sizes}. Align depth to colour: it may be smaller, but must have the same shape.")


def rescale(depth: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Move each reading to one pixel of a map of `shape`. None is blended, and of two in one pixel the last stays."""
    if depth.shape == shape:
        return depth
    moved = np.zeros(shape, depth.dtype)
    moved[places_in(depth, shape)] = depth[depth > 0]
    return moved


def places_in(depth: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns that the readings have in a map of `shape`."""
    rows, columns = np.nonzero(depth)
    return (2 * rows + 1) * shape[0] // (2 * depth.shape[0]), (2 * columns + 1) * shape[1] // (2 * depth.shape[1])


def resize(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resample colour, or a dense map."""
    if image.shape[:2] == shape:
        return image
    return np.array(Image.fromarray(image).resize((shape[1], shape[0]), Image.Resampling.BILINEAR))


def usual_gap(depth: np.ndarray) -> float:
    """Return the median distance from a pixel to its nearest reading, in pixels, to about a hundredth of the frame."""
    from scipy.ndimage import distance_transform_edt

    step = max(min(depth.shape) // 100, 1)
    coarse = rescale(depth, (depth.shape[0] // step, depth.shape[1] // step))
    return step * float(np.median(distance_transform_edt(coarse == 0)))


def _both_sizes(colour: np.ndarray, depth: np.ndarray, colour_name: object, depth_name: object) -> str:
    return (
        f"{colour_name} is {colour.shape[1]}x{colour.shape[0]}, but {depth_name} is {depth.shape[1]}x{depth.shape[0]}"
    )
