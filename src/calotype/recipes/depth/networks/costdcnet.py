"""CostDCNet: two encoders fill a volume, a U-Net turns it into costs, and the costs weigh depths."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.precision import at_least_fp32, full_precision
from calotype.recipes.depth.networks.blend import NeighbourBlend
from calotype.recipes.depth.networks.dense import STRIDE, ImageEncoder, VolumeUNet, join
from calotype.recipes.depth.networks.sparse import PointEncoder
from calotype.recipes.depth.settings import NetworkSettings


def gate(points: Tensor) -> Tensor:
    """Return how much of the image's features each cell gets, as N x 1 x planes x h x w.

    An empty column takes them on every plane, and a column with one occupied plane only there. With more, the
    gate turns negative; the released weights were trained so.
    """
    occupied = (points != 0).any(1, keepdim=True).to(points.dtype)
    return occupied + 1 - occupied.sum(2, keepdim=True)


class CostDCNet(nn.Module):
    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.spacing = settings.max_depth / (settings.planes - 1)
        self.image_encoder = ImageEncoder(settings.image_widths, settings.features)
        self.point_encoder = PointEncoder(settings.point_widths, settings.features, settings.planes, self.spacing)
        self.unet = VolumeUNet(2 * settings.features, settings.volume_widths)
        self.blend = (
            NeighbourBlend(settings.neighbours, settings.features, settings.blend_width, self.spacing)
            if settings.kind == "blend"
            else None
        )

    def forward(self, pixels: Tensor, depth: Tensor) -> Tensor:
        """Turn uint8 N x H x W x 3 and sparse N x H x W (metres, 0 for none) into dense N x H x W."""
        colour = pixels.to(depth.dtype) / 255
        image = self.image_encoder(torch.cat([colour, depth[..., None]], 3).movedim(3, 1))
        with full_precision(depth):
            points = self.point_encoder(depth).to(image.dtype)
        cost = self.unet(join(gate(points) * image[:, :, None], points))
        with full_precision(depth):
            if self.blend is None:
                dense = self._blend_planes(cost)
            else:
                dense = self.blend(colour.movedim(3, 1), depth, at_least_fp32(image), cost)
        return dense.narrow(1, 0, depth.shape[1]).narrow(2, 0, depth.shape[2])

    def _blend_planes(self, cost: Tensor) -> Tensor:
        planes = torch.arange(cost.shape[2], device=cost.device, dtype=cost.dtype) * self.spacing
        cells = (cost.movedim(1, 4).softmax(1) * planes[:, None, None, None]).sum(1)
        return functional.pixel_shuffle(cells.movedim(3, 1), STRIDE)[:, 0]
