"""Completing one frame, from Python and for the commands."""

import itertools

import numpy as np
import torch
from torch import Tensor

from calotype.engine.contract.model import Facts, Graph, Model
from calotype.errors import CalotypeError
from calotype.media.depth import as_metres
from calotype.media.images import ImageLike, as_rgb
from calotype.recipes.depth import fitting
from calotype.recipes.depth.networks import KINDS
from calotype.recipes.depth.settings import SMALLEST_SIDE, DepthSettings
from calotype.restoration.tiling import spans

_TILE, _TILE_MARGIN = 512, 96  # Multiples of 32, so that every tile is pooled on the frame's own grid.


class DepthModel(Model[DepthSettings]):
    """Its one fact, `median_depth`, is that of its training frames, in metres."""

    def __init__(self, settings: DepthSettings, facts: Facts) -> None:
        super().__init__(settings, facts)
        self.network = KINDS[settings.network.kind](settings.network)
        self.median_depth = facts.get("median_depth", settings.network.max_depth / 4)
        if not (isinstance(self.median_depth, int | float) and 0 < self.median_depth < np.inf):
            raise CalotypeError("The model's median_depth is not a depth. Copy or convert the model again.")

    def predict(self, color: ImageLike, depth: ImageLike, *, units: float = 1000, raw: bool = False) -> np.ndarray:
        """Return dense depth as float32 metres, from the image `color` and sparse or holed `depth` of its size.

        A floating-point array is in metres; integers and files have `units` per metre. 0, NaN and infinity mean no
        reading. With `raw`, the network sees the frame as it is, and measured pixels are not kept.
        """
        colour, metres = as_rgb(color), as_metres(depth, units)
        check_sizes(colour, metres, "The colour image", "the depth map")
        fitting.typical_depth(metres, self.settings.network.max_depth, "The depth map", "`units`")
        return self.complete(colour, metres, raw=raw)

    def complete(self, colour: np.ndarray, metres: np.ndarray, *, raw: bool) -> np.ndarray:
        """`predict` for a frame that has been read and checked."""
        if raw:
            return self._run_in_tiles(colour, metres)
        factor = fitting.shrink_factor(metres, self.settings)
        colour, small = fitting.shrink(colour, metres, factor)
        sparse = fitting.thin(small, self.settings.points_for(small.size))
        scale = self.range_factor(sparse)
        # The few readings that stay out of range, often a sensor's marks for "too far", must not swamp the rest.
        dense = self._run(colour, np.minimum(sparse * scale, self.settings.network.max_depth)) / scale
        if sparse is not small:
            dense = fitting.meet_measurements(dense, small)
        return np.where(metres > 0, metres, fitting.enlarge(dense, factor, metres.shape))

    def range_factor(self, metres: np.ndarray) -> float:
        return fitting.range_factor(metres, self.median_depth, self.settings.network.max_depth)

    def fold(self) -> None:
        self.network.fold()

    def graph(self) -> Graph:
        axes = {0: "batch", 1: "height", 2: "width"}
        return Graph(
            self.network,
            inputs=self._example(2, 72, 100),
            outputs=("dense",),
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

    def _run_in_tiles(self, colour: np.ndarray, metres: np.ndarray) -> np.ndarray:
        if metres.size <= fitting.MOST_PIXELS:
            return self._run(colour, metres)
        dense = np.empty_like(metres)
        rows, columns = (spans(side, _TILE, _TILE_MARGIN, stride=_TILE) for side in metres.shape)
        for row, column in itertools.product(rows, columns):
            tile = self._run(colour[row.read, column.read], metres[row.read, column.read])
            dense[row.write, column.write] = tile[row.keep, column.keep]
        return dense

    def _run(self, colour: np.ndarray, metres: np.ndarray) -> np.ndarray:
        height, width = metres.shape
        margins = [(0, max(SMALLEST_SIDE - side, 0)) for side in metres.shape]
        padded = np.pad(colour, [*margins, (0, 0)], "edge"), np.pad(metres, margins)
        with self.inference():
            dense: Tensor = self.network(*self.runtime.move([torch.from_numpy(part)[None] for part in padded]))
        return dense[0, :height, :width].float().cpu().numpy()


def check_sizes(colour: np.ndarray, depth: np.ndarray, colour_name: object, depth_name: object) -> None:
    if colour.shape[:2] != depth.shape:
        raise CalotypeError(
            f"{colour_name} is {colour.shape[1]}x{colour.shape[0]}, but {depth_name} is "
            f"{depth.shape[1]}x{depth.shape[0]}. Align depth to colour, so that both have one size."
        )
