"""CostDCNet: two encoders fill a volume, a U-Net turns it into costs, and the costs weigh depths."""

from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from calotype.nn.precision import full_precision
from calotype.recipes.depth.networks.base import DepthNetwork
from calotype.recipes.depth.networks.dense import STRIDE, ImageEncoder, NormedConvolution, VolumeUNet, join
from calotype.recipes.depth.networks.settings import NetworkSettings
from calotype.recipes.depth.networks.sparse import PointEncoder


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

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        self.spacing = settings.max_depth / (settings.planes - 1)
        self.image_encoder = ImageEncoder(settings.image_widths, settings.features)
        self.point_encoder = PointEncoder(settings.point_widths, settings.features, settings.planes, self.spacing)
        self.unet = VolumeUNet(2 * settings.features, settings.volume_widths)

    def forward(self, pixels: Tensor, depth: Tensor) -> Tensor:
        colour = pixels.to(depth.dtype) / 255
        image = self.image_encoder(torch.cat([colour, depth[..., None]], 3).movedim(3, 1))
        with full_precision(depth):
            points = self.point_encoder(depth).to(image.dtype)
        cost = self.unet(join(gate(points) * image[:, :, None], points))
        with full_precision(depth):
            dense = self.read_out(colour.movedim(3, 1), depth, image, cost)
        return dense.narrow(1, 0, depth.shape[1]).narrow(2, 0, depth.shape[2])

    def fold(self) -> None:
        for layer in list(self.modules()):
            if isinstance(layer, NormedConvolution):
                layer.fold()

    def read_out(self, colour: Tensor, depth: Tensor, image: Tensor, cost: Tensor) -> Tensor:
        """Turn the costs into depth: each pixel is a weighted mean of the planes."""
        planes = torch.arange(cost.shape[2], device=cost.device, dtype=cost.dtype) * self.spacing
        cells = (cost.movedim(1, 4).softmax(1) * planes[:, None, None, None]).sum(1)
        return functional.pixel_shuffle(cells.movedim(3, 1), STRIDE)[:, 0]
