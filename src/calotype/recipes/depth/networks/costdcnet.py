"""CostDCNet: two encoders fill a volume, a U-Net turns it into costs, and the costs weigh depths."""

import math
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from calotype.engine.contract.recipe import Mean
from calotype.nn.precision import full_precision
from calotype.recipes.depth.networks import fitting
from calotype.recipes.depth.networks.base import DepthNetwork, Estimate, Run, TrainedOn
from calotype.recipes.depth.networks.dense import STRIDE, ImageEncoder, NormedConvolution, VolumeUNet, join
from calotype.recipes.depth.networks.settings import NetworkSettings
from calotype.recipes.depth.networks.sparse import PointEncoder
from calotype.recipes.depth.readings import usual_gap


def gate(points: Tensor) -> Tensor:
    """Return how much of the image's features each cell gets, as N x 1 x planes x h x w.

    An empty column takes them on every plane, and a column with one occupied plane only there. With more, the
    gate turns negative; the released weights were trained so.
    """
    occupied = (points != 0).any(1, keepdim=True).to(points.dtype)
    return occupied + 1 - occupied.sum(2, keepdim=True)


class CostDCNet(DepthNetwork):
    reads: ClassVar[tuple[str, ...]] = (
        "planes",
        "max_depth",
        "image_widths",
        "point_widths",
        "features",
        "volume_widths",
    )
    outputs = ("dense",)
    min_confidence = 0.0

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        self.max_depth = settings.max_depth
        self.spacing = settings.max_depth / (settings.planes - 1)
        self.image_encoder = ImageEncoder(settings.image_widths, settings.features)
        self.point_encoder = PointEncoder(settings.point_widths, settings.features, settings.planes, self.spacing)
        self.unet = VolumeUNet(2 * settings.features, settings.volume_widths)

    def forward(self, pixels: Tensor, depth: Tensor) -> Tensor:
        # Counting the points waits for the device, which costs little while nothing else is queued.
        with full_precision(depth):
            points = self.point_encoder(depth)
        colour = pixels.to(depth.dtype) / 255
        image = self.image_encoder(torch.cat([colour, depth[..., None]], 3).movedim(3, 1))
        points = points.to(image.dtype)
        cost = self.unet(join(gate(points) * image[:, :, None], points))
        dense = self.read_out(colour.movedim(3, 1), depth, image, cost)
        return dense.narrow(1, 0, depth.shape[1]).narrow(2, 0, depth.shape[2])

    def estimate(self, pixels: Tensor, depth: Tensor) -> Estimate:
        return Estimate(self(pixels, depth), torch.zeros_like(depth), torch.ones_like(depth))

    def losses(self, pixels: Tensor, depth: Tensor, truth: Tensor) -> dict[str, Mean]:
        known = truth > 0
        error = (self(pixels, depth) - truth) * known
        return {"l1": Mean(error.abs().sum(), known.sum()), "mse": Mean(error.square().sum(), known.sum())}

    def complete(self, colour: np.ndarray, metres: np.ndarray, run: Run, trained_on: TrainedOn) -> Estimate:
        factor = fitting.shrink_factor(metres, trained_on.points)
        colour, small = fitting.shrink(colour, metres, factor)
        sparse = fitting.thin(small, fitting.points_for(trained_on.points, small.size))
        scale = fitting.range_factor(sparse, trained_on.median_depth, self.max_depth)
        # The few readings that stay out of range, often a sensor's marks for "too far", must not swamp the rest.
        dense = run(colour, np.minimum(sparse * scale, self.max_depth)).dense / scale
        if sparse is not small:
            dense = fitting.meet_measurements(dense, small)
        return Estimate(fitting.enlarge(dense, factor, metres.shape), np.zeros_like(metres), np.ones_like(metres))

    def strays(self, metres: np.ndarray, estimate: Estimate) -> np.ndarray:
        return fitting.lone_readings(metres)

    def doubts(self, metres: np.ndarray, trained_on: TrainedOn, *, raw: bool) -> list[str]:
        found = []
        median = float(np.median(metres[metres > 0]))
        if raw and not self.max_depth / 15 <= median <= self.max_depth * 0.8:
            found.append(
                f"has a median depth of {median:.3g} m, outside the range that the model knows. "
                "Without --raw it would be scaled to fit. If that depth is wrong, set --units."
            )
        even_gap = math.sqrt(metres.size / trained_on.points) / 2
        if usual_gap(metres) > 1.7 * even_gap:
            found.append(
                f"has its {np.count_nonzero(metres):,} readings much farther from most pixels than the "
                f"{trained_on.points} scattered points that this model knows, and the result may be worse than "
                "interpolation. The default model suits any pattern: leave out --model."
            )
        return found

    @classmethod
    def training_advice(cls, settings: NetworkSettings, median_depth: float) -> str | None:
        if settings.max_depth / 10 <= median_depth <= settings.max_depth * 0.6:
            return None
        return (
            f"the planes span 0 to {settings.max_depth:g} m, so few of them will be of use. Check data.units; "
            f"then set network.max_depth near {median_depth * 4:.2g}, or with --init set data.depth_scale."
        )

    def fold(self) -> None:
        for layer in list(self.modules()):
            if isinstance(layer, NormedConvolution):
                layer.fold()

    def read_out(self, colour: Tensor, depth: Tensor, image: Tensor, cost: Tensor) -> Tensor:
        """Turn the costs into depth: each pixel is a weighted mean of the planes."""
        planes = torch.arange(cost.shape[2], device=cost.device, dtype=cost.dtype) * self.spacing
        cells = (cost.movedim(1, 4).softmax(1) * planes[:, None, None, None]).sum(1)
        return functional.pixel_shuffle(cells.movedim(3, 1), STRIDE)[:, 0]
