"""The eight standard depth metrics, beside nearest and linear interpolation of the same input."""

from collections.abc import Mapping
from hashlib import sha256
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from calotype.engine.contract.samples import Samples
from calotype.engine.contract.scorer import Scorer
from calotype.recipes.depth.data import Item
from calotype.recipes.depth.prediction import Completion, DepthModel
from calotype.recipes.depth.readings import rescale

_NEAREST = 1e-4  # Metres. The benchmark takes less for no depth.


def metrics(dense: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Score one frame over the pixels that have a true depth. Errors are in metres, or in 1/m for inverses."""
    known = truth > _NEAREST
    guess, true = dense[known].astype(np.float64), truth[known].astype(np.float64)
    inverse = np.divide(1, guess, out=np.zeros_like(guess), where=guess > _NEAREST)
    error, inverse_error = np.abs(guess - true), np.abs(inverse - 1 / true)
    ratio = np.maximum(guess / true, true / np.maximum(guess, 1e-8))
    return {
        "rmse": np.sqrt(np.mean(error**2)),
        "mae": error.mean(),
        "irmse": np.sqrt(np.mean(inverse_error**2)),
        "imae": inverse_error.mean(),
        "rel": np.mean(error / true),
        **{f"delta{power}": np.mean(ratio < 1.25**power) for power in (1, 2, 3)},
    }


def doubted_share(result: Completion, truth: np.ndarray) -> float:
    """Return the share of the squared error that lies in the tenth of the scored pixels with the least confidence."""
    known = truth > _NEAREST
    squared = np.square(result.depth[known] - truth[known], dtype=np.float64)
    doubted = np.argsort(result.confidence[known], kind="stable")[: len(squared) // 10]
    return float(squared[doubted].sum() / max(squared.sum(), 1e-30))


def fill_nearest(sparse: np.ndarray) -> np.ndarray:
    from scipy.ndimage import distance_transform_edt

    rows, columns = distance_transform_edt(sparse == 0, return_distances=False, return_indices=True)
    return np.asarray(sparse[rows, columns])


def fill_linear(sparse: np.ndarray) -> np.ndarray:
    """Interpolate over a Delaunay triangulation, and take the nearest measurement outside it."""
    from scipy.interpolate import griddata
    from scipy.ndimage import binary_dilation
    from scipy.spatial import QhullError

    holes, filled = sparse == 0, fill_nearest(sparse)
    rim = binary_dilation(holes, np.ones((3, 3))) & ~holes  # No other point is a corner of a triangle over a hole.
    if rim.any():
        try:
            inner = griddata(np.argwhere(rim), sparse[rim], np.argwhere(holes))
        except QhullError:  # The points lie on one line.
            return filled
        filled[holes] = np.where(np.isnan(inner), filled[holes], inner)
    return filled


class DepthScorer(Scorer[DepthModel]):
    main_score = "rmse"
    higher_is_better = False
    units: ClassVar[Mapping[str, str]] = {"rmse": "m", "mae": "m", "irmse": "1/m", "imae": "1/m"}

    def __init__(self, model: DepthModel, samples: Samples, *, in_training: bool) -> None:
        super().__init__(model, samples, in_training=in_training)
        # On a GPU, interpolating a frame again for each validation would take longer than the network does.
        self._baselines: dict[bytes, dict[str, float]] = {}

    def measure(self, batch: Item) -> dict[str, Tensor]:
        colour, sparse, truth = (part[0].cpu().numpy() for part in batch)
        sparse = sparse.astype(np.float32)
        frame = sha256(sparse.tobytes() + truth.tobytes()).digest()
        if frame not in self._baselines:
            self._baselines[frame] = {
                f"{baseline}/{name}": value
                for baseline, fill in [("nearest", fill_nearest), ("linear", fill_linear)]
                for name, value in metrics(fill(rescale(sparse, truth.shape)), truth).items()
            }
        evaluation = self.model.settings.evaluation
        result = self.model.complete(colour, sparse, raw=evaluation.raw, reject_outliers=evaluation.reject_outliers)
        scores = metrics(result.depth, truth) | {"doubted": doubted_share(result, truth)} | self._baselines[frame]
        return {name: torch.tensor([value], dtype=torch.float64) for name, value in scores.items()}
