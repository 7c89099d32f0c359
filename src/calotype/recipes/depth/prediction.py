"""Completing one frame, from Python and for the commands."""

import itertools
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from calotype.engine.contract.model import Facts, Graph, Model
from calotype.engine.runtime.pieces import Pieces
from calotype.errors import CalotypeError
from calotype.media.depth import as_metres
from calotype.media.files.log_once import log_once
from calotype.media.images import ImageLike, as_rgb
from calotype.recipes.depth.networks import KINDS, fitting
from calotype.recipes.depth.networks.base import Estimate, TrainedOn
from calotype.recipes.depth.readings import check_shapes, rescale, typical_depth
from calotype.recipes.depth.settings import SMALLEST_SIDE, DepthSettings
from calotype.restoration.tiling import round_up, spans

_GRID = 32
_TILE, _TILE_MARGIN = 512, 96  # Multiples of the grid, so that every tile is pooled as the whole frame would be.
_TOLERANCE = 0.05  # Of a pixel's depth.


class Completion(NamedTuple):
    depth: np.ndarray
    """Metres."""
    confidence: np.ndarray
    """From 0 to 1. It is 1 at a measured pixel that kept its value."""


class DepthModel(Model[DepthSettings]):
    """Its one fact, `median_depth`, is that of its training frames, in metres."""

    def __init__(self, settings: DepthSettings, facts: Facts) -> None:
        super().__init__(settings, facts)
        self.network = KINDS[settings.network.kind](settings.network)
        median_depth = facts.get("median_depth", settings.network.max_depth / 4)
        if not (isinstance(median_depth, int | float) and 0 < median_depth < np.inf):
            raise CalotypeError("The model's median_depth is not a depth. Copy or convert the model again.")
        self._trained_on = TrainedOn(settings.data.points, median_depth)

    def predict(
        self,
        color: ImageLike,
        depth: ImageLike,
        *,
        units: float = 1000,
        raw: bool = False,
        reject_outliers: bool = False,
    ) -> np.ndarray:
        """Return dense depth as float32 metres at the size of the image `color`, from sparse, holed or smaller `depth`.

        A floating-point array is in metres; integers and files have `units` per metre. 0, NaN and infinity mean no
        reading. Measured pixels keep their values, but for those that `reject_outliers` sets aside as wrong. With
        `raw`, the network sees the frame as it is, and none is kept.
        """
        return self.predict_with_confidence(color, depth, units=units, raw=raw, reject_outliers=reject_outliers).depth

    def predict_with_confidence(
        self,
        color: ImageLike,
        depth: ImageLike,
        *,
        units: float = 1000,
        raw: bool = False,
        reject_outliers: bool = False,
    ) -> Completion:
        """Return what `predict` does, and each pixel's confidence from 0 to 1."""
        colour, metres = as_rgb(color), as_metres(depth, units)
        check_shapes(colour, metres, "The colour image", "the depth map")
        typical_depth(metres, self.settings.network.max_depth, "The depth map", "`units`")
        for doubt in self.doubts(colour, metres, raw=raw, reject_outliers=reject_outliers):
            log_once(f"The depth map {doubt}")
        return self.complete(colour, metres, raw=raw, reject_outliers=reject_outliers)

    def complete(
        self, colour: np.ndarray, metres: np.ndarray, *, raw: bool, reject_outliers: bool = False
    ) -> Completion:
        """`predict_with_confidence` for a frame that has been read and checked."""
        readings = rescale(metres, colour.shape[:2])
        estimate = self._estimate(colour, readings, raw)
        if reject_outliers:
            sound = readings * ~self.network.strays(readings, estimate)
            if 0 < np.count_nonzero(sound) < np.count_nonzero(readings):
                readings, estimate = sound, self._estimate(colour, sound, raw)
        # A reading of a smaller map stands for many pixels, and is not the depth of any one of them.
        kept = (readings > 0) & (metres.shape == readings.shape and not raw)
        dense = np.where(kept, readings, estimate.dense)
        return Completion(dense, np.where(kept, np.float32(1), _confidence(estimate)))

    def doubts(self, colour: np.ndarray, metres: np.ndarray, *, raw: bool, reject_outliers: bool) -> list[str]:
        """Return what the user should know of a frame, in sentences that follow its name."""
        if metres.shape == colour.shape[:2] and metres.all() and not (raw or reject_outliers):
            return [
                "has no holes, and measured pixels keep their values, so the result is the same. If it was enlarged, "
                "give it at the sensor's own size; to replace wrong readings, add --reject-outliers."
            ]
        return self.network.doubts(rescale(metres, colour.shape[:2]), self._trained_on, raw=raw)

    def fold(self) -> None:
        self.network.fold()

    def graph(self) -> Graph:
        axes = {0: "batch", 1: "height", 2: "width"}
        return Graph(
            self.network,
            inputs=self._example(2, 72, 100),
            outputs=self.network.outputs,
            free_axes={"color": axes, "depth": axes},
            other_inputs=self._example(1, 61, 35),
            tolerance=self.settings.network.max_depth * 1e-4,
        )

    def _example(self, *shape: int) -> dict[str, Tensor]:
        generator = torch.Generator().manual_seed(0)
        depth, chance = torch.rand(2, *shape, generator=generator)
        return {
            "color": torch.randint(256, (*shape, 3), generator=generator, dtype=torch.uint8),
            "depth": (depth + 1) * self.settings.network.max_depth / 4 * (chance < 0.01),
        }

    def _estimate(self, colour: np.ndarray, metres: np.ndarray, raw: bool) -> Estimate:
        pieces = Pieces()

        def run(colour: np.ndarray, metres: np.ndarray) -> Estimate:
            tile = _TILE if raw and metres.size > fitting.MOST_PIXELS else max(metres.shape)
            return pieces.fit(partial(self._run_in_tiles, colour, metres, raw=raw), tile, least=_TILE_MARGIN)

        return run(colour, metres) if raw else self.network.complete(colour, metres, run, self._trained_on)

    def _run_in_tiles(self, colour: np.ndarray, metres: np.ndarray, tile: int, *, raw: bool) -> Estimate:
        if tile >= max(metres.shape):
            return self._run(colour, metres)
        maps = np.empty((len(Estimate._fields), *metres.shape), metres.dtype)
        rows, columns = (spans(side, tile, _TILE_MARGIN, stride=round_up(tile, _GRID)) for side in metres.shape)
        for row, column in itertools.product(rows, columns):
            readings = metres[row.read, column.read]
            if not (raw or readings.any()):
                raise MemoryError("A piece that fits holds no reading.")
            part = np.stack(self._run(colour[row.read, column.read], readings))
            maps[:, row.write, column.write] = part[:, row.keep, column.keep]
        return Estimate(*maps)

    def _run(self, colour: np.ndarray, metres: np.ndarray) -> Estimate:
        height, width = metres.shape
        margins = [(0, max(SMALLEST_SIDE - side, 0)) for side in metres.shape]
        padded = np.pad(colour, [*margins, (0, 0)], "edge"), np.pad(metres, margins)
        batch = self.runtime.move([torch.from_numpy(part)[None] for part in padded])
        with self.inference():
            maps = torch.cat(self.network.estimate(*batch))
        return Estimate(*maps[:, :height, :width].float().cpu().numpy())


def _confidence(estimate: Estimate) -> np.ndarray:
    """Return the chance that a pixel is within the tolerance, if errors follow a Laplace distribution.

    A pixel that lies between much nearer and much farther neighbours is probably on neither surface.
    """
    level = np.pad(np.log(estimate.dense.clip(1e-6)), 1, "edge")
    middle = level[1:-1, 1:-1]
    beside = np.stack([level[:-2, 1:-1], level[2:, 1:-1], level[1:-1, :-2], level[1:-1, 2:]])
    afloat = np.minimum(beside.max(0) - middle, middle - beside.min(0)).clip(0)
    return np.asarray(1 - np.exp(-_TOLERANCE / (estimate.error + 2 * afloat + 1e-4)))
