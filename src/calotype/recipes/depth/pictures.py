"""Depth in colour, for people to look at."""

import numpy as np


def colour_depth(depth: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """Return uint8 H x W x 3: blue is near and red far within the range of `like`, and black is no reading."""
    from matplotlib import colormaps

    like = depth if like is None else like
    near, far = np.quantile(like[like > 0], [0.01, 0.99]) if like.any() else (0, 1)
    position = ((depth - near) / max(far - near, 1e-6)).clip(0, 1)
    return np.asarray(colormaps["turbo"](0.05 + 0.9 * position, bytes=True)[..., :3] * (depth > 0)[..., None])
